"""Giving each copy or agent an equal share of a score's episodes. Taking them as they come would favour short ones."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

Result = TypeVar("Result")

_PATIENCE = 10  # Ticks that an idle lane is waited for, on top of twice the longest episode.


@dataclass
class _Lane(Generic[Result]):
    """A series of episodes. `key` is the latest one's, and `since` the tick at which that began or ended."""

    key: Hashable
    since: int
    playing: bool = True
    results: list[Result] = field(default_factory=list)


class EqualShares(Generic[Result]):
    """Assigns episodes to lanes, one for each episode that is open at once, and counts equally many from each lane.

    An episode has a key, such as its agent's id. An agent keeps its lane from episode to episode, and a new agent
    takes an idle one. If a lane stays idle for long, the rest of its share goes to the others.
    """

    def __init__(self, wanted: int) -> None:
        self._wanted = wanted
        self._lanes: list[_Lane[Result]] = []
        self._places: dict[Hashable, int] = {}  # By the key of each lane's latest episode.
        self._idle: dict[int, None] = {}  # In the order in which they ended.
        self._now = self._longest = 0

    def tick(self) -> None:
        self._now += 1

    def begin(self, keys: list[Hashable]) -> None:
        for key in sorted(keys, key=lambda key: key not in self._places):  # Known keys keep their lanes.
            place = self._places.get(key)
            if place is None and self._idle:
                # Most likely it takes the place of one that has just left.
                place = max(self._idle, key=lambda each: self._lanes[each].since)
                del self._places[self._lanes[place].key]
            elif place is None:
                place = len(self._lanes)
                self._lanes.append(_Lane(key, self._now))
            lane = self._lanes[place]
            lane.key = key
            lane.since = self._now
            lane.playing = True
            self._places[key] = place
            self._idle.pop(place, None)

    def end(self, key: Hashable, result: Result | None) -> None:
        """An episode with no `result` does not count."""
        place = self._places[key]
        lane = self._lanes[place]
        self._longest = max(self._longest, self._now - lane.since)
        lane.since = self._now
        lane.playing = False
        self._idle[place] = None
        if result is not None and len(lane.results) < self._wanted:
            lane.results.append(result)

    def _shares(self) -> list[int]:
        """How many episodes of each lane count."""
        longest = max([self._longest, *(self._now - lane.since for lane in self._lanes if lane.playing)])
        gone = {place for place in self._idle if self._now - self._lanes[place].since > 2 * longest + _PATIENCE}
        shares = _spread(self._wanted, len(self._lanes))
        staying = [place for place in range(len(self._lanes)) if place not in gone]
        if gone and staying:
            for place in gone:
                shares[place] = min(shares[place], len(self._lanes[place].results))
            rest = self._wanted - sum(shares[place] for place in gone)
            for place, share in zip(staying, _spread(rest, len(staying)), strict=True):
                shares[place] = share
        return shares

    def needed(self) -> set[Hashable]:
        """The keys of the open episodes that will count."""
        pairs = zip(self._lanes, self._shares(), strict=True)
        return {lane.key for lane, share in pairs if lane.playing and len(lane.results) < share}

    @property
    def done(self) -> bool:
        pairs = zip(self._lanes, self._shares(), strict=True)
        return bool(self._lanes) and all(len(lane.results) >= share for lane, share in pairs)

    def results(self, *, fill: bool = False) -> list[Result]:
        """Those that count so far: each lane's first, then each one's second, and so on.

        With `fill`, lanes that have more than their share stand in for those that have less.
        """
        shares = [self._wanted] * len(self._lanes) if fill else self._shares()
        counted = [lane.results[:share] for lane, share in zip(self._lanes, shares, strict=True)]
        ranked = sorted((turn, place) for place, results in enumerate(counted) for turn in range(len(results)))
        return [counted[place][turn] for turn, place in ranked[: self._wanted]]


def _spread(total: int, parts: int) -> list[int]:
    """`total` as `parts` whole numbers that differ by at most one, the larger first."""
    if not parts:
        return []
    share, remainder = divmod(total, parts)
    return [share + 1] * remainder + [share] * (parts - remainder)
