"""The reward signals, each with a discount and a value head of its own, and the cloning loss."""

from typing import Annotated, Literal, Self

from pydantic import model_validator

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

DEMO_PATH = "A `.demo` or `.npz` file, a folder of them, or a Minari dataset."


class SignalConfig(Section):
    gamma: Fraction = setting(0.99, "Discount for each step.")
    strength: Number = setting(1.0, "Multiplies the reward.")


class ExtrinsicConfig(SignalConfig):
    normalize: bool = setting(False, "Divide rewards by the running spread of their discounted sum.")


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


class GailConfig(LearnedConfig):
    demo_path: str = setting(..., DEMO_PATH)
    learning_rate: NonNegative = setting(3e-4, "For the discriminator. It is constant.")
    use_actions: bool = setting(False, "Show it the actions and ends, as well as the observations.")
    use_vail: bool = setting(False, "Put a noisy bottleneck in it, which keeps it from winning outright.")
    gradient_penalty: NonNegative = setting(10.0, "Weight of the term that keeps its gradient near 1 in length.")
    endless: bool = setting(
        False, "Let its return run on past the end of an episode, so that ending one costs nothing."
    )


class RewardsConfig(Section):
    extrinsic: Annotated[ExtrinsicConfig | None, Switch] = ExtrinsicConfig()
    curiosity: Annotated[CuriosityConfig | None, Switch] = None
    rnd: Annotated[IntrinsicConfig | None, Switch] = None
    gail: GailConfig | None = None

    @model_validator(mode="after")
    def _some_signal(self) -> Self:
        if not any(signal for _, signal in self):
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
