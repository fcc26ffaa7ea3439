"""Functions of float32 that the compiler can vectorise, as it cannot those of the C library. Each keeps a NaN.

A plain number in a kernel is a float64, which would halve its speed, so hot loops use the constants here.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from gambol.core.types import Array
from gambol.kernels.compiling import inline, reduction

ZERO, HALF, ONE, TWO = (np.float32(each) for each in (0, 0.5, 1, 2))

_LOG2_E = np.float32(1 / math.log(2))
_LN2_HIGH = np.float32(355 / 512)  # So few bits that its multiples are exact.
_LN2_LOW = np.float32(math.log(2) - 355 / 512)
_ROUNDER = np.float32(1.5 * 2**23)  # Adding it leaves a whole number in the lowest bits.
_LOWEST, _HIGHEST = np.float32(-87), np.float32(88)  # The exponents whose powers are normal numbers.
_INFINITY = np.float32(np.inf)
_TAYLOR = tuple(np.float32(1 / math.factorial(power)) for power in range(7, 1, -1))
_ATANH = tuple(np.float32(2 / power) for power in range(13, 0, -2))


@intrinsic
def _multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        kind = values[0].type
        function = builder.module.declare_intrinsic("llvm.fmuladd", [kind], ir.FunctionType(kind, [kind] * 3))
        return builder.call(function, values)

    return types.float32(types.float32, types.float32, types.float32), generate


@inline
def _polynomial(x: Any, coefficients: tuple[Any, ...]) -> Any:
    """Highest power first."""
    result = coefficients[0]
    for index in range(1, len(coefficients)):
        result = _multiply_add(result, x, coefficients[index])
    return result


@inline
def clamp(x: Any, low: Any, high: Any) -> Any:
    x = low if x < low else x
    return high if x > high else x


@inline
def _exp_parts(x: Any) -> tuple[Any, Any]:
    """A power of two, and a small `rest`, such that e^x = power * (1 + rest)."""
    x = clamp(x, _LOWEST, _HIGHEST)
    rounded = _multiply_add(x, _LOG2_E, _ROUNDER)
    whole = _ROUNDER - rounded
    remainder = _multiply_add(whole, _LN2_LOW, _multiply_add(whole, _LN2_HIGH, x))
    power = np.int32((np.float32(rounded).view(np.int32) + 127) << 23).view(np.float32)
    return power, _multiply_add(remainder * remainder, _polynomial(remainder, _TAYLOR), remainder)


@inline
def exp(x: Any) -> Any:
    power, rest = _exp_parts(x)
    result = _multiply_add(power, rest, power)
    result = ZERO if x < _LOWEST else result
    return _INFINITY if x > _HIGHEST else result


@inline
def expm1(x: Any) -> Any:
    """e^x - 1, for x of at most 0."""
    power, rest = _exp_parts(x)
    return _multiply_add(power, rest, power - ONE)


@inline
def log1p(x: Any) -> Any:
    """log(1 + x), for x from 0 to 1, by the series of 2 atanh(x / (2 + x))."""
    ratio = x / (TWO + x)
    return ratio * _polynomial(ratio * ratio, _ATANH)


@inline
def tanh(x: Any) -> Any:
    shortfall = expm1(-TWO * abs(x))
    return np.copysign(shortfall / (TWO + shortfall), x)


@inline
def sigmoid(x: Any) -> Any:
    return ONE / (ONE + exp(-x))


@reduction
def total(values: Array, count: int) -> Any:
    """The sum of a vector's first entries."""
    result = ZERO
    for index in range(count):
        result += values[index]
    return result


@reduction
def dot(a: Array, b: Array, count: int) -> Any:
    """Of two vectors' first entries."""
    result = ZERO
    for index in range(count):
        result += a[index] * b[index]
    return result
