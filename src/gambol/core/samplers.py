"""The value of an environment parameter: a constant, or a distribution to draw it from."""

from typing import Literal, NamedTuple

import numpy as np

from gambol.core.types import Array, State


class Sampler(NamedTuple):
    """`numbers` are (value), (low, high), (mean, deviation), or (low, high, low, high, ...), by `kind`."""

    kind: Literal["constant", "uniform", "gaussian", "intervals"]
    numbers: tuple[float, ...]
    seed: int = 0

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        """[count] values. An interval is chosen in proportion to its width."""
        if self.kind == "constant":
            return np.full(count, self.numbers[0], np.float64)
        if self.kind == "gaussian":
            return rng.normal(self.numbers[0], self.numbers[1], count)
        lows, highs = np.array(self.numbers, np.float64).reshape(-1, 2).T
        ends = np.cumsum(highs - lows)
        along = rng.uniform(0, ends[-1], count)
        interval = np.minimum(np.searchsorted(ends, along), len(ends) - 1)
        values: Array = highs[interval] - (ends[interval] - along)
        return values


def samplers_from(saved: State) -> dict[str, Sampler]:
    return {name: Sampler(kind, tuple(numbers), seed) for name, (kind, numbers, seed) in saved.items()}
