"""What `Policy.value` needs of a learner's state."""

from typing import NamedTuple

from gambol.config.behavior import BehaviorConfig
from gambol.core.errors import InputError
from gambol.core.types import State
from gambol.policy.normalizer import Moments


class SavedCritic(NamedTuple):
    """Attributes:
    weights: empty for DQN, whose values are the policy's own outputs.
    signals: how many sets of values it has.
    extrinsic: which of them is the task's own.
    unit: the reward that a value of 1 stands for.
    limit: the value of the highest bin, if it has bins.
    """

    weights: State
    signals: int
    extrinsic: int
    unit: float
    limit: float


def saved_critic(learner: State, config: BehaviorConfig) -> SavedCritic:
    weights, reward = learner["networks"].get("critic", {}), config.rewards.extrinsic
    if "own" in learner and "critic" in learner["own"]["networks"]:  # A plug-in's, which could be anything.
        weights = {}
    if "observed.bias" in weights:
        raise InputError(f"The critic of {config.algo} values a whole group, so one observation has no value.")
    if not (weights or config.learner.policy_holds_values):
        raise InputError(f"{config.algo} trains no critic that Gambol knows, so this policy has no values.")
    if not (reward and reward.strength):
        raise InputError("This policy did not learn from the task's own reward, so it has no value for that.")
    divisor = 1.0
    if reward.normalize:
        scale, moments = learner["signals"]["extrinsic"], Moments(1)
        moments.restore(scale["moments"])
        divisor = max(float(moments.spread[0]), scale.get("largest_sum", 0) / (reward.return_limit or float("inf")))
    signals = list(config.rewards.signals)
    limit = (reward.return_limit or 0) * abs(reward.strength)
    return SavedCritic(weights, len(signals), signals.index("extrinsic"), divisor / reward.strength, limit)
