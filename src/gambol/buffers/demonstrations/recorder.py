"""Turning one behaviour's play into demonstrations."""

import numpy as np

from gambol.buffers.demonstrations.data import Demonstrations
from gambol.buffers.episodes import Tracked
from gambol.buffers.equal_shares import EqualShares
from gambol.buffers.rollout import Rollout
from gambol.core.per_agent import PerAgent
from gambol.core.specs import BehaviorSpec
from gambol.core.steps import Actions
from gambol.core.types import Array


class Recorder:
    """Keeps an equal share of the episodes from each copy or agent."""

    def __init__(self, name: str, spec: BehaviorSpec, episodes: int) -> None:
        self._name = name
        self._spec = spec
        self._wanted = episodes
        blank: dict[str, Array] = {
            "continuous": np.zeros(spec.actions.continuous, np.float32),
            "discrete": np.zeros(len(spec.actions.branches), np.int64),
        }
        self._rollout = Rollout(spec, blank, None)
        self._kept = PerAgent(False)
        self._shares = EqualShares[bool](episodes)
        self._open: set[int] = set()
        self._begun = self.ended = 0

    def add(self, tick: Tracked, actions: Actions | None) -> None:
        """A tick, with the actions for its deciding rows if they have been chosen."""
        self._shares.tick()
        for agent in self._open.intersection(tick.lost.tolist()):
            self._end(agent, counts=False)
        ended = tick.ended
        if ended:
            kept = self._kept[ended.slots]
            for agent, counts in zip(ended.rows.ids.tolist(), kept.tolist(), strict=True):
                self._end(agent, counts=counts)
            ended = ended._replace(rows=ended.rows.select(kept), lengths=ended.lengths[kept])
            self.ended += len(ended.rows)
        self._begun -= int(self._kept[tick.lost_slots].sum())  # Others take their places.
        fresh = tick.ages == 0
        if fresh.any():
            self._begin(tick.deciding.ids[fresh].tolist(), tick.slots[fresh])
        kept = self._kept[tick.slots]
        self._rollout.observe(tick._replace(ended=ended, deciding=tick.deciding.select(kept), ages=tick.ages[kept]))
        if actions is not None:
            self._rollout.record({name: values[kept] for name, values in actions._asdict().items()})

    def _begin(self, agents: list[int], slots: Array) -> None:
        self._open.update(agents)
        self._shares.begin([*agents])
        needed = self._shares.needed()
        kept = np.array([agent in needed for agent in agents])
        kept &= np.cumsum(kept) <= self._wanted - self._begun
        self._kept[slots] = kept
        self._begun += int(kept.sum())

    def _end(self, agent: int, *, counts: bool) -> None:
        self._open.remove(agent)
        self._shares.end(agent, counts or None)

    def finish(self) -> Demonstrations:
        with self._rollout.taking() as batch:
            masks = np.ones((len(batch.observations[0]), self._spec.actions.choices), bool)
            masks[batch.source] = batch.mask
            return Demonstrations(
                self._name,
                "the recording",
                self._spec,
                tuple(each[:] for each in batch.observations),
                masks,
                Actions(**batch.decisions),
                batch.reward + batch.group_reward,
                batch.ages[batch.last] + 1,
                batch.terminated[batch.last],
                batch.ended[batch.last],
            )
