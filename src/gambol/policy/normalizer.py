"""Running statistics for observations and rewards."""

import numpy as np

from gambol.core.types import Array, State


def _column_sums(values: Array) -> Array:
    sums: Array = values[0] if len(values) == 1 else np.add.reduce(values)
    return sums


class Moments:
    """The exact mean and standard deviation of all values so far, merged batch by batch (Chan et al. 1979).

    With `prior` it starts as ML-Agents' does: with one observation of 0, and a sum of squared deviations of 1.

    Deviations are summed about the mean, in float64, so features far from zero lose nothing.

    Attributes:
        shift: [F] float32 mean.
        spread: [F] float32 standard deviation, at least `floor`; 1 before any data.
    """

    def __init__(self, size: int, floor: float = 1e-6, *, prior: bool = False) -> None:
        self.count = int(prior)
        self._least_variance = np.array(floor**2)
        self._mean: Array = np.zeros(size)
        self._squares: Array = np.full(size, float(prior))
        self._refresh()

    def update(self, values: Array) -> None:
        """Add a [B, F] batch."""
        if not len(values):
            return
        # Deviations from the old mean, times those from the new, sum to the added squares.
        origin = self._mean if self.count else values[0].astype(np.float64)
        before = values.astype(np.float64) - origin
        self.count += len(values)
        count = np.array(float(self.count))  # NumPy divides by an array sooner than by a Python number.
        move = _column_sums(before) / count
        self._mean = origin + move
        self._squares = self._squares + _column_sums(before * (before - move))
        self.shift = self._mean.astype(np.float32)
        self.spread = np.sqrt(np.maximum(self._squares / count, self._least_variance)).astype(np.float32)

    def _refresh(self) -> None:
        self.shift = self._mean.astype(np.float32)
        variance = self._squares / self.count if self.count else np.ones_like(self._squares)
        self.spread = np.sqrt(np.maximum(variance, self._least_variance)).astype(np.float32)

    def state(self) -> State:
        return {"count": self.count, "mean": self._mean, "squares": self._squares}

    def restore(self, state: State) -> None:
        self.count = state["count"]
        self._mean = state["mean"]
        self._squares = state["squares"]
        self._refresh()


def standardize(values: Array, moments: Moments, limit: float) -> Array:
    """[B, F] float32 values as standard deviations from the mean, at most `limit` of them."""
    scaled: Array = (values - moments.shift) / moments.spread
    np.minimum(scaled, limit, out=scaled)
    np.maximum(scaled, -limit, out=scaled)
    return scaled
