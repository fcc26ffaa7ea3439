"""Augmented random search (Mania et al. 2018)."""

from pathlib import Path

from gambol.algorithms.ars.settings import ArsConfig
from gambol.config.algorithms import Algorithm
from gambol.config.learners import TORCH_LAYERS

_PRESETS = Path(__file__).with_name("presets")
_LINEAR = {"hidden": [], "sigma": "none", "normalize": True, "image_encoder": "flatten", "entity_encoder": "flatten"}

ARS = Algorithm(
    "Augmented random search, which needs no gradients. Any actions.",
    ArsConfig,
    "gambol.algorithms.ars.learner:Ars",
    defaults={"network": TORCH_LAYERS | _LINEAR, "learner": {"learning_rate": 0.02}},
    presets=_PRESETS / "ars.yaml",
)
