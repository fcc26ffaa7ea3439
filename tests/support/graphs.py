"""Every form of graph that a Unity behaviour can be given, by name."""

import numpy as np

from gambol.config.network import NetworkConfig
from gambol.core.specs import ActionSpec, BehaviorSpec, SensorSpec
from gambol.policy.policy import Policy

VECTOR, GOAL = SensorSpec("vector", (5,)), SensorSpec("goal", (2,), goal=True)
IMAGE, GRID = SensorSpec("image", (3, 36, 40), "image"), SensorSpec("grid", (2, 6, 7), "grid")
FOES, COINS = SensorSpec("foes", (3, 4), "entities"), SensorSpec("coins", (2, 6), "entities")
HYBRID, CONTINUOUS, DISCRETE = ActionSpec.unit(2, (2, 3)), ActionSpec.unit(3), ActionSpec.unit(0, (4,))
MEMORY = {"memory": {"size": 8}}


def variant(*sensors, actions=HYBRID, **network):
    return BehaviorSpec(sensors or (VECTOR,), actions), NetworkConfig(**{"hidden": (6, 7)} | network)


VARIANTS = {
    **{name: variant(activation=name) for name in ("tanh", "relu", "swish", "elu", "gelu")},
    "linear": variant(hidden=()),
    "layer_norm": variant(layer_norm=True),
    "normalize": variant(VECTOR, GOAL, normalize=True, normalize_limit=1.5, action_range=3),
    "unscaled": variant(actions=CONTINUOUS, action_range=None),
    "one action": variant(actions=ActionSpec.unit(1, (1,))),
    "empty sensor": variant(SensorSpec("empty", (0,)), VECTOR, normalize=True),
    "sac": variant(sigma="state", squash=True),
    "gsde": variant(actions=CONTINUOUS, sigma="gsde", mean_limit=2, squash=True),
    "td3": variant(actions=CONTINUOUS, sigma="none", squash=True),
    "dqn": variant(actions=DISCRETE, sigma="none", dueling=True, quantiles=3),
    **{name: variant(IMAGE, VECTOR, image_encoder=name) for name in ("simple", "nature_cnn", "resnet")},
    **{name: variant(GRID, VECTOR, image_encoder=name) for name in ("match3", "fully_connected", "flatten")},
    "relu images": variant(GRID, image_encoder="match3", image_activation="relu"),
    "attention": variant(FOES),
    "attention beside": variant(FOES, VECTOR, COINS, normalize=True),
    "flat entities": variant(FOES, entity_encoder="flatten"),
    "hyper": variant(VECTOR, GOAL, goal_conditioning="hyper"),
    "lstm": variant(**MEMORY),
    "lstm first": variant(memory={"size": 8, "position": "first"}),
    "stack": variant(VECTOR, GRID, FOES, stack=3, normalize=True, image_encoder="match3"),
    "previous action": variant(previous_action=True),
    "all that is carried": variant(stack=2, previous_action=True, **MEMORY),
    "critic only": variant(GOAL, VECTOR, critic_only=("goal",), normalize=True),
    "own encoder": variant(VECTOR, GRID, encoder="support.encoders:Mixer", **MEMORY),
}


def policy_of(name):
    """With weights and statistics that are far from their first values, as after training."""
    policy, rng = Policy("B", *VARIANTS[name]), np.random.default_rng(0)
    for key, parameter in policy.actor.named_parameters():
        spread = 0.3 if parameter.dim() == 1 or key.startswith("head") else 0.03
        parameter.data += parameter.new_tensor(rng.normal(0, spread, parameter.shape))
    for moments in policy.normalizers.values():
        moments.update(rng.normal(0.5, 2, (9, len(moments.shift))).astype(np.float32))
    return policy
