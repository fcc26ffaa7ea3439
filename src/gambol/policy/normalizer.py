"""Running statistics for observations and rewards."""

from typing import Any

import numpy as np

from gambol.core.types import Array, State, on_host

_TALL, _FOLD = 1024, 64  # Rows.


class Moments:
    """The exact mean and standard deviation of all values so far, merged batch by batch (Chan et al. 1979).

    With `prior` it starts as ML-Agents' does: with one observation of 0, and a sum of squared deviations of 1.

    Deviations are summed about the mean, in float64, so features far from zero lose nothing.

    Attributes:
        mean, squares: [F] float64, the second being the sum of squared deviations.
        shift: [F] float32 mean.
        spread: [F] float32 standard deviation, at least `floor`; 1 before any data.

    Those arrays only ever change in place, since kernels keep their addresses.
    """

    def __init__(self, size: int, floor: float = 1e-6, *, prior: bool = False) -> None:
        self.count = int(prior)
        self.least_variance = float(floor**2)
        self.mean: Array = np.zeros(size)
        self.squares: Array = np.full(size, float(prior))
        self.shift: Array = np.zeros(size, np.float32)
        self.spread: Array = np.ones(size, np.float32)
        self._refresh()

    def update(self, values: Array) -> None:
        """Add a [B, F] batch."""
        if not len(values):
            return
        if not isinstance(values, np.ndarray):
            self._merge_tensor(values)
            return
        # Deviations from the old mean, times those from the new, sum to the added squares.
        origin = self.mean if self.count else values[0].astype(np.float64)
        before = values.astype(np.float64) - origin
        self.count += len(values)
        move = np.add.reduce(before) / self.count
        self.mean[:] = origin + move
        self.squares += np.add.reduce(before * (before - move))
        self._refresh()

    def _merge_tensor(self, values: Any) -> None:
        """Only the batch's own moments leave its device."""
        mean = values.mean(0)
        both = values.new_empty(2, len(mean))
        both[0], both[1] = mean, (values - mean).square_().sum(0)
        mean, squares = on_host(both).astype(np.float64)
        earlier, gap = self.count, mean - self.mean
        self.count += len(values)
        self.mean += gap * (len(values) / self.count)
        self.squares += squares + np.square(gap) * (earlier * len(values) / self.count)
        self._refresh()

    def _refresh(self) -> None:
        self.shift[:] = self.mean
        variance = self.squares / self.count if self.count else 1.0
        self.spread[:] = np.sqrt(np.maximum(variance, self.least_variance))

    def state(self) -> State:
        return {"count": self.count, "mean": self.mean.copy(), "squares": self.squares.copy()}

    def restore(self, state: State) -> None:
        self.count = state["count"]
        self.mean[:] = state["mean"]
        self.squares[:] = state["squares"]
        self._refresh()


def _standardize_many(values: Array, moments: Moments, limit: float) -> Array:
    """NumPy pays for each row that it broadcasts over, so many short rows are taken as a few long ones."""
    folded = len(values) - len(values) % _FOLD
    scaled = np.empty(values.shape, np.result_type(values, np.float32))
    for rows, fold in ((slice(folded), _FOLD), (slice(folded, None), 1)):
        shape = (len(values[rows]) // fold, fold * values.shape[1])
        part = np.subtract(values[rows].reshape(shape), np.tile(moments.shift, fold), out=scaled[rows].reshape(shape))
        part /= np.tile(moments.spread, fold)
    np.clip(scaled, -limit, limit, out=scaled)
    return scaled


def standardize(values: Array, moments: Moments, limit: float) -> Array:
    """[B, F] float32 values as standard deviations from the mean, at most `limit` of them."""
    if len(values) >= _TALL:
        return _standardize_many(values, moments, limit)
    scaled: Array = (values - moments.shift) / moments.spread
    np.minimum(scaled, limit, out=scaled)
    np.maximum(scaled, -limit, out=scaled)
    return scaled
