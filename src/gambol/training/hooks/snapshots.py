"""Keeping policies from all levels of skill, for `gambol export --tiers`."""

import logging
from statistics import fmean

from gambol.core.types import State
from gambol.storage.checkpoints import Checkpoint
from gambol.storage.snapshots import Snapshot, Snapshots, least_missed
from gambol.training.hooks.hook import Hook
from gambol.training.loop import Loop

log = logging.getLogger(__name__)

_SOONEST = 1000  # Steps after the last one.
_SHARE = 0.12  # Of the steps so far, once that is more. Skill changes fastest early on.


class SnapshotsHook(Hook):
    key = "snapshots"

    def __init__(self, snapshots: Snapshots, keep: int) -> None:
        self._snapshots, self._keep = snapshots, keep
        self._scores: dict[int, float] = {}
        self._due: int | None = None
        self._updates = -1

    def between_ticks(self, loop: Loop) -> None:
        trainers = loop.trainers
        step, updates = trainers.steps, sum(trainer.updates for trainer in trainers.values())
        if not self._keep or not trainers or step < (self._due or 0):
            return
        self._due = step + max(_SOONEST, int(_SHARE * step))
        if updates == self._updates or not step:
            return
        self._updates = updates
        scores = {name: trainer.score for name, trainer in trainers.items()}
        try:
            self._snapshots.write(
                Snapshot(step, scores, {name: each.state() for name, each in trainers.policies.items()})
            )
        except OSError as error:
            log.warning(f"The policy of step {step:,} was not kept for `gambol export --tiers` ({error}).")
            return
        self._note(step, scores)
        while len(self._scores) > self._keep:
            self._snapshots.discard(old := least_missed(self._scores))
            del self._scores[old]

    def _note(self, step: int, scores: dict[str, float | None]) -> None:
        known = [score for score in scores.values() if score is not None]
        self._scores[step] = fmean(known) if known else next(reversed(self._scores.values()), 0.0)

    def idle_steps(self, loop: Loop) -> float:
        return (self._due or 0) - loop.trainers.steps if self._keep else float("inf")

    def state(self) -> State:
        return {"due": self._due, "updates": self._updates}

    def restore(self, loop: Loop, state: State, checkpoint: Checkpoint) -> None:
        """Those from after the checkpoint belong to a history that will now be written again."""
        if state:
            self._due, self._updates = state["due"], state["updates"]
        for step in self._snapshots.steps():
            snapshot = self._snapshots.read(step) if step <= checkpoint.step else None
            if snapshot:
                self._note(step, snapshot.scores)
            else:
                self._snapshots.discard(step)
