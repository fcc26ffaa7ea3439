"""Cutting a rollout into sequences for a network with memory, and shuffling whole sequences into minibatches."""

from collections.abc import Iterator

import numpy as np

from gambol.core.types import Array


def sequence_starts(last: Array, length: int) -> Array:
    """[T] bool, which transitions start a sequence of at most `length`, given [T] bool, which end a segment."""
    positions = np.arange(len(last))
    segment_start = np.maximum.accumulate(np.where(np.append(True, last[:-1]), positions, 0))
    starts: Array = (positions - segment_start) % length == 0
    return starts


def deal(first: Array, size: int, rng: np.random.Generator) -> Iterator[Array]:
    """Every transition once, in minibatches of whole sequences that hold about `size` real transitions each."""
    starts = first.nonzero()[0]
    order = rng.permutation(len(starts))
    lengths = np.diff(starts, append=len(first))[order]
    starts = starts[order]
    ends = np.cumsum(lengths)
    transitions = np.repeat(starts - (ends - lengths), lengths) + np.arange(len(first))
    count = max(len(first) // size, 1)
    cuts = ends[np.searchsorted(ends, np.arange(1, count) * len(first) / count)]
    return (part for part in np.split(transitions, cuts) if len(part))
