"""The settings that algorithms have in common. Each algorithm's own are in its folder, under `algorithms/`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from gambol.config.fields import Count, Decay, Fraction, Natural, NonNegative, Positive, Section, Switch, setting
from gambol.config.relevance import ENSEMBLE, Q_VALUES
from gambol.core.schedules import scheduled

if TYPE_CHECKING:
    from gambol.config.behavior import BehaviorConfig
    from gambol.core.specs import ActionSpec

_GSDE_REDRAW = "Each agent's decisions between draws of gSDE's noise. `null` draws after each update."
TORCH_LAYERS = {"activation": "relu", "init": "uniform"}
TORCH_ADAM = {"optimizer": {"epsilon": 1e-8}}
DISCOUNTS = {"rewards.extrinsic.gamma": [0.9, 0.95, 0.98, 0.99, 0.995, 0.999]}


def log_range(low: float, high: float) -> dict[str, Any]:
    """For a search space."""
    return {"low": low, "high": high, "log": True}


class OptimizerConfig(Section):
    name: Literal["adam", "adamw", "rmsprop"] = setting("adam", "AdamW applies `weight_decay` apart from the gradient.")
    betas: tuple[Decay, Decay] = setting((0.9, 0.999), "Decay of the two moment estimates. RMSprop uses the second.")
    epsilon: Positive = setting(1e-5, "Added to the denominator.")
    weight_decay: NonNegative | None = setting(None, "`null` means 0.01 for AdamW, and otherwise none.")

    @property
    def decay(self) -> float:
        return (0.01 if self.name == "adamw" else 0.0) if self.weight_decay is None else self.weight_decay


class LearnerConfig(Section):
    """The `learner` section. Its class also says what the algorithm supports.

    Attributes:
        unused: the dotted keys that the algorithm has no use for, so that changing one is an error.
        search_space: what `tune` searches by default.
        learns_from_signals: it can take reward signals besides the extrinsic one.
        policy_holds_values: the policy's outputs are action values, so there is a set for each reward signal.
        earlier_update: how to bring the first update forward.
    """

    unused: ClassVar[tuple[str, ...]] = ()
    search_space: ClassVar[dict[str, Any]] = {}
    learns_from_signals: ClassVar[bool] = True
    policy_holds_values: ClassVar[bool] = False
    earlier_update: ClassVar[str] = "lower learner.buffer_size"

    learning_rate: NonNegative = setting(3e-4, "At step 0.")
    learning_rate_end: NonNegative | None = setting(None, "At the last step. `null` keeps it constant.")
    schedule: Literal["linear", "cosine"] = setting("linear", "The path from each start to its end.")

    def rate(self, progress: float) -> float:
        return scheduled(self.learning_rate, self.learning_rate_end, progress, self.schedule)

    @classmethod
    def network_defaults(cls, sigma: Any) -> dict[str, Any]:
        """For every algorithm that has these settings, given the config's `network.sigma`."""
        return {}

    @property
    def offline_recording(self) -> str | None:
        """What it learns from, if that takes the place of a simulator."""
        return None

    def check_behavior(self, behavior: "BehaviorConfig") -> None:
        """Raise `ValueError` if the behaviour's other settings cannot work with these."""

    def idle_settings(self, behavior: "BehaviorConfig") -> Iterator[tuple[str, tuple[str, ...]]]:
        """Each circumstance that holds, with the dotted keys that have no effect in it."""
        yield from ()

    def action_problem(self, behavior: "BehaviorConfig", actions: "ActionSpec") -> str | None:
        """Why these settings cannot learn these actions."""
        return None


class OnPolicyConfig(LearnerConfig):
    unused: ClassVar[tuple[str, ...]] = (*ENSEMBLE, *Q_VALUES)
    search_space = DISCOUNTS | {
        "learner.learning_rate": log_range(3e-5, 1e-2),
        "learner.buffer_size": [256, 512, 1024, 2048, 4096, 8192],
    }

    buffer_size: Count = setting(2048, "Transitions for each update, from all agents together.")
    batch_size: Count | None = setting(64, "Transitions for each gradient step. `null` is the whole buffer.")
    epochs: Count = setting(10, "Passes over the buffer in each update.")
    gae_lambda: Fraction = setting(0.95, "Lambda of the advantage estimate.")
    time_horizon: Count | None = setting(
        None, "Learn from whole segments of this many steps for each agent. `null` cuts at each update."
    )
    max_gradient_norm: Positive | None = setting(0.5, "Longer gradients are scaled down to this.")
    normalize_advantages: Literal["batch", "buffer", "none"] = setting("batch", "Over what to standardise.")
    gsde_redraw_every: Count | None = setting(None, _GSDE_REDRAW)
    optimizer: OptimizerConfig = OptimizerConfig()

    @model_validator(mode="after")
    def _batch_fits(self) -> Self:
        if (self.batch_size or 0) > self.buffer_size:
            raise ValueError(f"batch_size ({self.batch_size}) must be at most buffer_size ({self.buffer_size})")
        return self

    def check_behavior(self, behavior: "BehaviorConfig") -> None:
        if behavior.network.sigma == "none":
            raise ValueError(f"{behavior.algo} learns from the policy's own samples, so network.sigma cannot be none")


