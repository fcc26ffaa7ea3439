"""Memory for a program's intermediate values, reused so that it stays in the CPU's caches."""

import math
import weakref
from collections import defaultdict

import numpy as np

from gambol.core.types import Array

CACHE_LINE = 16  # Floats. No two threads should write to one.


def aligned_zeros(*shape: int) -> Array:
    """float32 that starts on a cache line."""
    count = math.prod(shape)
    block = np.zeros(count + CACHE_LINE, np.float32)
    start = -(block.ctypes.data // 4) % CACHE_LINE
    return block[start : start + count].reshape(shape)


class Scratch:
    """A matrix is lent until the recording code drops its last view of it.

    Calls run in the order in which they are recorded, so by then nothing that comes later can need its contents.
    """

    def __init__(self) -> None:
        self._free: defaultdict[int, list[Array]] = defaultdict(list)

    def matrix(self, rows: int, columns: int) -> Array:
        """It holds whatever was there before."""
        free = self._free[rows * columns]
        block = free.pop() if free else aligned_zeros(rows * columns)
        loan = np.asarray(block.data)  # Through a memoryview, so that views refer to the loan and not to the block.
        weakref.finalize(loan, free.append, block).atexit = False
        return loan.reshape(rows, columns)
