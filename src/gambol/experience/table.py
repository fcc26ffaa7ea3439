"""Named columns that grow together."""

from collections.abc import Mapping

import numpy as np

from gambol.core.types import Array, State


class Table:
    """Rows are appended into spare capacity, so a tick costs a few slice copies and no allocation."""

    def __init__(self, blank_row: Mapping[str, Array]) -> None:
        """`blank_row` gives each column's shape and type, and its value where `append` names none."""
        self._blank = dict(blank_row)
        self._columns = {name: np.zeros((0, *blank.shape), blank.dtype) for name, blank in blank_row.items()}
        self._size = self._capacity = 0

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, name: str) -> Array:
        """A view of one column."""
        return self._columns[name][: self._size]

    def append(self, count: int, values: Mapping[str, Array]) -> None:
        if self._size + count > self._capacity:
            self._grow(max(self._size + count, self._capacity * 3 // 2, 256))
        self._size += count
        self.fill_last(count, values)

    def fill_last(self, count: int, values: Mapping[str, Array]) -> None:
        rows = slice(self._size - count, self._size)
        for name, value in values.items():
            self._columns[name][rows] = value

    def take(self, index: Array) -> dict[str, Array]:
        return {name: column[index] for name, column in self._columns.items()}

    def keep(self, index: Array) -> None:
        """Keep only these rows, in this order."""
        for name, column in self._columns.items():
            column[: len(index)] = column[index]
            column[len(index) : self._size] = self._blank[name]
        self._size = len(index)

    def _grow(self, capacity: int) -> None:
        for name, blank in self._blank.items():
            larger = np.full((capacity, *blank.shape), blank)
            larger[: self._size] = self[name]
            self._columns[name] = larger
        self._capacity = capacity

    def state(self) -> State:
        return {name: self[name] for name in self._columns}

    def restore(self, state: State) -> None:
        self.keep(np.zeros(0, np.int64))
        self.append(len(next(iter(state.values()))), state)
