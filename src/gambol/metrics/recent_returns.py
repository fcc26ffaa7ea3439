"""A score from training episodes, for runs with no separate evaluation environment."""

import math

import numpy as np

from gambol.buffers.episodes import Episodes
from gambol.core.per_agent import PerAgent
from gambol.core.types import Array, State


class RecentReturns:
    """The latest returns in each slot, with their groups'. Every slot counts alike, however long its episodes are."""

    def __init__(self, window: int) -> None:
        self._window = window
        self.clear()

    def clear(self) -> None:
        self._returns = PerAgent(np.full(self._window, np.nan))  # Newest last.
        self._has_ended = PerAgent(False)

    def add(self, ended: Episodes) -> None:
        self._has_ended[ended.slots] = True
        slots = ended.slots[ended.whole]
        returns = self._returns[slots]
        returns[:, :-1] = returns[:, 1:]
        returns[:, -1] = (ended.returns + ended.group_returns)[ended.whole]
        self._returns[slots] = returns

    def mean(self, slots: Array, *, settled: bool) -> float | None:
        """Over about `window` episodes of these slots. If `settled`, there must be so many, and some in every slot."""
        if not len(slots):
            slots = np.flatnonzero(self._has_ended.values)
        if not len(slots) or (settled and not self._has_ended[slots].all()):
            return None
        returns = self._returns[slots]
        known = ~np.isnan(returns)
        scored = known.any(axis=1)
        if not scored.any() or (settled and known.sum() < self._window):
            return None
        share = math.ceil(self._window / scored.sum())
        return float(np.nanmean(returns[scored, -share:], axis=1).mean())

    def state(self) -> State:
        return {"returns": self._returns.values, "has_ended": self._has_ended.values}

    def restore(self, state: State) -> None:
        if state["returns"].shape[1] == self._window:
            self._returns.values = state["returns"]
            self._has_ended.values = state["has_ended"]
