"""Ending the loop: when its steps are done, or at the caller's wish."""

from collections.abc import Callable

from gambol.training.hooks.hook import Hook
from gambol.training.interrupts import Interrupts
from gambol.training.loop import Loop


class CompletionHook(Hook):
    def between_ticks(self, loop: Loop) -> None:
        if loop.trainers.finished:
            is_early = any(trainer.progress < 1 for trainer in loop.trainers.values())
            loop.completion = "the held-out loss stopped falling" if is_early else "all steps are done"

    def idle_steps(self, loop: Loop) -> float:
        return loop.trainers.fewest_steps_left


class PauseHook(Hook):
    """A pause does nothing that an unbroken run would not do, except save."""

    def __init__(self, interrupts: Interrupts, stop_at: int | None, pause: Callable[[], bool]) -> None:
        self._interrupts, self._stop_at, self._pause = interrupts, stop_at, pause

    def between_ticks(self, loop: Loop) -> None:
        if loop.reason:
            return
        if self._interrupts:
            loop.stop_reason = "it was interrupted"
        elif self._stop_at is not None and loop.trainers.steps >= self._stop_at:
            loop.stop_reason = f"it was to stop at step {self._stop_at:,}"
        elif self._pause():
            loop.stop_reason = "it was paused"
