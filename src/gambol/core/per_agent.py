"""State that each open episode has for itself."""

from typing import Any

import numpy as np

from gambol.core.types import Array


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
        try:
            self.values[slots] = values
        except IndexError:
            self._grow(slots)
            self.values[slots] = values

    def _grow(self, slots: Array) -> None:
        more = np.full((int(slots.max(initial=0)) + 1 - len(self.values), *self._blank.shape), self._blank)
        self.values = np.concatenate([self.values, more])
