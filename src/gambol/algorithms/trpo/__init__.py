"""Trust region policy optimisation (Schulman et al. 2015)."""

from pathlib import Path

from gambol.algorithms.trpo.settings import TrpoConfig
from gambol.config.algorithms import Algorithm

TRPO = Algorithm(
    "Trust region policy optimisation: one natural-gradient step on each buffer. Any actions.",
    TrpoConfig,
    "gambol.algorithms.trpo.learner:Trpo",
    defaults={
        "learner": {
            "learning_rate": 1e-3,
            "batch_size": 128,
            "max_gradient_norm": None,
            "normalize_advantages": "buffer",
        }
    },
    presets=Path(__file__).with_name("presets") / "trpo.yaml",
)
