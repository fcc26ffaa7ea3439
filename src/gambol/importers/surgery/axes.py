"""Where each row or column of a new array comes from in an old one."""

from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from gambol.core.types import Array

NEW = -1


class Axis(NamedTuple):
    """`sources` is [new size]: an index along the old axis, or `NEW`."""

    sources: Array
    old_size: int

    @staticmethod
    def of(old: Sequence[Hashable], new: Sequence[Hashable]) -> "Axis":
        """From a label for each place."""
        places = {label: index for index, label in enumerate(old)}
        return Axis(np.array([places.get(label, NEW) for label in new], np.int64), len(old))

    @staticmethod
    def grown(old_size: int, size: int, added: Collection[int] = (), removed: Collection[int] = ()) -> "Axis":
        """The old places in order, around those that were `added`. Any other difference is at the end."""
        kept = [index for index in range(old_size) if index not in removed]
        places = [index for index in range(size) if index not in added]
        sources = np.full(size, NEW)
        sources[places[: len(kept)]] = kept[: len(places)]
        return Axis(sources, old_size)

    @staticmethod
    def tiled(old_size: int, size: int) -> "Axis":
        """New places repeat old ones, which keeps the mean and spread that a layer norm sees."""
        return Axis(np.arange(size) % old_size, old_size)

    @property
    def added(self) -> list[int]:
        return np.flatnonzero(self.sources == NEW).tolist()

    @property
    def removed(self) -> list[int]:
        return sorted(set(range(self.old_size)) - set(self.sources.tolist()))

    def then(self, other: "Axis") -> "Axis":
        """The two end to end."""
        shifted = np.where(other.sources == NEW, NEW, other.sources + self.old_size)
        return Axis(np.concatenate([self.sources, shifted]), self.old_size + other.old_size)

    def of_blocks(self, inner: "Axis") -> "Axis":
        """Each place becomes a block like `inner`."""
        outer = self.sources[:, None]
        sources = np.where((outer == NEW) | (inner.sources == NEW), NEW, outer * inner.old_size + inner.sources)
        return Axis(sources.ravel(), self.old_size * inner.old_size)


def same(size: int) -> Axis:
    return Axis.grown(size, size)


def carried(old: Array, fresh: Array, rows: Axis | None = None, columns: Axis | None = None) -> Array | None:
    """`fresh` with the old values in their new places, or None if the axes do not describe these arrays.

    A new column is 0 in every old row, so that a new input changes nothing. A new row stays as it is, so that it can
    learn. By default an axis grows at its end.
    """
    if old.ndim != fresh.ndim or old.shape[2:] != fresh.shape[2:]:
        return None
    if not old.ndim:
        return old
    axes = [axis or Axis.grown(*sizes) for axis, *sizes in zip((rows, columns), old.shape, fresh.shape, strict=False)]
    if [(axis.old_size, len(axis.sources)) for axis in axes] != list(zip(old.shape[:2], fresh.shape[:2], strict=True)):
        return None
    places = [np.flatnonzero(axis.sources != NEW) for axis in axes]
    result = fresh.copy()
    result[places[0]] = 0
    result[np.ix_(*places)] = old[np.ix_(*(axis.sources[own] for axis, own in zip(axes, places, strict=True)))]
    return result
