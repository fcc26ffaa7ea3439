"""Keeping track of the checkpoint that a run which diverges goes back to."""

from gambol.core.types import State
from gambol.diagnosis.health_guard import is_sound
from gambol.storage.checkpoints import Checkpoint
from gambol.training.hooks.hook import Hook
from gambol.training.loop import Loop


class LastGoodHook(Hook):
    """A checkpoint is good if no symptom came before it, nor at the reading after it.

    Attributes:
        step: that of the newest good one.
    """

    def __init__(self) -> None:
        self.step = 0
        self._candidate: int | None = None  # A newer one that awaits that reading.

    def after_learning(self, loop: Loop) -> None:
        if self._candidate is None:
            return
        for trainer in loop.trainers.values():
            if not (trainer.guard.reassured or trainer.retired):
                return
        self.step, self._candidate = self._candidate, None

    def before_saving(self, loop: Loop, *, suspect: bool) -> None:
        trainers = loop.trainers.values()
        sound = not suspect and all(trainer.guard.healthy and is_sound(trainer.policy) for trainer in trainers)
        if self._candidate is None:
            for trainer in trainers:
                trainer.guard.reassured = False
        self._candidate = loop.trainers.steps if sound else None
        if not any(trainer.updates for trainer in trainers):
            self.step = loop.trainers.steps

    def facts(self, loop: Loop) -> State:
        return {"last_good": self.step, "sound": self._candidate is not None}

    def restore(self, loop: Loop, state: State, checkpoint: Checkpoint) -> None:
        self.step = checkpoint.manifest["last_good"]
        self._candidate = checkpoint.step if checkpoint.manifest["sound"] else None
