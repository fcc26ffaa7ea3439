"""Layer normalisation, batch renormalisation and dropout."""

import math
from typing import NamedTuple

import numpy as np

from gambol.core.types import Array
from gambol.kernels.compiling import kernel
from gambol.kernels.graph import Graph, Value, Weight
from gambol.kernels.maths import ONE, ZERO, clamp, dot, total
from gambol.kernels.scratch import aligned_zeros
from gambol.layers.operations import LAYER_NORM_EPSILON, RENORM_EPSILON, RENORM_MOMENTUM, RENORM_WARMUP, dropout_draws

_COST = 16  # Of one entry, in multiplications.
_SCALE, _R, _D = range(3)  # A row's `factors` in batch renormalisation: one over its spread, and two corrections.


def _gradient_or_spare(weight: Weight) -> Array:
    return aligned_zeros(*weight.data.shape) if weight.gradient is None else weight.gradient


@kernel
def _layer_norm(x: Array, weight: Array, bias: Array, mean: Array, scale: Array, standard: Array, y: Array) -> None:
    """It keeps the standardised values, and each column's `scale`: one over its spread."""
    rows, columns = x.shape
    share = np.float32(1 / rows)
    mean[:] = ZERO
    scale[:] = ZERO
    for row in range(rows):
        for column in range(columns):
            mean[column] += x[row, column] * share
    for row in range(rows):
        for column in range(columns):
            deviation = x[row, column] - mean[column]
            scale[column] += deviation * deviation * share
    for column in range(columns):
        scale[column] = ONE / np.sqrt(scale[column] + np.float32(LAYER_NORM_EPSILON))
    for row in range(rows):
        gain, offset = weight[row], bias[row]
        for column in range(columns):
            standard[row, column] = (x[row, column] - mean[column]) * scale[column]
            y[row, column] = standard[row, column] * gain + offset


@kernel
def _layer_norm_backward(
    standard: Array,
    scale: Array,
    weight: Array,
    dy: Array,
    means: Array,
    dx: Array,
    d_weight: Array,
    d_bias: Array,
    size: int,
) -> None:
    """`means` is room for those of the gradient, and of its product with the standardised values."""
    rows, columns = dx.shape
    plain, aligned = means[0], means[1]
    means[:] = ZERO
    for row in range(rows):
        d_weight[row] = dot(dy[row], standard[row], size)
        d_bias[row] = total(dy[row], size)
        share = weight[row] / np.float32(rows)
        for column in range(columns):
            plain[column] += dy[row, column] * share
            aligned[column] += dy[row, column] * share * standard[row, column]
    for row in range(rows):
        gain = weight[row]
        for column in range(columns):
            centred = dy[row, column] * gain - plain[column]
            dx[row, column] = scale[column] * (centred - standard[row, column] * aligned[column])


def layer_norm(graph: Graph, x: Value, weight: Weight, bias: Weight) -> Value:
    y, standard = graph.result(len(x), x, weight), graph.scratch(len(x), x)
    mean, scale = graph.scratch(2, x)
    graph.call(_layer_norm, x.data, weight.data, bias.data, mean, scale, standard, y.data)

    @graph.on_backward(y)
    def _(dy: Array) -> None:
        gradients = graph.new_gradient(x), _gradient_or_spare(weight), _gradient_or_spare(bias)
        graph.call(_layer_norm_backward, standard, scale, weight.data, dy, graph.scratch(2, x), *gradients, x.size)

    return y


class Statistics(NamedTuple):
    """Batch renormalisation's running [width] `mean` and `variance`, and its [1] count of `steps`."""

    mean: Array
    variance: Array
    steps: Array


@kernel
def _count(steps: Array) -> None:
    steps[0] += 1


