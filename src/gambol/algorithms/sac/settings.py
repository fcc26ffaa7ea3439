"""The settings that make the actor-critic learner SAC, TQC, TD3, DDPG, CrossQ or DroQ."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal

from gambol.config.behavior import BehaviorConfig
from gambol.config.fields import Count, Fraction, Natural, NonNegative, Number, Positive, setting
from gambol.config.learners import (
    OffPolicyConfig,
    log_range,
)

if TYPE_CHECKING:
    from gambol.core.specs import ActionSpec

_ENTROPY_TARGETS = ("learner.target_entropy", "learner.discrete_entropy")


class ActorCriticConfig(OffPolicyConfig):
    unused = ("network.shared_critic", "network.dueling", "network.squash")
    search_space = OffPolicyConfig.search_space | {"learner.tau": log_range(0.002, 0.1), "learner.n_steps": [1, 3, 5]}

    critic_learning_rate: Positive | None = setting(None, "At step 0, where it differs. It follows the same schedule.")
    tau: Fraction | None = setting(0.005, "How far the targets move at a time. `null` has no targets, as in CrossQ.")
    target_every: Count = setting(1, "Gradient steps between those moves.")
    policy_delay: Count = setting(1, "Critic steps for each actor step.")
    actor_value: Literal["min", "mean", "first"] = setting("min", "Which of the critics' estimates the actor climbs.")
    dropped_quantiles: Natural = setting(0, "The highest target quantiles left out, for each critic.")
    initial_temperature: Positive = setting(1.0, "Weight of the entropy bonus, at the start.")
    learn_temperature: bool = setting(True, "Adjust that weight to hold the entropy at its target.")
    target_entropy: Number | None = setting(None, "For continuous actions. `null` is minus their number.")
    discrete_entropy: Fraction = setting(
        0.2, "For each branch, as a share of the most that its allowed choices can have."
    )
    output_penalty: NonNegative = setting(0.0, "Weight of the actor's squared output before tanh, against saturation.")
    sample_noise: Literal["white", "pink"] = setting(
        "white", "What the policy samples continuous actions with in training. `pink` noise persists, so it goes far."
    )
    action_noise: Literal["none", "gaussian", "ou"] = setting(
        "none", "Added to continuous actions while training. `ou` is Ornstein-Uhlenbeck noise, which drifts."
    )
    action_noise_std: Positive = setting(0.1, "Its spread at step 0, where the action's bounds are -1 and 1.")
    action_noise_std_end: NonNegative | None = setting(None, "At the last step. `null` keeps it constant.")
    target_noise: NonNegative = setting(0.0, "Spread of the noise on the actions that targets are computed for.")
    target_noise_limit: Positive = setting(0.5, "That noise is clipped to this.")

    @classmethod
    def network_defaults(cls, sigma: Any) -> dict[str, Any]:
        defaults = super().network_defaults(sigma) | {"critics": 2}
        if sigma == "gsde":
            # Its noise is a sum over many features, so it starts small. The mean stays where tanh has a slope.
            defaults |= {"log_std_init": -3.0, "mean_limit": 2.0}
        return defaults

    def check_behavior(self, behavior: BehaviorConfig) -> None:
        quantiles = behavior.network.quantiles
        if self.dropped_quantiles >= quantiles:
            raise ValueError(f"learner.dropped_quantiles must be less than network.quantiles ({quantiles})")
        rewards = behavior.rewards
        if behavior.network.bins > 1 and not (rewards.extrinsic and rewards.extrinsic.return_limit):
            raise ValueError("network.bins needs a range, so set rewards.extrinsic.normalize and return_limit")
        if behavior.network.bins > 1 and len(rewards.signals) > 1:
            raise ValueError("network.bins is for the extrinsic reward alone, since no other has a known range")

    def idle_settings(self, behavior: BehaviorConfig) -> Iterator[tuple[str, tuple[str, ...]]]:
        yield from super().idle_settings(behavior)
        if behavior.network.sigma == "none":
            temperature = ("learner.initial_temperature", "learner.learn_temperature", *_ENTROPY_TARGETS)
            yield "for a policy that never samples", temperature
        if behavior.network.sigma in ("none", "gsde"):
            yield f"with network.sigma: {behavior.network.sigma}", ("learner.sample_noise",)
        if self.warmup_actions == "policy":
            yield "with learner.warmup_actions: policy", ("learner.longest_repeat",)
        if not self.learn_temperature:
            yield "with a fixed temperature", _ENTROPY_TARGETS
        if self.action_noise == "none":
            yield "without learner.action_noise", ("learner.action_noise_std", "learner.action_noise_std_end")
        if self.tau is None:
            yield "without targets", ("learner.target_every",)
        if not self.target_noise:
            yield "without learner.target_noise", ("learner.target_noise_limit",)

    def action_problem(self, behavior: BehaviorConfig, actions: "ActionSpec") -> str | None:
        network = behavior.network
        if actions.branches and (network.quantiles > 1 or network.sigma == "none"):
            cure = "Use sac, or dqn if none is continuous"
            return f"{behavior.algo} with these settings takes only continuous ones. {cure}"
        if len(actions.branches) > 1 and network.bins > 1:
            return "network.bins is for at most one discrete branch. Remove it"
        for key in ("action_noise", "sample_noise", "target_noise", "output_penalty", "target_entropy"):
            if not actions.continuous and getattr(self, key) not in (None, 0, "none", "white"):
                return f"learner.{key} is for continuous ones. Remove it"
        return None
