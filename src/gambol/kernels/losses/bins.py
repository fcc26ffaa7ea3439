"""A categorical critic, whose outputs are the logits of K evenly spaced values."""

import math

import numpy as np

from gambol.core.types import Array
from gambol.kernels.compiling import kernel
from gambol.kernels.graph import Graph, Value
from gambol.kernels.maths import HALF, ONE, ZERO, clamp, exp
from gambol.kernels.scratch import aligned_zeros

_LOWEST_SCORE = np.float32(-40)  # Any lower, and a share would be a subnormal number, which is slow to work with.


@kernel
def _softmax(logits: Array, highest: Array, total: Array, shares: Array) -> None:
    """Down each column. Its normaliser is `total * exp(highest)`."""
    rows, columns = logits.shape
    highest[:] = np.float32(-np.inf)
    total[:] = ZERO
    for row in range(rows):
        for column in range(columns):
            highest[column] = max(highest[column], logits[row, column])
    for row in range(rows):
        for column in range(columns):
            score = logits[row, column] - highest[column]
            shares[row, column] = exp(_LOWEST_SCORE if score < _LOWEST_SCORE else score)
            total[column] += shares[row, column]
    for row in range(rows):
        for column in range(columns):
            shares[row, column] *= ONE / total[column]


@kernel
def _mean(shares: Array, centres: Array, out: Array) -> None:
    out[:] = ZERO
    for row in range(len(centres)):
        centre = centres[row]
        for column in range(len(out)):
            out[column] += centre * shares[row, column]


@kernel
def _mean_backward(shares: Array, centres: Array, mean: Array, d_mean: Array, d_logits: Array) -> None:
    for row in range(len(centres)):
        centre = centres[row]
        for column in range(len(mean)):
            d_logits[row, column] = d_mean[column] * shares[row, column] * (centre - mean[column])


def bin_means(graph: Graph, logits: Value, centres: Array) -> Value:
    """From G * K logits to the G values that they expect."""
    grouped = (-1, len(centres), logits.columns)
    means = graph.result(len(logits) // len(centres), logits)
    shares = graph.scratch(len(logits), logits).reshape(grouped)
    for own, own_shares, mean in zip(logits.data.reshape(grouped), shares, means.data, strict=True):
        graph.call(_softmax, own, *graph.scratch(2, logits), own_shares)
        graph.call(_mean, own_shares, centres, mean)

    @graph.on_backward(means)
    def _(gradient: Array) -> None:
        groups = shares, means.data, gradient, graph.new_gradient(logits).reshape(grouped)
        for own_shares, mean, d_mean, d_logits in zip(*groups, strict=True):
            graph.call(_mean_backward, own_shares, centres, mean, d_mean, d_logits)

    return means


@kernel
def _gaussian_scores(targets: Array, centres: Array, spread: np.float32, scores: Array) -> None:
    low, high = centres[0], centres[-1]
    for row in range(len(centres)):
        centre = centres[row]
        for column in range(len(targets)):
            distance = (clamp(targets[column], low, high) - centre) / spread
            scores[row, column] = -HALF * distance * distance


@kernel
def _cross_entropy(
    logits: Array,
    wanted: Array,
    highest: Array,
    total: Array,
    shares: Array,
    scale: np.float32,
    errors: Array,
    gradient: Array,
    size: int,
) -> None:
    for column in range(size):
        errors[column] = highest[column] + math.log(total[column])
    for row in range(len(logits)):
        for column in range(size):
            errors[column] -= wanted[row, column] * logits[row, column]
        for column in range(logits.shape[1]):
            gradient[row, column] = scale * (shares[row, column] - wanted[row, column])


def fit_bins(graph: Graph, logits: Value, target: Value, centres: Array, spread: float, scale: float) -> Value:
    """Give each of G critics' errors, from G * K logits and one target. Start back from `scale` times their sum."""
    grouped = (-1, len(centres), logits.columns)
    wanted, work = graph.scratch(len(centres), logits), graph.scratch(len(centres), logits)
    highest, total = graph.scratch(2, logits)
    graph.call(_gaussian_scores, target.data[0], centres, np.float32(spread), work)
    graph.call(_softmax, work, highest, total, wanted)
    errors = Value(aligned_zeros(len(logits) // len(centres), logits.columns), logits.size)
    groups = logits.data.reshape(grouped), errors.data, graph.new_gradient(logits).reshape(grouped)
    for own, own_errors, gradient in zip(*groups, strict=True):
        graph.call(_softmax, own, highest, total, work)
        given = own, wanted, highest, total, work, np.float32(scale)
        graph.call(_cross_entropy, *given, own_errors, gradient, logits.size)
    return errors