@kernel
def _renormalize(
    x: Array, mean: Array, variance: Array, steps: Array, learning: bool, factors: Array, standard: Array, size: int
) -> None:
    """Standardise each row, and find its factors (Ioffe 2017)."""
    for row in range(len(x)):
        centre = total(x[row], size) / np.float32(size) if learning else mean[row]
        for column in range(size):
            standard[row, column] = x[row, column] - centre
        spread = running_spread = math.sqrt(variance[row] + RENORM_EPSILON)
        factors[row, _R], factors[row, _D] = 1, 0
        if learning:
            squares = dot(standard[row], standard[row], size)
            spread = math.sqrt(squares / size + RENORM_EPSILON)
            if steps[0] > RENORM_WARMUP:
                factors[row, _R] = clamp(spread / running_spread, 1 / 3, 3.0)
                factors[row, _D] = clamp((centre - mean[row]) / running_spread, -5.0, 5.0)
            mean[row] += RENORM_MOMENTUM * (centre - mean[row])
            variance[row] += RENORM_MOMENTUM * (squares / max(size - 1, 1) - variance[row])
        factors[row, _SCALE] = scale = np.float32(1 / spread)
        for column in range(size):
            standard[row, column] *= scale


@kernel
def _scale_rows(standard: Array, factors: Array, weight: Array, bias: Array, y: Array) -> None:
    for row in range(len(y)):
        gain, offset = weight[row] * factors[row, _R], bias[row] + weight[row] * factors[row, _D]
        for column in range(y.shape[1]):
            y[row, column] = standard[row, column] * gain + offset


@kernel
def _renormalize_backward(
    standard: Array,
    factors: Array,
    weight: Array,
    dy: Array,
    dx: Array,
    d_weight: Array,
    d_bias: Array,
    learning: bool,
    size: int,
) -> None:
    share = np.float32(1 / size) if learning else ZERO  # Only then do the statistics depend on the batch.
    for row in range(len(dx)):
        plain, aligned = total(dy[row], size), dot(dy[row], standard[row], size)
        d_weight[row] = factors[row, _R] * aligned + factors[row, _D] * plain
        d_bias[row] = plain
        gain = weight[row] * factors[row, _SCALE] * factors[row, _R]
        for column in range(dx.shape[1]):
            dx[row, column] = gain * (dy[row, column] - share * (plain + standard[row, column] * aligned))


def batch_renorm(graph: Graph, x: Value, weight: Weight, bias: Weight, running: Statistics, *, learning: bool) -> Value:
    y, standard, factors = graph.result(len(x), x, weight), graph.scratch(len(x), x), aligned_zeros(len(x), 3)
    work = _COST * standard.size
    if learning:
        graph.call(_count, running.steps)
    for rows in graph.parts(len(x), work):
        statistics = running.mean[rows], running.variance[rows], running.steps
        graph.call(_renormalize, x.data[rows], *statistics, learning, factors[rows], standard[rows], x.size)
        graph.call(_scale_rows, *(each[rows] for each in (standard, factors, weight.data, bias.data, y.data)))

    @graph.on_backward(y)
    def _(dy: Array) -> None:
        gradients = graph.new_gradient(x), _gradient_or_spare(weight), _gradient_or_spare(bias)
        arrays = standard, factors, weight.data, dy, *gradients
        for rows in graph.parts(len(x), work):
            graph.call(_renormalize_backward, *(each[rows] for each in arrays), learning, x.size)

    return y


@kernel
def _draw_dropout(rng: np.random.Generator, rate: float, draws: int, keep: Array, size: int) -> None:
    """The same draws as autograd's: the gaps between dropped units, which are geometric."""
    rows, unit = len(keep), -1.0
    keep[:] = np.float32(1 / (1 - rate))
    for _ in range(draws):
        unit += 1 + np.floor(math.log1p(-rng.random()) / math.log1p(-rate))
        if unit < rows * size:
            keep[int(unit) % rows, int(unit) // rows] = ZERO


@kernel
def _multiply(a: Array, b: Array, out: Array) -> None:
    for index in range(len(out)):
        out[index] = a[index] * b[index]


def dropout(graph: Graph, x: Value, rate: float, rng: np.random.Generator) -> Value:
    y, keep = graph.result(len(x), x), graph.scratch(len(x), x)
    assert isinstance(x.size, int)
    graph.call(_draw_dropout, rng, rate, dropout_draws(len(x) * x.size, rate), keep, x.size)
    graph.call(_multiply, x.data.ravel(), keep.ravel(), y.data.ravel())

    @graph.on_backward(y)
    def _(dy: Array) -> None:
        graph.call(_multiply, dy.ravel(), keep.ravel(), graph.new_gradient(x).ravel())

    return y
