"""Turning one behaviour's play into demonstrations."""

import numpy as np

from gambol.core.per_agent import PerAgent
from gambol.core.specs import BehaviorSpec
from gambol.core.steps import Actions
from gambol.core.types import Array
from gambol.experience.demonstrations.data import Demonstrations
from gambol.experience.episodes import Tracked
from gambol.experience.rollout import Rollout


class Recorder:
    """Keeps the first episodes to begin. Keeping the first to end would favour short ones."""

    def __init__(self, name: str, spec: BehaviorSpec, episodes: int) -> None:
        self._name, self._spec, self._wanted = name, spec, episodes
        blank: dict[str, Array] = {
            "continuous": np.zeros(spec.actions.continuous, np.float32),
            "discrete": np.zeros(len(spec.actions.branches), np.int64),
        }
        self._rollout, self._kept = Rollout(spec, blank, None), PerAgent(False)
        self._begun = self.ended = 0

    def add(self, tick: Tracked, actions: Actions | None) -> None:
        """A tick, with the answer to its deciding rows if there has been one."""
        ended = tick.ended
        if ended:
            kept = self._kept[ended.slots]
            ended = ended._replace(rows=ended.rows.select(kept), lengths=ended.lengths[kept])
            self.ended += len(ended.rows)
        self._wanted += int(self._kept[tick.lost_slots].sum())  # Others take their places.
        fresh = tick.slots[tick.ages == 0]
        self._kept[fresh] = self._begun + np.arange(len(fresh)) < self._wanted
        self._begun = min(self._begun + len(fresh), self._wanted)
        kept = self._kept[tick.slots]
        self._rollout.observe(tick._replace(ended=ended, deciding=tick.deciding.select(kept), ages=tick.ages[kept]))
        if actions is not None:
            self._rollout.record({name: values[kept] for name, values in actions._asdict().items()})

    def finish(self) -> Demonstrations:
        with self._rollout.taking() as batch:
            masks = np.ones((len(batch.observations[0]), self._spec.actions.choices), bool)
            masks[batch.source] = batch.mask
            return Demonstrations(
                self._name,
                "the recording",
                self._spec,
                batch.observations,
                masks,
                Actions(**batch.decisions),
                batch.reward + batch.group_reward,
                batch.ages[batch.last] + 1,
                batch.terminated[batch.last],
                batch.ended[batch.last],
            )
