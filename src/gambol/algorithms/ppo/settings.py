"""PPO's settings, besides those of every on-policy algorithm."""

from collections.abc import Iterator
from typing import Literal

from gambol.config.behavior import BehaviorConfig
from gambol.config.fields import NonNegative, Positive, setting
from gambol.config.learners import (
    OnPolicyConfig,
    log_range,
)


class PpoConfig(OnPolicyConfig):
    search_space = OnPolicyConfig.search_space | {
        "learner.batch_size": [64, 128, 256, 512],
        "learner.epochs": [3, 5, 10, 20],
        "learner.clip_range": [0.1, 0.2, 0.3],
        "learner.gae_lambda": [0.8, 0.9, 0.95, 0.98],
        "learner.entropy_weight": log_range(1e-5, 0.05),
    }

    clip_range: Positive = setting(0.2, "How far the probability ratio may move, at step 0.")
    clip_range_end: NonNegative | None = setting(None, "At the last step. `null` keeps it constant.")
    entropy_weight: NonNegative = setting(0.0, "Weight of the entropy bonus, at step 0.")
    entropy_weight_end: NonNegative | None = setting(None, "At the last step. `null` keeps it constant.")
    value_weight: NonNegative = setting(0.5, "Weight of the value loss.")
    value_clip_range: Positive | None = setting(None, "How far a value estimate may move in one update.")
    target_kl: Positive | None = setting(None, "End an update once the KL estimate passes 1.5 times this.")
    adaptive_kl: Positive | None = setting(
        None, "[Raise and lower the learning rate](robotics.md#a-rate-that-follows-the-kl), to hold the KL near this."
    )
    ratio: Literal["joint", "separate"] = setting(
        "joint", "Clip one ratio for the whole action, or one for each dimension and branch."
    )
    entropy: Literal["sum", "mean"] = setting("sum", "How continuous dimensions combine in the entropy.")

    def idle_settings(self, behavior: BehaviorConfig) -> Iterator[tuple[str, tuple[str, ...]]]:
        if self.target_kl:
            yield "with learner.target_kl", ("compile",)
        if self.adaptive_kl:
            yield "with learner.adaptive_kl", ("compile", "learner.learning_rate_end")
