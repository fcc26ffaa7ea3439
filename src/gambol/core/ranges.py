"""Sets of indices, written as people write them: `0-2, 7`."""

from collections.abc import Iterable
from itertools import groupby


def as_ranges(indices: Iterable[int]) -> list[str]:
    """Each run of consecutive numbers as `first-last`, and a lone one as itself."""
    ranges = []
    for _, pairs in groupby(enumerate(sorted(indices)), lambda pair: pair[1] - pair[0]):
        first, *rest = (index for _, index in pairs)
        ranges.append(f"{first}-{rest[-1]}" if rest else str(first))
    return ranges


def name_indices(noun: str, indices: Iterable[int], most: int = 12) -> str:
    """Such as `slot 3` or `slots 0-2, 7`."""
    ranges = as_ranges(indices)
    listed = ", ".join(ranges[:most]) + " and more" * (len(ranges) > most)
    plural = f"{noun}es" if noun.endswith("ch") else f"{noun}s"
    return f"{noun if listed.isdecimal() else plural} {listed}"
