"""The members of each group over time, from a log of R rows that are sorted by agent and then by time.

Agents may decide on different ticks, so each is represented by its latest decision.
"""

from typing import NamedTuple

import numpy as np

from gambol.core.types import Array

NOBODY = -1
_FOR_EVER = np.iinfo(np.int64).max


class GroupMembers(NamedTuple):
    """K moments, each of one group at one time. An agent with no group is a group by itself.

    Attributes:
        moments: [R] the moment of each row.
        members: [K, M] the rows that make up the group then, padded with NOBODY. Where an episode has ended, they are
            the members still playing or, if there are none, those that ended.
        playing: [K] bool, some member is still playing.
    """

    moments: Array
    members: Array
    playing: Array


class Timeline:
    """Time runs in half ticks: episodes end in the first half of a tick, and new ones begin in the second."""

    def __init__(self, ids: Array, groups: Array, ticks: Array, ages: Array, deciding: Array) -> None:
        """All are [R]. `deciding` is False where a row ends an episode."""
        follows = np.append(False, ids[1:] == ids[:-1]) & (ages > 0)
        groups = np.where(follows & ~deciding, np.roll(groups, 1), groups)  # A game may drop a leaver from its group.
        group_keys = np.where(groups != 0, 2 * groups, 2 * ids + 1)  # Odd for an agent with no group.
        self._groups = np.unique(group_keys, return_inverse=True)[1]
        self._ticks = ticks - ticks.min()
        self._earns = ages > 0
        self._from = 2 * self._ticks + (ages == 0)
        newest = np.append(ids[1:] != ids[:-1], True)
        replaced_at = np.where(newest, _FOR_EVER, np.roll(self._from, -1))
        self._until = np.where(deciding, replaced_at, self._from)
        self._at = np.where(deciding, 2 * self._ticks + 1, self._from)
        self._span = int(self._at.max()) + 1

    def company(self) -> GroupMembers:
        base = self._groups * self._span
        keys, moments = np.unique(base + self._at, return_inverse=True)
        # The moments that a row is part of are adjacent.
        first = np.searchsorted(keys, base + np.minimum(self._from, self._span))
        stop = np.searchsorted(keys, base + np.minimum(self._until, self._span))
        counts = stop - first
        rows = np.repeat(np.arange(len(base)), counts)
        joined = np.arange(len(rows)) - np.repeat(np.cumsum(counts) - stop, counts)
        playing = np.bincount(joined, minlength=len(keys)) > 0
        last = np.flatnonzero(~playing[moments])
        rows = np.append(rows, last)
        joined = np.append(joined, moments[last])
        order = np.argsort(joined, kind="stable")
        rows, joined = rows[order], joined[order]
        places = np.arange(len(rows)) - np.searchsorted(joined, joined)
        members = np.full((len(keys), places.max() + 1), NOBODY)
        members[joined, places] = rows
        return GroupMembers(moments, members, playing)

    def pooled(self, rewards: Array, source: Array) -> Array:
        """[T] what the whole group earned of the [R] rewards, between each source row and the row after it."""
        keys = self._groups * self._span + self._ticks
        order = np.argsort(keys, kind="stable")
        totals = np.append(0, np.cumsum((rewards * self._earns)[order], dtype=np.float64))
        sorted_keys = keys[order]
        base = self._groups[source] * self._span
        before = totals[np.searchsorted(sorted_keys, base + self._ticks[source], "right")]
        after = totals[np.searchsorted(sorted_keys, base + self._ticks[source + 1], "right")]
        pooled: Array = (after - before).astype(np.float32)
        return pooled

    def needed_for(self, pending: Array) -> Array:
        """[R] bool, the rows that will be needed again, when the [R] bool `pending` rows are learned from."""
        earliest = np.full(self._groups.max() + 1, _FOR_EVER)
        np.minimum.at(earliest, self._groups[pending], self._at[pending])
        needed: Array = self._until > earliest[self._groups]
        return needed
