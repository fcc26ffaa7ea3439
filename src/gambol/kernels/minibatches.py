"""Filling a minibatch's columns from rows of a rollout or a replay."""

from collections.abc import Mapping, Sequence

import numpy as np

from gambol.core.types import Array
from gambol.kernels.arguments import Variable
from gambol.kernels.compiling import kernel
from gambol.kernels.graph import Graph, Value
from gambol.kernels.maths import ZERO, clamp
from gambol.kernels.scratch import aligned_zeros


@kernel
def _deal(order: Array, ends: Array, dealt: Array, size: Array, rows: Array) -> None:
    start = ends[dealt[0] - 1] if dealt[0] else 0
    size[0] = ends[dealt[0]] - start
    dealt[0] += 1
    for column in range(size[0]):
        rows[column] = order[start + column]


@kernel
def gather(table: Array, rows: Array, out: Array, size: int) -> None:
    """`out = table[rows].T`."""
    for column in range(size):
        row = table[rows[column]]
        for feature in range(len(out)):
            out[feature, column] = row[feature]


@kernel
def _one_hot(numbers: Array, value: np.float32, out: Array) -> None:
    for choice in range(len(out)):
        for column in range(len(numbers)):
            out[choice, column] = value if numbers[column] == np.float32(choice) else ZERO


@kernel
def standardize(x: Array, shift: Array, spread: Array, limit: np.float32) -> None:
    """In place."""
    for row in range(len(x)):
        mean, deviation = shift[row], spread[row]
        for column in range(x.shape[1]):
            x[row, column] = clamp((x[row, column] - mean) / deviation, -limit, limit)


@kernel
def draw_serials(rng: np.random.Generator, previous: Array, ages: Array, bounds: Array, out: Array) -> bool:
    """As `Replay.draw`, where `bounds` are the oldest serial, the total and the count. True if too few were usable."""
    oldest, held, count = bounds[0], bounds[1] - bounds[0], bounds[2]
    for tries in (count + count // 4 + 8, 8 * count + 64):
        found = 0
        for _ in range(tries):
            serial = int(rng.random() * held) + oldest
            earlier = previous[serial % len(previous)]
            if found < count and earlier >= oldest and ages[earlier % len(ages)] >= 0:
                out[found] = serial
                found += 1
        if found == count:
            return False
    return True


@kernel
def locate(serials: Array, previous: Array, before: Array, after: Array) -> None:
    """The places in a replay of the rows that end these transitions, and of the rows that begin them."""
    for column in range(len(serials)):
        after[column] = serials[column] % len(previous)
        before[column] = previous[after[column]] % len(previous)


@kernel
def one_step_returns(
    rewards: Array,
    endings: Array,
    rows: Array,
    terminal: int,
    strength: np.float32,
    gamma: np.float32,
    returns: Array,
    discounts: Array,
    largest: Array,
) -> None:
    """An ending of `terminal` has no future. It also keeps the `largest` reward."""
    for column in range(len(rows)):
        returns[column] = strength * rewards[rows[column]]
        discounts[column] = ZERO if endings[rows[column]] == terminal else gamma
        largest[0] = max(largest[0], abs(returns[column]))


@kernel
def count_update(updates: Array) -> None:
    updates[0] += 1


@kernel
def _is_due(updates: int, period: int, after: int, due: Array) -> None:
    due[0] = updates % period == 0 and updates > after


def every(graph: Graph, updates: Variable, period: int, after: int | Variable = 0) -> Variable:
    """A flag for `when`, which is set at each multiple of `period` past `after`."""
    due = Variable(False)
    graph.call(_is_due, updates, period, after, due.cell)
    return due


class Dealer:
    """Each repeat of a program takes the next minibatch of rows.

    Attributes:
        rows: [most] the latest minibatch's, of which the first `size` count.
        dealt: how many minibatches the run has taken.
    """

    def __init__(self, graph: Graph, most: int) -> None:
        self._graph = graph
        self.rows = np.zeros(most, np.int64)
        self.size, self.dealt = Variable(most), Variable(0)
        self._order, self._ends = Variable(self.rows), Variable(self.rows)
        self._tables: dict[str, tuple[Variable, int]] = {}
        graph.call(_deal, self._order, self._ends, self.dealt.cell, self.size.cell, self.rows)

    def column(self, name: str, features: int, size: int | None = None) -> Value:
        """From the table of this name. A `size` says that every minibatch is as large."""
        value = self._graph.zeros(features, size or self.size, len(self.rows))
        if features:
            table = Variable(aligned_zeros(1, features))
            self._tables[name] = table, features
            self._graph.call(gather, table, self.rows, value.data, self.size)
        return value

    def load(self, order: Array, ends: Array, tables: Mapping[str, Array]) -> None:
        """Minibatch i will be `order[ends[i - 1] : ends[i]]`. Each table has a row for every transition."""
        self._order.set(order)
        self._ends.set(ends)
        self.dealt.set(0)
        for name, (table, features) in self._tables.items():
            table.set(np.ascontiguousarray(tables[name], np.float32).reshape(len(tables[name]), features))

    def unload(self) -> None:
        """Let go of the tables."""
        for table, features in self._tables.values():
            table.set(np.zeros((0, features), np.float32))


def one_hots(graph: Graph, chosen: Value, branches: Sequence[slice], value: float) -> Value:
    """From the number of each branch's choice, to this value for that choice and 0 for the others."""
    out = graph.result(branches[-1].stop if branches else 0, chosen)
    for numbers, choices in zip(chosen.data, branches, strict=True):
        graph.call(_one_hot, numbers, np.float32(value), out.data[choices])
    return out
