"""TRPO's settings. Those of the optimiser, `epochs` and `batch_size` are for its critic."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from gambol.config.behavior import BehaviorConfig
from gambol.config.fields import Count, NonNegative, Positive, setting
from gambol.config.learners import OnPolicyConfig, log_range


class TrpoConfig(OnPolicyConfig):
    unused = (*OnPolicyConfig.unused, "network.shared_critic", "compile", "learner.optimizer.weight_decay")
    search_space = OnPolicyConfig.search_space | {
        "learner.max_kl": log_range(0.002, 0.05),
        "learner.damping": log_range(1e-3, 0.3),
        "learner.epochs": [5, 10, 20],
        "learner.gae_lambda": [0.8, 0.9, 0.95, 0.98],
    }

    max_kl: Positive = setting(0.01, "How far the policy may move in one update, as the mean KL divergence.")
    conjugate_steps: Count = setting(15, "The most conjugate-gradient steps, in finding the natural gradient.")
    damping: NonNegative = setting(0.1, "Added to the diagonal of the Fisher matrix.")
    backtracks: Count = setting(10, "Lengths that the line search tries, before it leaves the policy as it was.")
    backtrack_factor: Annotated[Positive, Field(lt=1)] = setting(0.8, "Each is this share of the one before.")
    subsample: Count = setting(1, "The policy's step uses one transition in this many.")

    def check_behavior(self, behavior: BehaviorConfig) -> None:
        super().check_behavior(behavior)
        if self.optimizer.decay:
            raise ValueError("weight decay would move the policy outside its trust region, so use adam with trpo")

    def idle_settings(self, behavior: BehaviorConfig) -> Iterator[tuple[str, tuple[str, ...]]]:
        if behavior.network.memory:
            yield "with network.memory", ("learner.subsample",)
