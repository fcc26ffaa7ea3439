"""The reward signals, each with a discount and a value head of its own, and the cloning loss."""

from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, TypeAdapter, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from gambol.config.fields import (
    Count,
    Fraction,
    Layers,
    Natural,
    NonNegative,
    Number,
    Positive,
    Section,
    Switch,
    setting,
)
from gambol.config.network import ImageEncoder
from gambol.config.plug_in_shape import require_shape
from gambol.config.tables import Table

DEMO_PATH = "A `.demo` or `.npz` file, a folder of them, or a Minari dataset."


class SignalConfig(Section):
    gamma: Fraction = setting(0.99, "Discount for each step.")
    strength: Number = setting(1.0, "Multiplies the reward.")


class ExtrinsicConfig(SignalConfig):
    normalize: bool = setting(False, "Divide rewards by the running spread of their discounted sum.")
    normalize_limit: Positive = setting(10.0, "Clip what that gives to plus or minus this.")
    return_limit: Positive | None = setting(None, "Divide them further, so that no such sum yet seen is larger.")


class SignalNetworkConfig(Section):
    hidden: Layers = setting((128, 128), "Widths of the signal's own hidden layers.")
    normalize: bool = setting(False, "Standardise the vector observations that it sees.")
    normalize_prior: bool = setting(False, "Start those statistics as ML-Agents does.")
    normalize_frozen: bool = setting(False, "Never update them, so that observations are only clipped to 5.")
    image_encoder: ImageEncoder = setting("auto", "For its images and grids.")
    goal_conditioning: Literal["none", "hyper"] = setting("none", "For its goal sensors.")


class LearnedConfig(SignalConfig):
    sensors: tuple[str, ...] = setting((), "Names of the sensors that it sees. None named is all of them.")
    network: SignalNetworkConfig = SignalNetworkConfig()


class IntrinsicConfig(LearnedConfig):
    learning_rate: NonNegative = setting(3e-4, "For the signal's own networks. It is constant.")
    normalize: bool = setting(False, "Divide rewards by their recent mean, so that they do not fade as it learns.")


class CuriosityConfig(IntrinsicConfig):
    action_scale: Positive = setting(1.0, "Multiplies the continuous actions that it sees, which lie within 1.")


class RndConfig(IntrinsicConfig):
    linear_output: bool = setting(
        False, "End the predictor in a linear layer. Otherwise a unit that has died can keep some place new for ever."
    )


class GailConfig(LearnedConfig):
    demo_path: str = setting(..., DEMO_PATH)
    learning_rate: NonNegative = setting(3e-4, "For the discriminator. It is constant.")
    use_actions: bool = setting(False, "Show it the actions and ends, as well as the observations.")
    use_vail: bool = setting(False, "Put a noisy bottleneck in it, which keeps it from winning outright.")
    gradient_penalty: NonNegative = setting(10.0, "Weight of the term that keeps its gradient near 1 in length.")
    endless: bool = setting(
        False, "Let its return run on past the end of an episode, so that ending one costs nothing."
    )


def _as_signal(found: Any) -> Any:
    require_shape(found, SignalConfig, "gambol.extend.RewardSignal")
    return found


REWARD_SIGNALS = Table(
    "reward signal",
    "gambol.reward_signals",
    {
        "extrinsic": "gambol.rewards.extrinsic:Extrinsic",
        "curiosity": "gambol.rewards.curiosity:Curiosity",
        "rnd": "gambol.rewards.rnd:Rnd",
        "gail": "gambol.rewards.gail:Gail",
    },
    _as_signal,
)


def _plug_in_settings(name: str, value: Any) -> SignalConfig | None:
    """Errors are raised as if `name` were a field."""
    if not REWARD_SIGNALS.knows(name):
        raise ValidationError.from_exception_data("", [{"type": "extra_forbidden", "loc": (name,), "input": value}])
    if value is None or value is False:
        return None
    try:
        settings = REWARD_SIGNALS.find_for_setting(name).Settings
    except PydanticCustomError as error:
        raise ValidationError.from_exception_data("", [{"type": error, "loc": (name,), "input": value}]) from error
    settings.model_rebuild()
    section: Any = dict[str, Annotated[settings, Switch]]  # type: ignore[valid-type]
    checked: SignalConfig = TypeAdapter(section).validate_python({name: value})[name]
    return checked


class RewardsConfig(Section):
    """Ours are declared here, so that checking a config need not import them. Any other key names a plug-in."""

    model_config = ConfigDict(extra="allow")

    extrinsic: Annotated[ExtrinsicConfig | None, Switch] = ExtrinsicConfig()
    curiosity: Annotated[CuriosityConfig | None, Switch] = None
    rnd: Annotated[RndConfig | None, Switch] = None
    gail: GailConfig | None = None

    @model_validator(mode="before")
    @classmethod
    def _with_plug_ins(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        checked = {name: value for name, value in data.items() if name in cls.model_fields}
        for name in sorted(data.keys() - checked.keys()):
            if settings := _plug_in_settings(name, data[name]):
                checked[name] = settings
        return checked

    @property
    def signals(self) -> dict[str, SignalConfig]:
        """Those that are on, in the order of their value heads."""
        return {name: settings for name, settings in self if settings}

    @model_validator(mode="after")
    def _some_signal(self) -> Self:
        if not self.signals:
            raise ValueError("needs at least one reward signal")
        return self


class CloningConfig(Section):
    demo_path: str = setting(..., DEMO_PATH)
    strength: NonNegative = setting(1.0, "Its learning rate, as a multiple of the learner's first.")
    steps: Natural = setting(0, "Steps over which that falls to zero. 0 keeps it for ever.")
    pretrain_epochs: Natural = setting(0, "Passes over the demonstrations before the first step.")
    batch_size: Count | None = setting(None, "`null` is the learner's.")
    epochs: Count | None = setting(None, "Passes after each update, or burst of updates. `null` is 3.")
    samples_per_update: Natural | None = setting(
        None, "The most steps in a pass. 0 is all; `null`, all for PPO, else a batch."
    )
