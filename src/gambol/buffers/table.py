"""Named columns that grow together."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gambol.core.types import Array, State, on_host


class Selection:
    """Some rows of a column, which are copied only as they are asked for. It can be indexed as an array can."""

    def __init__(self, column: Array, rows: Array) -> None:
        self._column = column
        self._rows = rows
        self.dtype = column.dtype
        self.nbytes = len(rows) * column[:1].nbytes

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Array | slice) -> Array:
        rows = self._rows[index]
        selected: Array = self._column.take(rows, 0) if isinstance(self._column, np.ndarray) else self._column[rows]
        return selected


class Table:
    """Rows are appended into spare capacity, so a tick costs a few slice copies and no allocation."""

    def __init__(self, blank_row: Mapping[str, Array], expected: int = 0) -> None:
        """`blank_row` gives each column's shape and type, and its value where `append` names none.

        Growing holds two copies of every row, so the capacity jumps to `expected` once it passes an eighth of that.
        """
        self._blank = dict(blank_row)
        self._expected = expected
        self._columns = {name: np.zeros((0, *blank.shape), blank.dtype) for name, blank in blank_row.items()}
        self._size = self._capacity = 0

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, name: str) -> Array:
        """A view of one column."""
        return self._columns[name][: self._size]

    def append(self, count: int, values: Mapping[str, Array]) -> None:
        if self._size + count > self._capacity:
            capacity = max(self._size + count, self._capacity * 3 // 2, 256)
            if 8 * capacity > self._expected:
                capacity = max(capacity, self._expected)
            self._grow(capacity)
        self._size += count
        self.fill_last(count, values)

    def fill_last(self, count: int, values: Mapping[str, Array]) -> None:
        rows = slice(self._size - count, self._size)
        for name, value in values.items():
            if value.size:
                self._columns[name][rows] = self._fitted(name, value)

    def keep(self, index: Array) -> None:
        """Keep only these rows, in this order."""
        for name, column in self._columns.items():
            column[: len(index)] = Selection(column, index)[:]
            column[len(index) : self._size] = self._fitted(name, self._blank[name])
        self._size = len(index)

    def _grow(self, capacity: int) -> None:
        for name in self._blank:
            larger = self._zeros(name, capacity)
            larger[: self._size] = self._fitted(name, self[name])
            self._columns[name] = larger
        self._capacity = capacity

    def _zeros(self, name: str, rows: int) -> Any:
        """A column of blank rows."""
        blank = self._blank[name]
        column = np.zeros((rows, *blank.shape), blank.dtype)  # Which takes no memory until it is written.
        if blank.any():
            column[:] = blank
        return column

    def _fitted(self, name: str, values: Any) -> Any:
        """In the form that this column can be given."""
        return values

    def state(self) -> State:
        return {name: on_host(self[name]) for name in self._columns}

    def restore(self, state: State) -> None:
        self.keep(np.zeros(0, np.int64))
        self.append(len(next(iter(state.values()))), state)
