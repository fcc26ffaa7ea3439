"""State that each open episode has for itself."""

from typing import Any

import numpy as np

from gambol.core.types import Array

_FIRST_SLOTS = np.arange(4096, dtype=np.int64).tobytes()


def are_first_slots(slots: Array) -> bool:
    """A quick test for 0, 1, 2 and so on, which is the usual case. It says False for very many."""
    return _FIRST_SLOTS.startswith(slots.tobytes())


class PerAgent:
    """An array indexed by slots, which grows as agents join. A new slot starts as `blank`.

    Attributes:
        values: [slots, *blank.shape], which is all of its state.
    """

    def __init__(self, blank: Any) -> None:
        self._blank = np.asarray(blank)
        self.values: Array = np.zeros((0, *self._blank.shape), self._blank.dtype)

    def __getitem__(self, slots: Array) -> Array:
        try:
            return self.values.take(slots, 0)
        except IndexError:
            self._grow(slots)
            return self.values.take(slots, 0)

    def __setitem__(self, slots: Array, values: Any) -> None:
        if len(slots) == len(self.values) and are_first_slots(slots):
            self.values[...] = values
            return
        try:
            self.values[slots] = values
        except IndexError:
            self._grow(slots)
            self.values[slots] = values

    def _grow(self, slots: Array) -> None:
        more = np.full((int(slots.max(initial=0)) + 1 - len(self.values), *self._blank.shape), self._blank)
        self.values = np.concatenate([self.values, more])
