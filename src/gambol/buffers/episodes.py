"""Tracking the length and return of each agent's episode."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gambol.core.checks import all_true
from gambol.core.per_agent import are_first_slots
from gambol.core.steps import NO_IDS, Rows, Steps
from gambol.core.types import Array, State

# What became of the episode at a row of a buffer. Checkpoints hold these numbers.
GOING, TERMINATED, TRUNCATED = 0, 1, 2
_ENDINGS = np.array([TRUNCATED, TERMINATED], np.int8)  # Indexed by `terminated`.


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
    def endings(self) -> Array:
        """[E] int8, `TERMINATED` or `TRUNCATED`."""
        return _ENDINGS.take(self.rows.terminated)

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
        lengths = tick.ended.lengths
        count += len(lengths) if horizon == 1 else int(((lengths - 1) % horizon + 1).sum())
    return count


@dataclass(slots=True)
class _Records:
    """Columns with a row for each open episode. `slot` is handed out, so it is never changed in place."""

    age: Array
    returns: Array
    group_returns: Array
    serial: Array
    slot: Array
    group: Array

    @staticmethod
    def blank(count: int) -> "_Records":
        kinds = (np.int64, np.float64, np.float64, np.int64, np.int64, np.int64)
        return _Records(*[np.zeros(count, kind) for kind in kinds])

    @property
    def columns(self) -> tuple[Array, ...]:
        return self.age, self.returns, self.group_returns, self.serial, self.slot, self.group

    def select(self, index: Array) -> "_Records":
        return _Records(*[column[index] for column in self.columns])


_STORED_AS = ("age", "return", "group_return", "serial", "slot", "group")
_ONE = np.ones((), np.int64)  # NumPy adds this in half the time that it takes for Python's.


class EpisodeTracker:
    """A record for every open episode, kept in order of agent id."""

    def __init__(self) -> None:
        self.begun = 0
        self._keep(NO_IDS, _Records.blank(0))

    def _keep(self, ids: Array, records: _Records) -> None:
        self.ids = ids
        self._id_bytes = ids.tobytes()
        self._records = records

    @property
    def serials(self) -> Array:
        """The serial numbers of the open episodes."""
        return self._records.serial

    @property
    def ages(self) -> Array:
        return self._records.age

    @property
    def slots(self) -> Array:
        return self._records.slot

    def observe(self, steps: Steps) -> Tracked:
        last_rows, deciding, lost = steps
        ended, lost_slots = None, NO_IDS
        if len(lost):
            places = self._find(lost)[0]
            lost_slots = self._records.slot[places]
            self._remove(places)
        if len(last_rows.ids):
            places, known = self._find(last_rows.ids)
            if len(places) < len(known):
                last_rows = last_rows.select(known)  # The others left before their first decision.
            if len(places):
                ended = self._end(last_rows, places)
                if self._keep_their_places(deciding):
                    return Tracked(ended, deciding, self._restart(deciding, places), self.slots, lost, lost_slots)
                self._remove(places)
        if deciding.ids.tobytes() == self._id_bytes:
            return Tracked(ended, deciding, self._advance_all(deciding), self._records.slot, lost, lost_slots)
        return Tracked(ended, deciding, *self._advance_some(deciding), lost, lost_slots)

    def turn_of(self, rows: Rows) -> Turn:
        """For the deciding rows that were observed last."""
        places = self._find(rows.ids)[0]
        return Turn(rows, self._records.age[places] - 1, self._records.slot[places])

    def _end(self, rows: Rows, places: Array) -> Episodes:
        ages, returns, group_returns, serials, slots, groups = [column[places] for column in self._records.columns]
        returns = returns + rows.reward
        if rows.group_reward is not None:
            group_returns = group_returns + rows.group_reward
        whole = np.logical_not(groups)
        if not all_true(whole):
            whole |= ~np.isin(groups, np.delete(self._records.group, places))
        return Episodes(rows, ages, returns, group_returns, serials, slots, groups, whole)

    def _keep_their_places(self, deciding: Rows) -> bool:
        """Whether removing the episodes that ended, and admitting these rows, would move no id and no slot."""
        return deciding.ids.tobytes() == self._id_bytes and are_first_slots(self._records.slot)

    def _restart(self, rows: Rows, places: Array) -> Array:
        """Everyone decides, and those at `places` do so in a new episode. Returns the ages."""
        records = self._records
        places.sort()
        records.age[places] = records.group[places] = 0
        records.serial[places] = np.arange(self.begun, self.begun + len(places))
        self.begun += len(places)
        ages = self._advance_all(rows)
        # The reward on an episode's first row follows no action.
        records.returns[places] = records.group_returns[places] = 0.0
        return ages

    def _advance_all(self, rows: Rows) -> Array:
        """The rows are those of the open episodes, in order. Returns the ages."""
        records = self._records
        ages = records.age
        # On small arrays, NumPy is slower in place, and slower again with mixed types.
        records.age = ages + _ONE
        records.returns = records.returns + rows.reward.astype(np.float64)
        if rows.group_reward is not None:
            records.group_returns = records.group_returns + rows.group_reward
        if rows.group is not None:
            records.group[:] = rows.group
        return ages

    def _advance_some(self, rows: Rows) -> tuple[Array, Array]:
        """Any agents in any order, new ones included. Returns the ages and the slots."""
        if not len(rows.ids):
            return NO_IDS, NO_IDS
        places, known = self._find(rows.ids)
        earned = rows.reward
        if len(places) < len(known):
            self._admit(rows.ids[~known])
            places = self.ids.searchsorted(rows.ids)
            earned = earned * known  # The reward on an episode's first row follows no action.
        records = self._records
        ages = records.age[places]
        records.age[places] = ages + _ONE
        records.returns[places] += earned
        if rows.group_reward is not None:
            records.group_returns[places] += rows.group_reward * known
        if rows.group is not None:
            records.group[places] = rows.group
        return ages, records.slot[places]

    def _find(self, ids: Array) -> tuple[Array, Array]:
        """The places of those ids that are open, and [B] bool saying which they are."""
        if not len(self.ids):
            return NO_IDS, np.zeros(len(ids), bool)
        places = self.ids.searchsorted(ids)
        known = self.ids.take(places, mode="clip") == ids
        return places[known], known

    def _admit(self, ids: Array) -> None:
        held = self._records.slot
        free = np.ones(len(held) + len(ids) + int(held.max(initial=0)), bool)
        free[held] = False
        new = _Records.blank(len(ids))
        new.slot[:] = free.nonzero()[0][: len(ids)]
        new.serial[:] = np.arange(self.begun, self.begun + len(ids))
        self.begun += len(ids)
        everyone = np.concatenate([self.ids, ids])
        order = everyone.argsort()
        records = _Records(*map(np.concatenate, zip(self._records.columns, new.columns, strict=True)))
        self._keep(everyone[order], records.select(order))

    def _remove(self, places: Array) -> None:
        stays = np.ones(len(self.ids), bool)
        stays[places] = False
        self._keep(self.ids[stays], self._records.select(stays))

    def state(self) -> State:
        records = {name: column.copy() for name, column in zip(_STORED_AS, self._records.columns, strict=True)}
        return {"ids": self.ids, "begun": self.begun, "records": records}

    def restore(self, state: State) -> None:
        self.begun = state["begun"]
        records = _Records.blank(len(state["ids"]))
        records.slot[:] = np.arange(len(records.slot))
        for name, values in state["records"].items():
            records.columns[_STORED_AS.index(name)][:] = values
        self._keep(state["ids"], records)
