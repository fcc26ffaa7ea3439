"""Ending the loop: when its steps are done, or at the caller's wish."""

import time
from collections.abc import Callable

from gambol.config.fields import seconds_of
from gambol.envs.curriculum import Curriculum
from gambol.training.behavior_trainer import BehaviorTrainer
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

    def __init__(
        self, interrupts: Interrupts, stop_at: int | None, pause: Callable[[], bool], deadline: "Deadline | None"
    ) -> None:
        self._interrupts, self._stop_at, self._pause, self._deadline = interrupts, stop_at, pause, deadline

    def between_ticks(self, loop: Loop) -> None:
        if loop.reason:
            return
        if self._interrupts:
            loop.stop_reason = "it was interrupted"
        elif self._stop_at is not None and loop.trainers.steps >= self._stop_at:
            loop.stop_reason = f"it was to stop at step {self._stop_at:,}"
        elif self._deadline and self._deadline.has_passed():
            loop.stop_reason = f"its time of {self._deadline.duration} was up"
        elif self._pause():
            loop.stop_reason = "it was paused"


class Deadline:
    """The clock starts when it is first asked, so that waiting for the game to start does not count."""

    def __init__(self, duration: str) -> None:
        self.duration = duration
        self._end: float | None = None

    def has_passed(self) -> bool:
        self._end = self._end or time.monotonic() + seconds_of(self.duration)
        return time.monotonic() >= self._end


class PlateauHook(Hook):
    """Pauses once no behaviour has gained in so many of its steps. A resumed run gets that many again."""

    def __init__(self, steps: int, curriculum: Curriculum) -> None:
        self._steps, self._curriculum = steps, curriculum
        self._began: dict[str, int] = {}
        self._due = 0

    def between_ticks(self, loop: Loop) -> None:
        if loop.reason or loop.trainers.steps < self._due:
            return
        self._due = loop.trainers.steps + self._steps // 10
        stalled = [self._has_stalled(trainer) for trainer in loop.trainers.values() if not trainer.finished]
        if stalled and all(stalled) and self._curriculum.finished:
            loop.stop_reason = f"it reached a plateau: the score has not risen in {self._steps:,} steps"

    def _has_stalled(self, trainer: BehaviorTrainer) -> bool:
        began = self._began.setdefault(trainer.name, trainer.steps)
        return trainer.steps - began >= self._steps and trainer.recorder.evidence.this_task.has_stalled(self._steps)

    def idle_steps(self, loop: Loop) -> float:
        return self._due - loop.trainers.steps
