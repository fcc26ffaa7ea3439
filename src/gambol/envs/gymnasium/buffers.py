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
        observations: one [N, *space.shape] array for each sensor, from which the next action is chosen.
        final: the same for the last observation of an episode that has just ended.
        reward: [N].
        ending: [N] RUNNING, TERMINATED or TRUNCATED.
        mask: [N, choices] bool.
        extras: [N, keys] the `info` entries of the step, NaN where absent.
        goal_info: [N, size] those that hindsight needs.
        continuous, discrete: the actions, as in `Actions`.
        seeds: [N] the seed for each environment's next reset.
        orders: the arrays that the trainer writes.
        reports: the arrays that the environments write.
    """

    def __init__(self, codec: Codec, count: int, keys: Sequence[str], goal_info: int = 0, memory: Any = None) -> None:
        self.size = 0
        self._count = count
        self._memory = memory
        actions = codec.spec.actions
        self.observations = self._sensor_arrays(codec)
        self.final = self._sensor_arrays(codec)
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
            part = each[rows.start : rows.stop]
            if part.size:
                part.data.cast("B")[:] = data[offset : offset + part.nbytes]
                offset += part.nbytes

    def _sensor_arrays(self, codec: Codec) -> list[Array]:
        arrays = []
        for sensor in codec.sensors:
            dtype = np.int64 if sensor.one_hot else sensor.spec.dtype
            arrays.append(self._array(sensor.shape, dtype))
        return arrays

    def _array(self, shape: tuple[int, ...], dtype: Any) -> Array:
        """Without `memory` the array is private, and `size` ends up as the bytes that sharing would need."""
        shape = (self._count, *shape)
        offset = self.size
        self.size += math.ceil(math.prod(shape) * np.dtype(dtype).itemsize / 64) * 64
        if self._memory is None:
            return np.zeros(shape, dtype)
        return np.ndarray(shape, dtype, self._memory, offset)
