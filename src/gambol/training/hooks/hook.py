"""The base class of hooks."""

from typing import TYPE_CHECKING, ClassVar

from gambol.buffers.episodes import Episodes
from gambol.core.types import State
from gambol.core.world import Statistic
from gambol.storage.checkpoints import Checkpoint
from gambol.training.behavior_trainer import BehaviorTrainer

if TYPE_CHECKING:
    from gambol.training.loop import Loop


class Hook:
    """The loop calls its hooks in order, at each of these points.

    Attributes:
        key: where a checkpoint keeps its state, or None if it has none.
    """

    key: ClassVar[str | None] = None

    def on_start(self, loop: "Loop") -> None:
        """The world has accepted the run."""

    def on_episodes(self, loop: "Loop", trainer: BehaviorTrainer, ended: Episodes) -> None:
        """While a tick is being taken in. A failure here cannot be saved, so a user's code waits for the next."""

    def on_statistic(self, loop: "Loop", statistic: Statistic) -> None:
        """Likewise."""

    def after_observing(self, loop: "Loop") -> None:
        """The tick has been taken in, and not yet learned from."""

    def after_learning(self, loop: "Loop") -> None:
        """Once for each tick. It may call `loop.request_reset`."""

    def between_ticks(self, loop: "Loop") -> None:
        """Where a run may stop. A resume calls it again, so it must do only what is due."""

    def idle_steps(self, loop: "Loop") -> float:
        """The run's steps that must pass before `between_ticks` has work, unless the run ends or has an intermission.

        A hook that overrides this may not be called until then. The others are called after every tick.
        """
        return 0

    def on_failure(self, loop: "Loop", error: BaseException) -> None:
        """The loop is about to raise this."""

    def before_saving(self, loop: "Loop", *, suspect: bool) -> None:
        """A checkpoint is about to be written. It is `suspect` if training has just diverged."""

    def after_saving(self, loop: "Loop") -> None:
        """It is safe, and its models are written."""

    def facts(self, loop: "Loop") -> State:
        """For the checkpoint's manifest."""
        return {}

    def state(self) -> State:
        return {}

    def restore(self, loop: "Loop", state: State, checkpoint: Checkpoint) -> None:
        """The trainers are restored already, and the world is not yet. An older checkpoint's state may be empty."""
