"""The arrays through which environments report, in this process or in shared memory."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gambol.core.spaces import Codec
from gambol.core.types import Array

RUNNING, TERMINATED, TRUNCATED = 0, 1, 2


class Buffers:
    """A row for each of N environments, laid out in one block of memory.

    Attributes:
        observations: one [N, *space.shape] array for each sensor: what the next action answers.
        final: the same for the last observation of an episode that has just ended.
        reward: [N].
        ending: [N] RUNNING, TERMINATED or TRUNCATED.
        mask: [N, choices] bool.
        extras: [N, keys] the `info` entries of the step, NaN where absent.
        goal_info: [N, size] those that hindsight needs.
        continuous, discrete: the actions, as in `Actions`.
        seeds: [N] the seed for each environment's next reset.
        orders, reports: those that the trainer writes, and those that the environments do.
    """

    def __init__(self, codec: Codec, count: int, keys: Sequence[str], goal_info: int = 0, memory: Any = None) -> None:
        self.size = 0
        self._count, self._memory = count, memory
        actions = codec.spec.actions
        self.observations, self.final = (
            [self._array(s.shape, np.int64 if s.one_hot else s.spec.dtype) for s in codec.sensors] for _ in "ab"
        )
        self.reward = self._array((), np.float32)
        self.ending = self._array((), np.int8)
        self.mask = self._array((actions.choices,), bool)
        self.extras = self._array((len(keys),), np.float64)
        self.goal_info = self._array((goal_info,), np.float32)
        self.continuous = self._array((actions.continuous,), np.float32)
        self.discrete = self._array((len(actions.branches),), np.int64)
        self.seeds = self._array((), np.int64)
        self.orders = [self.continuous, self.discrete, self.seeds]
        self.reports = [
            *self.observations,
            *self.final,
            self.reward,
            self.ending,
            self.mask,
            self.extras,
            self.goal_info,
        ]

    @staticmethod
    def pack(arrays: Sequence[Array], rows: range) -> bytes:
        return b"".join([each[rows.start : rows.stop].tobytes() for each in arrays])

    @staticmethod
    def unpack(arrays: Sequence[Array], rows: range, data: bytes) -> None:
        offset = 0
        for each in arrays:
            if (part := each[rows.start : rows.stop]).size:
                part.data.cast("B")[:] = data[offset : offset + part.nbytes]
                offset += part.nbytes

    def _array(self, shape: tuple[int, ...], dtype: Any) -> Array:
        """Without `memory` the array is private, and `size` ends up as the bytes that sharing would need."""
        shape = (self._count, *shape)
        offset = self.size
        self.size += math.ceil(math.prod(shape) * np.dtype(dtype).itemsize / 64) * 64
        return np.zeros(shape, dtype) if self._memory is None else np.ndarray(shape, dtype, self._memory, offset)
