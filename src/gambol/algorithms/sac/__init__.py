"""SAC and its relatives, which are one learner with different settings."""

from pathlib import Path

from gambol.algorithms.sac.settings import ActorCriticConfig
from gambol.config.algorithms import Algorithm
from gambol.config.learners import TORCH_ADAM

_LEARNER = "gambol.algorithms.sac.learner:ActorCritic"
_PRESETS = Path(__file__).with_name("presets")
_DETERMINISTIC = {"hidden": [400, 300], "sigma": "none"}
_DDPG = TORCH_ADAM | {"learning_rate": 1e-3, "action_noise": "gaussian"}

SAC = Algorithm(
    "Soft actor-critic. Any actions. The first choice with a slow simulator.",
    ActorCriticConfig,
    _LEARNER,
    defaults={"learner": TORCH_ADAM},
    presets=_PRESETS / "sac.yaml",
)
TQC = Algorithm(
    "SAC with truncated quantile critics. Continuous actions.",
    ActorCriticConfig,
    _LEARNER,
    defaults={"network": {"quantiles": 25}, "learner": TORCH_ADAM | {"dropped_quantiles": 2, "actor_value": "mean"}},
    presets=_PRESETS / "tqc.yaml",
)
TD3 = Algorithm(
    "Twin delayed DDPG. Continuous actions.",
    ActorCriticConfig,
    _LEARNER,
    defaults={
        "network": _DETERMINISTIC,
        "learner": _DDPG | {"policy_delay": 2, "target_every": 2, "target_noise": 0.2, "actor_value": "first"},
    },
    presets=_PRESETS / "td3.yaml",
)
DDPG = Algorithm(
    "Deep deterministic policy gradient. Continuous actions.",
    ActorCriticConfig,
    _LEARNER,
    defaults={"network": _DETERMINISTIC | {"critics": 1}, "learner": _DDPG},
    presets=_PRESETS / "ddpg.yaml",
)
CROSSQ = Algorithm(
    "SAC with batch-normalised critics and no targets. Any actions.",
    ActorCriticConfig,
    _LEARNER,
    defaults={
        "network": {"critic_hidden": [1024, 1024], "critic_form": "batch_renorm"},
        "learner": {
            "learning_rate": 1e-3,
            "tau": None,
            "policy_delay": 3,
            "optimizer": {"epsilon": 1e-8, "betas": [0.5, 0.999]},
        },
    },
    presets=_PRESETS / "crossq.yaml",
)
DROQ = Algorithm(
    "SAC with dropout critics and many updates for each step. Any actions.",
    ActorCriticConfig,
    _LEARNER,
    defaults={
        "network": {"critic_form": "layer_norm", "critic_dropout": 0.01},
        "learner": TORCH_ADAM | {"steps_per_update": 0.05, "policy_delay": 20, "actor_value": "mean"},
    },
    presets=_PRESETS / "droq.yaml",
)
