"""Proximal policy optimisation (Schulman et al. 2017), and A2C as a special case of it."""

from pathlib import Path

from gambol.algorithms.ppo.settings import PpoConfig
from gambol.config.algorithms import Algorithm
from gambol.config.learners import DISCOUNTS, log_range

_LEARNER = "gambol.algorithms.ppo.learner:Ppo"
_PRESETS = Path(__file__).with_name("presets")

PPO = Algorithm(
    "Proximal policy optimisation. Any actions. The first choice with a fast simulator.",
    PpoConfig,
    _LEARNER,
    presets=_PRESETS / "ppo.yaml",
)
A2C = Algorithm(
    "Advantage actor-critic: PPO with one step on each small buffer. Any actions.",
    PpoConfig,
    _LEARNER,
    defaults={
        "learner": {
            "buffer_size": 40,
            "batch_size": None,
            "epochs": 1,
            "learning_rate": 7e-4,
            "gae_lambda": 1.0,
            "normalize_advantages": "none",
            "optimizer": {"name": "rmsprop", "betas": [0.9, 0.99]},
        }
    },
    presets=_PRESETS / "a2c.yaml",
    # It takes one step on each buffer, so it never clips.
    search_space=DISCOUNTS
    | {
        "learner.learning_rate": log_range(3e-5, 1e-2),
        "learner.buffer_size": [16, 32, 64, 128, 256],
        "learner.gae_lambda": [0.8, 0.9, 0.95, 0.98],
        "learner.entropy_weight": log_range(1e-5, 0.05),
    },
)
