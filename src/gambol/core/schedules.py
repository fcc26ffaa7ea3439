"""Values and events that follow the step count."""

import math
from typing import Literal


def scheduled(start: float, end: float | None, progress: float, shape: Literal["linear", "cosine"]) -> float:
    """The value at `progress` (0 to 1) on the way from `start` to `end`. With no `end` it is constant."""
    if end is None:
        return start
    share = min(max(progress, 0.0), 1.0)
    if shape == "cosine":
        share = (1 - math.cos(math.pi * share)) / 2
    return start + (end - start) * share


def steps_until_crossed(before: int, now: int, every: int) -> float:
    """How far `now` is from the first step at which `crossed` holds."""
    return (before // every + 1) * every - now if every > 0 else math.inf


def crossed(before: int, after: int, every: int) -> bool:
    """Whether a multiple of `every` lies in (before, after]. An interval of 0 never comes round."""
    return every > 0 and after // every > before // every
