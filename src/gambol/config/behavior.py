"""The settings that each behaviour has for itself."""

from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from gambol.config.fields import Count, Decay, Fraction, Layers, NonNegative, Number, Positive, Section, setting
from gambol.config.planned import (
    CloningConfig,
    GailConfig,
    ImageEncoder,
    IntrinsicConfig,
    MemoryConfig,
    SacConfig,
    SelfPlayConfig,
)


class NetworkConfig(Section):
    hidden: Layers = setting((64, 64), "Widths of the hidden layers.")
    critic_hidden: Layers | None = setting(None, "The critic's widths, where they differ from `hidden`.")
    shared_critic: bool = setting(False, "Put the value heads on the actor's hidden layers.")
    activation: Literal["tanh", "relu", "swish", "elu"] = setting("tanh", "After each hidden layer.")
    init: Literal["orthogonal", "normal"] = setting("orthogonal", "First weights. `normal` is ML-Agents'.")
    normalize: bool = setting(False, "Standardise vector observations by their running mean and spread.")
    normalize_limit: Positive = setting(10.0, "Clip standardised observations to this many deviations.")
    sigma: Literal["fixed", "state"] = setting(
        "fixed", "Spread of continuous actions: one learned vector, or computed from the observation."
    )
    log_std_init: Number = setting(0.0, "Starting logarithm of that spread.")
    log_std_bounds: tuple[Number, Number] = setting((-20.0, 2.0), "Its limits, with `sigma: state`.")
    action_range: Positive | None = setting(
        1.0, "Samples of plus or minus this reach the action's bounds. `null` samples in the task's units."
    )
    image_encoder: ImageEncoder = setting("flatten", "For images and grids. Only `flatten` trains.")
    entity_encoder: Literal["flatten", "attention"] = setting("flatten", "For entity lists. Only `flatten` trains.")
    goal_conditioning: Literal["none", "hyper"] = setting("none", "For goal sensors. Only `none` trains.")
    memory: MemoryConfig | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.shared_critic and self.critic_hidden is not None:
            raise ValueError("a shared critic has no layers of its own: remove critic_hidden or shared_critic")
        low, high = self.log_std_bounds
        if self.sigma == "state" and not low < self.log_std_init < high:
            raise ValueError("log_std_init must lie strictly between the two log_std_bounds")
        return self


class OptimizerConfig(Section):
    name: Literal["adam", "adamw"] = setting("adam", "They differ in how `weight_decay` is applied.")
    betas: tuple[Decay, Decay] = setting((0.9, 0.999), "Decay of the two moment estimates.")
    epsilon: Positive = setting(1e-5, "Added to the denominator.")
    weight_decay: NonNegative | None = setting(None, "`null` means 0.01 for AdamW, and none for Adam.")

    @property
    def decay(self) -> float:
        return (0.01 if self.name == "adamw" else 0.0) if self.weight_decay is None else self.weight_decay


class PpoConfig(Section):
    buffer_size: Count = setting(2048, "Transitions for each update, from all agents together.")
    batch_size: Count = setting(64, "Transitions for each gradient step.")
    epochs: Count = setting(10, "Passes over the buffer in each update.")
    learning_rate: NonNegative = setting(3e-4, "At step 0.")
    learning_rate_end: NonNegative | None = setting(None, "At the last step. `null` keeps it constant.")
    clip_range: Positive = setting(0.2, "How far the probability ratio may move, at step 0.")
    clip_range_end: NonNegative | None = setting(None, "At the last step. `null` keeps it constant.")
    entropy_weight: NonNegative = setting(0.0, "Weight of the entropy bonus, at step 0.")
    entropy_weight_end: NonNegative | None = setting(None, "At the last step. `null` keeps it constant.")
    schedule: Literal["linear", "cosine"] = setting("linear", "The path from each start to its end.")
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
    optimizer: OptimizerConfig = OptimizerConfig()

    @model_validator(mode="after")
    def _batch_fits(self) -> Self:
        if self.batch_size > self.buffer_size:
            raise ValueError(f"batch_size ({self.batch_size}) must be at most buffer_size ({self.buffer_size})")
        return self


class ExtrinsicConfig(Section):
    gamma: Fraction = setting(0.99, "Discount for each step.")
    strength: Number = setting(1.0, "Multiplies the reward.")
    normalize: bool = setting(False, "Divide rewards by the running spread of their discounted sum.")


class RewardsConfig(Section):
    extrinsic: ExtrinsicConfig | None = ExtrinsicConfig()
    curiosity: IntrinsicConfig | None = None
    rnd: IntrinsicConfig | None = None
    gail: GailConfig | None = None

    @model_validator(mode="after")
    def _some_signal(self) -> Self:
        if not any(signal for _, signal in self):
            raise ValueError("needs at least one reward signal")
        return self


ALGORITHMS = {"ppo": "Proximal policy optimisation: continuous, discrete and hybrid actions, with masks."}


class BehaviorConfig(Section):
    algo: Literal["ppo", "sac", "poca"] = setting("ppo", "Only `ppo` trains.")
    steps: Count = setting(500_000, "Length of training and of its schedules, in agent decisions.")
    summary_every: Count = setting(10_000, "Steps between rows of metrics.")
    deterministic: bool = setting(False, "Act with the mean or the likeliest choice, in training too.")
    threaded: bool = setting(
        False, "Asks to learn while collecting. For now it draws a warning, and trains unthreaded."
    )
    init_path: str | None = setting(
        None, "A checkpoint or ML-Agents `.pt` file that a new run starts this behaviour from."
    )
    network: NetworkConfig = NetworkConfig()
    learner: PpoConfig | SacConfig = Field(default_factory=PpoConfig, validate_default=True)
    rewards: RewardsConfig = RewardsConfig()
    cloning: CloningConfig | None = None
    self_play: SelfPlayConfig | None = None

    @field_validator("learner", mode="before")
    @classmethod
    def _for_the_algorithm(cls, value: Any, info: ValidationInfo) -> Any:
        section = SacConfig if info.data.get("algo") == "sac" else PpoConfig
        if isinstance(value, Section):
            return value if isinstance(value, section) else section()
        return section.model_validate({} if value is None else value)
