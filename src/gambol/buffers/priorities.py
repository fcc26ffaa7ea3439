"""Prioritised replay (Schaul et al. 2016), in its proportional form."""

import math

import numpy as np

from gambol.buffers.replay import Replay
from gambol.core.types import Array, State

_FAN_OUT = 16  # A wide tree has few levels, and NumPy's cost is by the call.
_FLOOR = 1e-6  # Added to each error, so that every transition can still be drawn.


class SumTree:
    """Non-negative leaves, under nodes that each hold the sum of their children.

    A node is always summed afresh, so the leaves are the whole state and no rounding builds up.
    """

    def __init__(self, size: int) -> None:
        self._levels: list[Array] = []
        while not self._levels or size > 1:
            size = math.ceil(size / _FAN_OUT)
            self._levels.append(np.zeros((size, _FAN_OUT)))
        self.leaves = self._levels[0].reshape(-1)

    @property
    def total(self) -> float:
        return float(self._levels[-1].sum())

    def set(self, places: Array, values: Array | float) -> None:
        for level in self._levels:
            level.reshape(-1)[places] = values
            places = places // _FAN_OUT
            if len(places) > len(level):
                places = np.arange(len(level))
            values = level[places].sum(1)

    def find(self, targets: Array) -> Array:
        """For each of [B] numbers below the total, the leaf in whose share of the running sum it falls."""
        places, rows = np.zeros(len(targets), np.int64), np.arange(len(targets))
        for level in reversed(self._levels):
            children = level[places]
            sums = children.cumsum(1)
            targets = np.minimum(targets, np.nextafter(sums[:, -1], 0))  # Rounding must not lead to an empty leaf.
            child = (sums > targets[:, None]).argmax(1)
            targets = np.maximum(targets - (sums[rows, child] - children[rows, child]), 0)
            places = places * _FAN_OUT + child
        return places


class Priorities:
    """Each transition is drawn in proportion to its last error to the power `alpha`. A new one has the highest yet."""

    def __init__(self, replay: Replay, alpha: float) -> None:
        self._replay, self._alpha = replay, alpha
        self._tree = SumTree(replay.capacity)
        self._held = range(0)  # The serial numbers that the tree knows of.
        self._highest = 1.0

    def _places(self, serials: Array) -> Array:
        places: Array = serials % self._replay.capacity
        return places

    def _catch_up(self) -> None:
        held, oldest, total = self._held, self._replay.oldest, self._replay.total
        if held.start < min(oldest, held.stop):
            self._tree.set(self._places(np.arange(held.start, min(oldest, held.stop))), 0.0)
        if held.stop < total:
            new = np.arange(max(held.stop, oldest), total)
            self._tree.set(self._places(new), self._highest * self._replay.ends_transition(new))
        self._held = range(oldest, total)

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        """[count] serial numbers, one from each equal share of the total. Empty if there is no transition."""
        self._catch_up()
        oldest = self._held.start
        while total := self._tree.total:
            places = self._tree.find((np.arange(count) + rng.random(count)) * (total / count))
            serials: Array = oldest + self._places(places - oldest)
            orphans = ~self._replay.ends_transition(serials)  # The replay has dropped the rows that began them.
            if not orphans.any():
                return serials
            self._tree.set(places[orphans], 0.0)
        return np.zeros(0, np.int64)

    def weights(self, serials: Array, beta: float) -> Array:
        """[B] float32 importance weights, of which the largest is 1. A `beta` of 1 undoes the draw's bias wholly."""
        priorities = self._tree.leaves[self._places(serials)]
        weights: Array = (priorities.min() / priorities) ** beta
        return weights.astype(np.float32)

    def update(self, serials: Array, errors: Array) -> None:
        """From their [B] errors, whose signs do not matter."""
        priorities = (np.abs(errors).astype(np.float64) + _FLOOR) ** self._alpha
        priorities = np.minimum(priorities, np.finfo(np.float32).max).astype(np.float32)  # As checkpoints hold them.
        self._highest = max(self._highest, float(priorities.max()))
        self._tree.set(self._places(serials), priorities)

    def state(self) -> State:
        held = self._held
        priorities = self._tree.leaves[self._places(np.arange(held.start, held.stop))]
        return {"first": held.start, "priorities": priorities.astype(np.float32), "highest": self._highest}

    def restore(self, state: State | None) -> None:
        """After the replay, whose size may have changed. Without a state, every transition starts as a new one."""
        self._tree, self._held = SumTree(self._replay.capacity), range(0)
        if state:
            first, priorities = state["first"], state["priorities"]
            stop = first + len(priorities)
            self._held, self._highest = range(max(first, stop - self._replay.capacity), stop), state["highest"]
            serials = np.arange(self._held.start, stop)
            self._tree.set(self._places(serials), priorities[serials - first])
