"""MA-POCA (Cohen et al. 2022)."""

from pathlib import Path

from gambol.algorithms.poca.settings import PocaConfig
from gambol.config.algorithms import Algorithm

_PRESETS = Path(__file__).with_name("presets")

POCA = Algorithm(
    "MA-POCA: PPO for agents that are rewarded as a group, and may come and go. Any actions.",
    PocaConfig,
    "gambol.algorithms.poca.learner:Poca",
    presets=_PRESETS / "poca.yaml",
)
