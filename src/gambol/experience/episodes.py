"""Following each agent through its episode."""

from typing import NamedTuple

import numpy as np

from gambol.core.steps import NO_IDS, Rows, Steps
from gambol.core.types import Array, State


class Episodes(NamedTuple):
    """E episodes that ended on one tick.

    Attributes:
        rows: their last rows.
        lengths: [E] decisions taken.
        returns: [E] sums of the agent's own rewards.
        group_returns: [E] sums of its group's rewards.
        serials: [E] the place of each in the order in which episodes began, from 0.
    """

    rows: Rows
    lengths: Array
    returns: Array
    group_returns: Array
    serials: Array


class Tracked(NamedTuple):
    """A tick of one behaviour, with each row placed in its episode.

    Attributes:
        ended: the episodes that ended after at least one decision, or None.
        deciding: the rows that wait for an action.
        ages: [B] decisions already taken in each deciding agent's episode.
        lost: ids whose open episode vanished.
    """

    ended: Episodes | None
    deciding: Rows
    ages: Array
    lost: Array


_RECORD = np.dtype([("age", "i8"), ("return", "f8"), ("group_return", "f8"), ("serial", "i8")])


class EpisodeTracker:
    """A record for every open episode, kept in order of agent id."""

    def __init__(self) -> None:
        self.ids = NO_IDS
        self.begun = 0
        self._records = np.zeros(0, _RECORD)

    @property
    def serials(self) -> Array:
        """Those of the open episodes."""
        return self._records["serial"]

    @property
    def ages(self) -> Array:
        return self._records["age"]

    def observe(self, steps: Steps) -> Tracked:
        if len(steps.lost):
            self._remove(self._find(steps.lost)[0])
        ended = self._end(steps.ended) if len(steps.ended) else None
        return Tracked(ended, steps.deciding, self._advance(steps.deciding), steps.lost)

    def _end(self, rows: Rows) -> Episodes | None:
        places, known = self._find(rows.ids)
        if not len(places):
            return None
        if len(places) < len(rows):
            rows = rows.select(known)  # The others left before their first decision.
        records = self._records[places]
        self._remove(places)
        group_returns = records["group_return"] + (0.0 if rows.group_reward is None else rows.group_reward)
        return Episodes(rows, records["age"], records["return"] + rows.reward, group_returns, records["serial"])

    def _advance(self, rows: Rows) -> Array:
        places: Array | slice = slice(None)
        if rows.ids.tobytes() != self.ids.tobytes():
            self._admit(rows.ids[~self._find(rows.ids)[1]])
            places = np.searchsorted(self.ids, rows.ids)
        ages: Array = self._records["age"][places].copy()
        # The reward on an episode's first row follows no action.
        earned = ages > 0
        self._records["return"][places] += rows.reward * earned
        if rows.group_reward is not None:
            self._records["group_return"][places] += rows.group_reward * earned
        self._records["age"][places] = ages + 1
        return ages

    def _find(self, ids: Array) -> tuple[Array, Array]:
        """The places of those ids that are open, and [B] bool saying which they are."""
        if not len(self.ids):
            return NO_IDS, np.zeros(len(ids), bool)
        places = np.minimum(np.searchsorted(self.ids, ids), len(self.ids) - 1)
        known = self.ids[places] == ids
        return places[known], known

    def _admit(self, ids: Array) -> None:
        if not len(ids):
            return
        records = np.zeros(len(self.ids) + len(ids), _RECORD)
        records[: len(self.ids)] = self._records
        records["serial"][len(self.ids) :] = np.arange(self.begun, self.begun + len(ids))
        self.begun += len(ids)
        everyone = np.concatenate([self.ids, ids])
        order = everyone.argsort()
        self.ids, self._records = everyone[order], records.take(order)

    def _remove(self, places: Array) -> None:
        keep = np.ones(len(self.ids), bool)
        keep[places] = False
        self.ids, self._records = self.ids[keep], self._records.compress(keep)

    def state(self) -> State:
        records = {name: self._records[name].copy() for name in _RECORD.names or ()}
        return {"ids": self.ids, "begun": self.begun, "records": records}

    def restore(self, state: State) -> None:
        self.ids, self.begun = state["ids"], state["begun"]
        self._records = np.zeros(len(self.ids), _RECORD)
        for name, values in state["records"].items():
            self._records[name] = values