class HindsightConfig(Section):
    strategy: Literal["future", "final", "episode"] = setting(
        "future", "Which achieved goal takes the real one's place."
    )
    goals: Count = setting(4, "Relabelled transitions for each real one.")
    online: bool = setting(True, "Draw a new goal at each replay. Otherwise each transition keeps its first draws.")


class PrioritizedConfig(Section):
    alpha: Fraction = setting(0.6, "A transition is drawn in proportion to its last error to this power.")
    beta: Fraction = setting(0.4, "How much of that bias the loss's weights undo, at step 0.")
    beta_end: Fraction | None = setting(1.0, "At the last step. `null` keeps it constant.")


class OffPolicyConfig(LearnerConfig):
    unused: ClassVar[tuple[str, ...]] = (*ENSEMBLE, *Q_VALUES, "network.shared_critic", "network.squash")
    search_space = DISCOUNTS | {"learner.learning_rate": log_range(3e-5, 1e-2), "learner.batch_size": [64, 128, 256]}
    earlier_update = "lower learner.warmup_steps. learner.buffer_size must also be well above the number of agents"

    buffer_size: Count = setting(1_000_000, "Observations that the replay holds.")
    batch_size: Count = setting(256, "Transitions for each gradient step.")
    warmup_steps: Natural = setting(100, "Steps before the first update.")
    warmup_actions: Literal["uniform", "policy"] = setting("uniform", "How agents act until then.")
    longest_repeat: Annotated[Count, Field(le=10_000)] = setting(
        1, "A random action, in the warm-up or of DQN's, is repeated for up to this many steps. Most are brief."
    )
    steps_per_update: Positive = setting(1.0, "Agent steps for each gradient step. 0.25 is four updates a step.")
    train_every: Count | Literal["episode"] = setting(1, "Agent steps between bursts of updates, or `episode`.")
    n_steps: Annotated[Count, Field(le=256)] = setting(1, "Real rewards summed before a value estimate takes over.")
    max_gradient_norm: Positive | None = setting(None, "Longer gradients are scaled down to this.")
    unit_weights: bool = setting(
        False, "After each step, scale each unit's weights to a length of 1, in the layers that a norm follows."
    )
    save_replay_buffer: bool = setting(True, "Keep the replay in checkpoints. Without it a resume is not exact.")
    demo_path: str | None = setting(None, "Demonstrations to fill the replay with at the start.")
    reward_steps_per_update: Positive | None = setting(None, "As `steps_per_update`, for reward signals that learn.")
    gsde_redraw_every: Count | None = setting(None, _GSDE_REDRAW)
    hindsight: Annotated[HindsightConfig | None, Switch] = None
    prioritized: Annotated[PrioritizedConfig | None, Switch] = None
    optimizer: OptimizerConfig = OptimizerConfig()

    @classmethod
    def network_defaults(cls, sigma: Any) -> dict[str, Any]:
        return TORCH_LAYERS | {"hidden": [256, 256], "sigma": "state", "squash": True}

    def idle_settings(self, behavior: "BehaviorConfig") -> Iterator[tuple[str, tuple[str, ...]]]:
        if behavior.rewards.signals.keys() - {"extrinsic"}:
            yield "with a reward signal that learns", ("learner.n_steps",)
        if behavior.network.memory:
            yield "with network.memory", ("learner.n_steps", "learner.hindsight", "learner.prioritized")
        if self.prioritized:
            yield "with learner.prioritized", ("compile",)
        if not behavior.network.layer_norm and behavior.network.critic_form in ("plain", "residual"):
            yield "without network.layer_norm or a normalised network.critic_form", ("learner.unit_weights",)
        if behavior.network.stack > 1:
            yield "with network.stack", ("learner.hindsight",)
