"""Behavioural cloning."""

from pathlib import Path

from gambol.algorithms.bc.settings import BcConfig
from gambol.config.algorithms import Algorithm
from gambol.config.learners import TORCH_ADAM, TORCH_LAYERS

_PRESETS = Path(__file__).with_name("presets")

BC = Algorithm(
    "Behavioural cloning, from a recording or from a teacher's live play. Any actions.",
    BcConfig,
    "gambol.algorithms.bc.learner:Imitator",
    defaults={
        "network": TORCH_LAYERS | {"hidden": [128, 128], "normalize": True, "normalize_floor": 0.01},
        "learner": TORCH_ADAM | {"learning_rate": 1e-3},
    },
    presets=_PRESETS / "bc.yaml",
)
