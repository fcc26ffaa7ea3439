"""The shape of a behaviour's networks. None of it can change when a run is resumed."""

from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, model_validator

from gambol.config.fields import Count, Decay, Layers, Number, Positive, Section, Switch, Width, setting

ImageEncoder = Literal["auto", "flatten", "simple", "nature_cnn", "resnet", "match3", "fully_connected"]


class MemoryConfig(Section):
    size: Annotated[Width, Field(multiple_of=2)] = setting(
        128, "Numbers that each agent carries: twice the LSTM's width."
    )
    sequence_length: Annotated[Count, Field(le=16_384)] = setting(32, "Steps that gradients flow back through.")
    position: Literal["last", "first"] = setting(
        "last", "The LSTM follows the hidden layers, as in ML-Agents, or comes before them, as in SB3."
    )


class NetworkConfig(Section):
    hidden: Layers = setting((64, 64), "Widths of the hidden layers. `[]` is a linear policy.")
    activation: Literal["tanh", "relu", "swish", "elu", "gelu"] = setting("tanh", "After each hidden layer.")
    init: Literal["orthogonal", "normal", "uniform"] = setting(
        "orthogonal", "First weights. `normal` is ML-Agents', and `uniform` PyTorch's."
    )
    layer_norm: bool = setting(False, "Standardise each hidden layer's units before their activation.")
    normalize: bool = setting(False, "Standardise vector observations by their running mean and spread.")
    normalize_sensors: tuple[str, ...] | None = setting(None, "Only these observations. `null` is every vector.")
    normalize_limit: Positive = setting(10.0, "With `normalize`, clip observations to this many deviations.")
    normalize_floor: Positive = setting(1e-6, "The smallest spread to divide by, so that jitter is not magnified.")
    normalize_prior: bool = setting(
        False, "Start the statistics as ML-Agents does, so that a value which has hardly varied yet is not magnified."
    )
    sigma: Literal["fixed", "state", "gsde", "none"] = setting(
        "fixed",
        "Spread of continuous actions: one learned vector, computed from the observation, state-dependent noise "
        "that persists (gSDE), or a policy that never samples.",
    )
    log_std_init: Number = setting(0.0, "Starting logarithm of that spread.")
    log_std_bounds: tuple[Number, Number] = setting((-20.0, 2.0), "Its limits, with `sigma: state`.")
    gsde_expln: bool = setting(False, "Let gSDE's spreads grow only logarithmically above 1.")
    gsde_full: bool = setting(True, "A gSDE spread for each feature and action, rather than for each feature.")
    mean_limit: Positive | None = setting(None, "Clip the mean of continuous actions to plus or minus this.")
    squash: bool = setting(False, "Bring samples within the action's bounds by tanh, rather than by clipping.")
    action_range: Positive | None = setting(
        1.0, "Samples of plus or minus this reach the action's bounds. `null` samples in the task's units."
    )
    critic_hidden: Layers | None = setting(None, "The critic's widths, where they differ from `hidden`.")
    shared_critic: bool = setting(False, "Put the value heads on the actor's hidden layers.")
    critic_only: tuple[str, ...] = setting(
        (), "Observations that [only the critic sees](robotics.md#a-critic-that-sees-more): `Dict` keys, or sensors."
    )
    critics: Annotated[Count, Field(le=64)] = setting(1, "How many critics an actor-critic learner trains.")
    critic_form: Literal["plain", "layer_norm", "residual", "batch_renorm", "batch_norm"] = setting(
        "plain",
        "Their layers. `residual` is SimBa's, with a block for each of the critic's widths, `batch_renorm` is "
        "CrossQ's, and `batch_norm` is XQC's.",
    )
    critic_dropout: Decay = setting(0.0, "The share of their hidden units dropped in each update.")
    quantiles: Annotated[Count, Field(le=1024)] = setting(1, "Above 1, learn this many quantiles of each return.")
    bins: Annotated[Count, Field(le=1024)] = setting(
        1, "Above 1, each critic tells apart this many values, up to `rewards.extrinsic.return_limit` either way."
    )
    dueling: bool = setting(False, "Split DQN's values into the state's worth and each choice's advantage.")
    image_encoder: ImageEncoder = setting("auto", "For images and grids. `auto` goes by their size.")
    image_features: Width | None = setting(
        None, "The width of each image's encoding. `null` is the first hidden layer's."
    )
    image_activation: Literal["leaky_relu", "relu"] = setting(
        "leaky_relu", "Inside an image encoder other than `resnet`. The first is ML-Agents', and the second SB3's."
    )
    entity_encoder: Literal["flatten", "attention"] = setting("attention", "For lists of entities.")
    entity_sensors: tuple[str, ...] = setting(
        (), "Gymnasium observations of shape (entities, n) to treat as such lists."
    )
    goal_conditioning: Literal["none", "hyper"] = setting(
        "none", "`hyper` makes the last hidden layer's weights from the goal sensors."
    )
    goal_sensors: tuple[str, ...] = setting((), "Observations to treat as goals, besides those that the world marks.")
    encoder: str | None = setting(None, "`module:Class` of your own `nn.Module`, in place of the built-in encoders.")
    encoder_kwargs: dict[str, JsonValue] = setting({}, "Its keyword arguments.")
    stack: Annotated[Count, Field(le=256)] = setting(1, "How many of the latest observations the network sees.")
    previous_action: bool = setting(False, "Show the network the agent's last action.")
    memory: Annotated[MemoryConfig | None, Switch] = None

    @property
    def critic_widths(self) -> tuple[int, ...]:
        return self.hidden if self.critic_hidden is None else self.critic_hidden

    @property
    def remembers_first(self) -> bool:
        return self.memory is not None and self.memory.position == "first"

    @property
    def critic_has_batch_statistics(self) -> bool:
        return self.critic_form in ("batch_renorm", "batch_norm")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.shared_critic and self.critic_hidden is not None:
            raise ValueError("a shared critic has no layers of its own: remove critic_hidden or shared_critic")
        if self.shared_critic and self.critic_only:
            raise ValueError("a shared critic sees only what the actor does: remove critic_only or shared_critic")
        low, high = self.log_std_bounds
        if self.sigma == "state" and not low < self.log_std_init < high:
            raise ValueError("log_std_init must lie strictly between the two log_std_bounds")
        if self.squash and self.action_range != 1:
            raise ValueError("tanh reaches the action's bounds by itself, so with squash action_range must be 1")
        if not self.critic_widths and (self.critic_form != "plain" or self.critic_dropout):
            raise ValueError("critic_form and critic_dropout are for hidden layers, and the critic has none")
        if self.critic_form == "residual" and len(set(self.critic_widths)) != 1:
            raise ValueError("a residual critic needs equal widths, one for each block, such as critic_hidden: [128]")
        if self.bins > 1 and self.quantiles > 1:
            raise ValueError("bins and quantiles are two forms of one critic, so remove one of them")
        if self.layer_norm and not self.hidden:
            raise ValueError("layer_norm is for hidden layers, and there are none")
        if self.goal_conditioning == "hyper" and self.remembers_first:
            raise ValueError("goal_conditioning needs the hidden layers first, so remove memory.position")
        if self.goal_conditioning == "hyper" and not self.hidden:
            raise ValueError("goal_conditioning makes a hidden layer's weights, so it needs one")
        return self
