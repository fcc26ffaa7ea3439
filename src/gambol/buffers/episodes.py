"""Tracking the length and return of each agent's episode."""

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
        slots: [E] the slots that they held.
        groups: [E] the groups that they were in, or 0.
        whole: [E] bool, no other member of its group is still playing.
    """

    rows: Rows
    lengths: Array
    returns: Array
    group_returns: Array
    serials: Array
    slots: Array
    groups: Array
    whole: Array

    @property
    def closing(self) -> Array:
        """[E] bool, one episode for each group that is over, and each that had no group. These count games."""
        first = self.groups == 0
        first[np.unique(self.groups, return_index=True)[1]] = True
        closing: Array = first & self.whole
        return closing

    @property
    def results(self) -> Array:
        """[E] 1 for a win, 0.5 for a draw and 0 for a loss, by the sign of the last reward. A time limit is a draw.

        Group-mates that end together share the sum of theirs.
        """
        rows = self.rows
        last = rows.reward
        if rows.group_reward is not None:
            last = last + rows.group_reward
        place = np.unique(self.groups, return_inverse=True)[1]
        last = np.where(self.groups, np.bincount(place, last)[place], last)
        results: Array = 0.5 + 0.5 * np.sign(last) * rows.terminated
        return results


class Turn(NamedTuple):
    """B agents that wait for an action.

    Attributes:
        ages: [B] decisions already taken in each one's episode.
        slots: [B] indices into per-agent state. An episode keeps its slot from start to end.
    """

    rows: Rows
    ages: Array
    slots: Array


class Tracked(NamedTuple):
    """A tick of one behaviour, with each row placed in its episode.

    Attributes:
        ended: the episodes that ended after at least one decision, or None.
        deciding, ages, slots: as in `Turn`.
        lost: ids whose open episode vanished.
        lost_slots: the slots that those episodes held.
    """

    ended: Episodes | None
    deciding: Rows
    ages: Array
    slots: Array
    lost: Array
    lost_slots: Array

    @property
    def turn(self) -> Turn:
        return Turn(self.deciding, self.ages, self.slots)


def closed_steps(tick: Tracked, horizon: int) -> int:
    """The steps in the segments that this tick closes: each after `horizon` steps, or at the end of its episode."""
    full = tick.ages if horizon == 1 else tick.ages[tick.ages % horizon == 0]
    count = horizon * int(np.count_nonzero(full))
    if tick.ended:
        count += int(((tick.ended.lengths - 1) % horizon + 1).sum())
    return count


_RECORD = np.dtype(
    [("age", "i8"), ("return", "f8"), ("group_return", "f8"), ("serial", "i8"), ("slot", "i8"), ("group", "i8")]
)


class EpisodeTracker:
    """A record for every open episode, kept in order of agent id."""

    def __init__(self) -> None:
        self.ids = NO_IDS
        self.begun = 0
        self._records = np.zeros(0, _RECORD)

    @property
    def serials(self) -> Array:
        """The serial numbers of the open episodes."""
        return self._records["serial"]

    @property
    def ages(self) -> Array:
        return self._records["age"]

    @property
    def slots(self) -> Array:
        return self._records["slot"]

    def observe(self, steps: Steps) -> Tracked:
        lost_slots = NO_IDS
        if len(steps.lost):
            places = self._find(steps.lost)[0]
            lost_slots = self._records["slot"][places]
            self._remove(places)
        ended = self._end(steps.ended) if len(steps.ended) else None
        ages, slots = self._advance(steps.deciding)
        return Tracked(ended, steps.deciding, ages, slots, steps.lost, lost_slots)

    def turn_of(self, rows: Rows) -> Turn:
        """For the deciding rows that were observed last."""
        records = self._records[self._find(rows.ids)[0]]
        return Turn(rows, records["age"] - 1, records["slot"])

    def _end(self, rows: Rows) -> Episodes | None:
        places, known = self._find(rows.ids)
        if not len(places):
            return None
        if len(places) < len(rows):
            rows = rows.select(known)  # The others left before their first decision.
        records = self._records[places]
        self._remove(places)
        group_returns = records["group_return"] + (0.0 if rows.group_reward is None else rows.group_reward)
        returns = records["return"] + rows.reward
        groups = records["group"]
        whole = groups == 0
        if not whole.all():
            whole |= ~np.isin(groups, self._records["group"])
        return Episodes(rows, records["age"], returns, group_returns, records["serial"], records["slot"], groups, whole)

    def _advance(self, rows: Rows) -> tuple[Array, Array]:
        same = rows.ids.tobytes() == self.ids.tobytes()
        if same:
            records = self._records
        else:
            known = self._find(rows.ids)[1]
            self._admit(rows.ids[~known])
            places = np.searchsorted(self.ids, rows.ids)
            records = self._records[places]
        ages: Array = records["age"].copy()
        # The reward on an episode's first row follows no action.
        earned = ages > 0
        records["return"] += rows.reward * earned
        if rows.group_reward is not None:
            records["group_return"] += rows.group_reward * earned
        if rows.group is not None:
            records["group"] = rows.group
        records["age"] = ages + 1
        if not same:
            self._records[places] = records
        return ages, records["slot"]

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
        free = np.ones(len(records) + int(self._records["slot"].max(initial=0)), bool)
        free[self._records["slot"]] = False
        records["slot"][len(self.ids) :] = free.nonzero()[0][: len(ids)]
        everyone = np.concatenate([self.ids, ids])
        order = everyone.argsort()
        self.ids = everyone[order]
        self._records = records.take(order)

    def _remove(self, places: Array) -> None:
        keep = np.ones(len(self.ids), bool)
        keep[places] = False
        self.ids = self.ids[keep]
        self._records = self._records.compress(keep)

    def state(self) -> State:
        records = {name: self._records[name].copy() for name in _RECORD.names or ()}
        return {"ids": self.ids, "begun": self.begun, "records": records}

    def restore(self, state: State) -> None:
        self.ids = state["ids"]
        self.begun = state["begun"]
        self._records = np.zeros(len(self.ids), _RECORD)
        self._records["slot"] = np.arange(len(self.ids))
        for name, values in state["records"].items():
            self._records[name] = values
