"""The algorithms. Each is a family of learner, and the settings that make it that algorithm."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from gambol.config.learners import (
    ActorCriticConfig,
    ArsConfig,
    BcConfig,
    DqnConfig,
    LearnerConfig,
    PocaConfig,
    PpoConfig,
)


class Algorithm(NamedTuple):
    """`network` and `learner` hold its defaults, where they differ from those sections' own."""

    summary: str
    family: type[LearnerConfig]
    network: Mapping[str, Any] = {}
    learner: Mapping[str, Any] = {}


_PLAIN = {"activation": "relu", "init": "uniform"}
_ADAM = {"optimizer": {"epsilon": 1e-8}}
_SOFT = _PLAIN | {"hidden": [256, 256], "sigma": "state", "squash": True, "critics": 2}
_DETERMINISTIC = _SOFT | {"hidden": [400, 300], "sigma": "none"}
_DDPG = _ADAM | {"learning_rate": 1e-3, "action_noise": "gaussian"}

ALGORITHMS = {
    "ppo": Algorithm("Proximal policy optimisation. Any actions. The first choice with a fast simulator.", PpoConfig),
    "a2c": Algorithm(
        "Advantage actor-critic: PPO with one step on each small buffer. Any actions.",
        PpoConfig,
        learner={"buffer_size": 40, "batch_size": None, "epochs": 1, "learning_rate": 7e-4, "gae_lambda": 1.0}
        | {"normalize_advantages": "none", "optimizer": {"name": "rmsprop", "betas": [0.9, 0.99]}},
    ),
    "poca": Algorithm(
        "MA-POCA: PPO for agents that are rewarded as a group, and may come and go. Any actions.", PocaConfig
    ),
    "sac": Algorithm(
        "Soft actor-critic. Any actions. The first choice with a slow simulator.", ActorCriticConfig, _SOFT, _ADAM
    ),
    "tqc": Algorithm(
        "SAC with truncated quantile critics. Continuous actions.",
        ActorCriticConfig,
        _SOFT | {"quantiles": 25},
        _ADAM | {"dropped_quantiles": 2, "actor_value": "mean"},
    ),
    "td3": Algorithm(
        "Twin delayed DDPG. Continuous actions.",
        ActorCriticConfig,
        _DETERMINISTIC,
        _DDPG | {"policy_delay": 2, "target_every": 2, "target_noise": 0.2, "actor_value": "first"},
    ),
    "ddpg": Algorithm(
        "Deep deterministic policy gradient. Continuous actions.",
        ActorCriticConfig,
        _DETERMINISTIC | {"critics": 1},
        _DDPG,
    ),
    "crossq": Algorithm(
        "SAC with batch-normalised critics and no targets. Any actions.",
        ActorCriticConfig,
        _SOFT | {"critic_hidden": [1024, 1024], "critic_form": "batch_renorm"},
        {"learning_rate": 1e-3, "tau": None, "policy_delay": 3, "optimizer": {"epsilon": 1e-8, "betas": [0.5, 0.999]}},
    ),
    "droq": Algorithm(
        "SAC with dropout critics and many updates for each step. Any actions.",
        ActorCriticConfig,
        _SOFT | {"critic_form": "layer_norm", "critic_dropout": 0.01},
        _ADAM | {"steps_per_update": 0.05, "policy_delay": 20, "actor_value": "mean"},
    ),
    "dqn": Algorithm(
        "Deep Q-learning, with double, dueling and quantile options. Discrete actions.",
        DqnConfig,
        _PLAIN | {"sigma": "none"},
        _ADAM | {"learning_rate": 1e-4, "batch_size": 32, "steps_per_update": 4, "max_gradient_norm": 10},
    ),
    "qrdqn": Algorithm(
        "DQN with quantiles. Discrete actions.",
        DqnConfig,
        _PLAIN | {"sigma": "none", "quantiles": 200},
        {"learning_rate": 5e-5, "batch_size": 32, "steps_per_update": 4, "optimizer": {"epsilon": 0.01 / 32}}
        | {"epsilon_share": 0.005, "epsilon_end": 0.01},
    ),
    "ars": Algorithm(
        "Augmented random search, which needs no gradients. Any actions.",
        ArsConfig,
        _PLAIN
        | {"hidden": [], "sigma": "none", "normalize": True, "image_encoder": "flatten", "entity_encoder": "flatten"},
        {"learning_rate": 0.02},
    ),
    "bc": Algorithm(
        "Behavioural cloning, from a recording or from a teacher's live play. Any actions.",
        BcConfig,
        _PLAIN | {"hidden": [128, 128], "normalize": True, "normalize_floor": 0.01},
        _ADAM | {"learning_rate": 1e-3},
    ),
}
# gSDE's noise is a sum over many features, so it starts small, and its mean is kept where tanh still has a slope.
_SOFT_GSDE = {"log_std_init": -3.0, "mean_limit": 2.0}


def defaults_of(algo: str, sigma: Any) -> dict[str, Any]:
    """What an algorithm's settings are when a config says nothing but `network.sigma`."""
    algorithm = ALGORITHMS.get(algo, ALGORITHMS["ppo"])
    more = _SOFT_GSDE if sigma == "gsde" and algorithm.family is ActorCriticConfig else {}
    return {"network": {**algorithm.network, **more}, "learner": dict(algorithm.learner)}


def family_of(algo: Any) -> type[LearnerConfig]:
    return ALGORITHMS.get(str(algo), ALGORITHMS["ppo"]).family
