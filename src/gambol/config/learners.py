"""The settings of each family of learners."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from gambol.config.fields import (
    Count,
    Decay,
    Fraction,
    Natural,
    NonNegative,
    Number,
    Positive,
    Section,
    Switch,
    setting,
)
from gambol.core.schedules import scheduled

_REDRAW = "Each agent's decisions between draws of gSDE's noise. `null` draws after each update."


class OptimizerConfig(Section):
    name: Literal["adam", "adamw", "rmsprop"] = setting("adam", "AdamW applies `weight_decay` apart from the gradient.")
    betas: tuple[Decay, Decay] = setting((0.9, 0.999), "Decay of the two moment estimates. RMSprop uses the second.")
    epsilon: Positive = setting(1e-5, "Added to the denominator.")
    weight_decay: NonNegative | None = setting(None, "`null` means 0.01 for AdamW, and otherwise none.")

    @property
    def decay(self) -> float:
        return (0.01 if self.name == "adamw" else 0.0) if self.weight_decay is None else self.weight_decay


class LearnerConfig(Section):
    learning_rate: NonNegative = setting(3e-4, "At step 0.")
    learning_rate_end: NonNegative | None = setting(None, "At the last step. `null` keeps it constant.")
    schedule: Literal["linear", "cosine"] = setting("linear", "The path from each start to its end.")

    def rate(self, progress: float) -> float:
        return scheduled(self.learning_rate, self.learning_rate_end, progress, self.schedule)


class PpoConfig(LearnerConfig):
    buffer_size: Count = setting(2048, "Transitions for each update, from all agents together.")
    batch_size: Count | None = setting(64, "Transitions for each gradient step. `null` is the whole buffer.")
    epochs: Count = setting(10, "Passes over the buffer in each update.")
    clip_range: Positive = setting(0.2, "How far the probability ratio may move, at step 0.")
    clip_range_end: NonNegative | None = setting(None, "At the last step. `null` keeps it constant.")
    entropy_weight: NonNegative = setting(0.0, "Weight of the entropy bonus, at step 0.")
    entropy_weight_end: NonNegative | None = setting(None, "At the last step. `null` keeps it constant.")
    gae_lambda: Fraction = setting(0.95, "Lambda of the advantage estimate.")
    time_horizon: Count | None = setting(
        None, "Learn from whole segments of this many steps for each agent. `null` cuts at each update."
    )
    value_weight: NonNegative = setting(0.5, "Weight of the value loss.")
    value_clip_range: Positive | None = setting(None, "How far a value estimate may move in one update.")
    max_gradient_norm: Positive | None = setting(0.5, "Longer gradients are scaled down to this.")
    target_kl: Positive | None = setting(None, "End an update once the KL estimate passes 1.5 times this.")
    normalize_advantages: Literal["batch", "buffer", "none"] = setting("batch", "Over what to standardise.")
    ratio: Literal["joint", "separate"] = setting(
        "joint", "Clip one ratio for the whole action, or one for each dimension and branch."
    )
    entropy: Literal["sum", "mean"] = setting("sum", "How continuous dimensions combine in the entropy.")
    gsde_redraw_every: Count | None = setting(None, _REDRAW)
    optimizer: OptimizerConfig = OptimizerConfig()

    @model_validator(mode="after")
    def _batch_fits(self) -> Self:
        if (self.batch_size or 0) > self.buffer_size:
            raise ValueError(f"batch_size ({self.batch_size}) must be at most buffer_size ({self.buffer_size})")
        return self


class PocaConfig(PpoConfig):
    baseline_weight: NonNegative = setting(0.5, "Weight of the baseline's loss, beside that of the group's value.")
    clip_baseline: bool = setting(False, "Let the baseline move by at most `clip_range` in one update.")
    share_rewards: bool = setting(True, "Pay each agent its group-mates' own rewards too.")


class HindsightConfig(Section):
    strategy: Literal["future", "final", "episode"] = setting(
        "future", "Which achieved goal takes the real one's place."
    )
    goals: Count = setting(4, "Relabelled transitions for each real one.")
    online: bool = setting(True, "Draw a new goal at each replay. Otherwise each transition keeps its first draws.")


class OffPolicyConfig(LearnerConfig):
    buffer_size: Count = setting(1_000_000, "Observations that the replay holds.")
    batch_size: Count = setting(256, "Transitions for each gradient step.")
    warmup_steps: Natural = setting(100, "Steps before the first update.")
    warmup_actions: Literal["uniform", "policy"] = setting("uniform", "How agents act until then.")
    steps_per_update: Positive = setting(1.0, "Agent steps for each gradient step. 0.25 is four updates a step.")
    train_every: Count | Literal["episode"] = setting(1, "Agent steps between bursts of updates, or `episode`.")
    n_steps: Annotated[Count, Field(le=256)] = setting(1, "Real rewards summed before a value estimate takes over.")
    max_gradient_norm: Positive | None = setting(None, "Longer gradients are scaled down to this.")
    save_replay_buffer: bool = setting(True, "Keep the replay in checkpoints. Without it a resume is not exact.")
    demo_path: str | None = setting(None, "Demonstrations to fill the replay with at the start.")
    reward_steps_per_update: Positive | None = setting(None, "As `steps_per_update`, for reward signals that learn.")
    hindsight: Annotated[HindsightConfig | None, Switch] = None
    optimizer: OptimizerConfig = OptimizerConfig()


class ActorCriticConfig(OffPolicyConfig):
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
    action_noise: Literal["none", "gaussian", "ou"] = setting(
        "none", "Added to continuous actions while training. `ou` is Ornstein-Uhlenbeck noise, which drifts."
    )
    action_noise_std: Positive = setting(0.1, "Its spread at step 0, where the action's bounds are -1 and 1.")
    action_noise_std_end: NonNegative | None = setting(None, "At the last step. `null` keeps it constant.")
    target_noise: NonNegative = setting(0.0, "Spread of the noise on the actions that targets are computed for.")
    target_noise_limit: Positive = setting(0.5, "That noise is clipped to this.")
    gsde_redraw_every: Count | None = setting(None, _REDRAW)


class DqnConfig(OffPolicyConfig):
    tau: Fraction = setting(1.0, "How far the target moves at a time. 1 copies the network.")
    target_every: Count = setting(2500, "Gradient steps between those moves.")
    double: bool = setting(True, "Let the network choose the next action, and the target rate it.")
    epsilon: Fraction = setting(1.0, "The chance of a random choice, at step 0.")
    epsilon_end: Fraction = setting(0.05, "Where that chance settles.")
    epsilon_share: Fraction = setting(0.1, "The share of training over which it falls.")


class ArsConfig(LearnerConfig):
    directions: Annotated[Count, Field(le=4096)] = setting(8, "Random directions in each update, each tried both ways.")
    top_directions: Count | None = setting(None, "How many of the best to follow. `null` is all.")
    noise_std: Positive = setting(0.05, "How far a candidate lies from the policy, at step 0.")
    noise_std_end: Positive | None = setting(None, "At the last step. `null` keeps it constant.")
    episodes: Count = setting(1, "Episodes that score each candidate.")
    alive_bonus_offset: Number = setting(
        0.0, "Added to each step's reward for ranking. -1 cancels a survival bonus of 1."
    )

    @model_validator(mode="after")
    def _top_fits(self) -> Self:
        if (self.top_directions or 0) > self.directions:
            raise ValueError(f"top_directions ({self.top_directions}) must be at most directions ({self.directions})")
        return self


class BcConfig(LearnerConfig):
    demo_path: str | None = setting(None, "Demonstrations to learn from, with no simulator.")
    held_out: Annotated[Fraction, Field(lt=1)] = setting(
        0.1, "The share of their episodes that measures the loss instead."
    )
    patience: Count = setting(30, "Stop after this many passes in which that loss has not fallen.")
    teacher: str | None = setting(None, "Learn instead from this behaviour, as its `player` plays.")
    buffer_size: Count = setting(100_000, "How many of the teacher's latest steps are kept.")
    steps_per_update: Positive = setting(8.0, "The teacher's steps for each gradient step.")
    batch_size: Count = setting(128, "Steps for each gradient step.")
    optimizer: OptimizerConfig = OptimizerConfig()
