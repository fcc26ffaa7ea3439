"""Deep Q-learning (Mnih et al. 2015), and its quantile form (Dabney et al. 2018)."""

from pathlib import Path

from gambol.algorithms.dqn.settings import DqnConfig
from gambol.config.algorithms import Algorithm
from gambol.config.learners import TORCH_ADAM

_LEARNER = "gambol.algorithms.dqn.learner:Dqn"
_PRESETS = Path(__file__).with_name("presets")
_UPDATES = {"batch_size": 32, "steps_per_update": 4}

DQN = Algorithm(
    "Deep Q-learning, with double, dueling and quantile options. Discrete actions.",
    DqnConfig,
    _LEARNER,
    defaults={"learner": TORCH_ADAM | _UPDATES | {"learning_rate": 1e-4, "max_gradient_norm": 10}},
    actions="discrete",
    presets=_PRESETS / "dqn.yaml",
)
QRDQN = Algorithm(
    "DQN with quantiles. Discrete actions.",
    DqnConfig,
    _LEARNER,
    defaults={
        "network": {"quantiles": 200},
        "learner": {
            **_UPDATES,
            "learning_rate": 5e-5,
            "optimizer": {"epsilon": 0.01 / 32},
            "epsilon_share": 0.005,
            "epsilon_end": 0.01,
        },
    },
    actions="discrete",
)
