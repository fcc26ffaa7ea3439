"""What you need to add an algorithm, a reward signal or an engine. docs/extending.md is the guide."""

import pkgutil
from typing import TYPE_CHECKING, Any

from gambol.config.fields import Count, Fraction, NonNegative, Positive, setting
from gambol.core.specs import ActionSpec, BehaviorSpec, SensorSpec
from gambol.core.steps import Actions, Rows, Steps
from gambol.envs.engine import Engine

if TYPE_CHECKING:
    from gambol.algorithms.dqn.learner import Dqn as DQN
    from gambol.algorithms.off_policy.batch import ReplayBatch
    from gambol.algorithms.off_policy.driver import OffPolicy
    from gambol.algorithms.on_policy.batch import Batch
    from gambol.algorithms.on_policy.driver import OnPolicy
    from gambol.algorithms.ppo.learner import Ppo as PPO
    from gambol.algorithms.sac.learner import ActorCritic as SAC
    from gambol.rewards.signal import RewardSignal, Transitions

__all__ = [
    "DQN",
    "PPO",
    "SAC",
    "ActionSpec",
    "Actions",
    "Batch",
    "BehaviorSpec",
    "Count",
    "Engine",
    "Fraction",
    "NonNegative",
    "OffPolicy",
    "OnPolicy",
    "Positive",
    "ReplayBatch",
    "RewardSignal",
    "Rows",
    "SensorSpec",
    "Steps",
    "Transitions",
    "setting",
]

# Imported on first use, so that an engine's module need not load torch.
_HOMES = {
    "Batch": "gambol.algorithms.on_policy.batch:Batch",
    "DQN": "gambol.algorithms.dqn.learner:Dqn",
    "OffPolicy": "gambol.algorithms.off_policy.driver:OffPolicy",
    "OnPolicy": "gambol.algorithms.on_policy.driver:OnPolicy",
    "PPO": "gambol.algorithms.ppo.learner:Ppo",
    "ReplayBatch": "gambol.algorithms.off_policy.batch:ReplayBatch",
    "RewardSignal": "gambol.rewards.signal:RewardSignal",
    "SAC": "gambol.algorithms.sac.learner:ActorCritic",
    "Transitions": "gambol.rewards.signal:Transitions",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'gambol.extend' has no attribute {name!r}")
        return pkgutil.resolve_name(_HOMES[name])


def __dir__() -> list[str]:
    return __all__
