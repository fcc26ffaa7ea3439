"""Matrix products of any size, as loops over tiles."""

import numpy as np

from gambol.core.types import Array
from gambol.kernels.compiling import kernel
from gambol.kernels.cpu import LANES
from gambol.kernels.tiles import LONG, SHORT, dot_tile, product_tile

NO_FLOOR = np.float32(-np.inf)
_DOT_BLOCK = 512  # Columns in one pass, so that a tile's rows stay in the nearest cache.


@kernel
def product(a: Array, b: Array, bias: Array, floor: np.float32 | Array, out: Array, size: int) -> None:
    """`out = max(a @ b + bias, floor)`, for [R, K] `a` with any strides, [K, size] `b` and [R] `bias`.

    For the way back through a ReLU, `floor` is its [R, size] outputs, and `out` is zero wherever they are.
    """
    whole = len(a) - len(a) % LONG
    column = 0
    while column < size:
        left = (size - column + LANES - 1) // LANES
        # A tile one vector wide is slow, so the last two share what is left.
        width = SHORT if left >= SHORT and left != SHORT + 1 else min(left, 2)
        for row in range(0, whole, LONG):
            if width == SHORT:
                product_tile(LONG, SHORT, a, b, bias, floor, out, row, column)
            elif width == 2:
                product_tile(LONG, 2, a, b, bias, floor, out, row, column)
            else:
                product_tile(LONG, 1, a, b, bias, floor, out, row, column)
        for row in range(whole, len(a)):
            if width == SHORT:
                product_tile(1, SHORT, a, b, bias, floor, out, row, column)
            else:
                for vector in range(width):
                    product_tile(1, 1, a, b, bias, floor, out, row, column + vector * LANES)
        column += width * LANES


@kernel
def product_transposed(a: Array, b: Array, out: Array, size: int) -> None:
    """`out = a @ b.T`, for [R, size] `a` and [C, size] `b`."""
    whole_rows = len(a) - len(a) % SHORT
    whole_columns = len(b) - len(b) % LONG
    for start in range(0, size, _DOT_BLOCK):
        stop = min(start + _DOT_BLOCK, size)
        for row in range(0, whole_rows, SHORT):
            for column in range(0, whole_columns, LONG):
                dot_tile(SHORT, LONG, a, b, out, row, column, start, stop)
            for column in range(whole_columns, len(b)):
                dot_tile(SHORT, 1, a, b, out, row, column, start, stop)
        for row in range(whole_rows, len(a)):
            for column in range(0, whole_columns, LONG):
                dot_tile(1, LONG, a, b, out, row, column, start, stop)
            for column in range(whole_columns, len(b)):
                dot_tile(1, 1, a, b, out, row, column, start, stop)
