"""Fitting values to targets, for SAC's critics and for DQN. S counts reward signals, and Q quantiles.

Each kernel takes one signal's [Q, columns] values and [M, columns] targets, and fills their errors and gradient.
"""

import numpy as np

from gambol.core.types import Array
from gambol.kernels.compiling import Kernel, inline, kernel
from gambol.kernels.graph import Graph, Value
from gambol.kernels.maths import HALF, ONE, ZERO, clamp
from gambol.kernels.scratch import aligned_zeros

_COST = 8  # Of one pair of a value and a target, in multiplications.


@kernel
def _backup(returns: Array, discounts: Array, future: Array, bonus: Array, out: Array) -> None:
    each = len(out) // len(returns)
    for row in range(len(out)):
        seen, discount = returns[row // each], discounts[row // each]
        for column in range(len(bonus)):
            out[row, column] = seen[column] + discount[column] * (future[row, column] + bonus[column])


def backup(graph: Graph, returns: Value, discounts: Value, future: Value, bonus: Value | None = None) -> Value:
    """S * M targets, from S returns and discounts, S * M values of what comes next, and one bonus."""
    targets = graph.result(len(future), returns)
    added = np.zeros(returns.columns, np.float32) if bonus is None else bonus.data[0]
    graph.call(_backup, returns.data, discounts.data, future.data, added, targets.data)
    return targets


@kernel
def half_squared(values: Array, targets: Array, _: Array, scale: np.float32, errors: Array, gradient: Array) -> None:
    for column in range(values.shape[1]):
        error = values[0, column] - targets[0, column]
        errors[0, column] = HALF * error * error
        gradient[0, column] = scale * error


@inline
def _huber(error: np.float32) -> tuple[np.float32, np.float32]:
    """The loss, and its slope. An infinite error makes that NaN, so that the step is refused."""
    slope = clamp(error, -ONE, ONE) + ZERO * error
    return slope * (error - HALF * slope), slope


@kernel
def huber(values: Array, targets: Array, _: Array, scale: np.float32, errors: Array, gradient: Array) -> None:
    for column in range(values.shape[1]):
        errors[0, column], slope = _huber(values[0, column] - targets[0, column])
        gradient[0, column] = scale * slope


@kernel
def _quantile_huber(
    values: Array, targets: Array, levels: Array, scale: np.float32, errors: Array, gradient: Array
) -> None:
    share = np.float32(1 / len(targets))
    for quantile in range(len(values)):
        own, losses, slopes = values[quantile], errors[quantile], gradient[quantile]
        below, above = share * levels[quantile], share * (ONE - levels[quantile])
        losses[:] = ZERO
        slopes[:] = ZERO
        for target in range(len(targets)):
            for column in range(len(own)):
                error = own[column] - targets[target, column]
                loss, slope = _huber(error)
                weight = above if error > ZERO else below
                losses[column] += weight * loss
                slopes[column] += weight * scale * slope


@kernel
def weigh_columns(gradient: Array, weights: Array) -> None:
    for row in range(len(gradient)):
        for column in range(len(weights)):
            gradient[row, column] *= weights[column]


def fit(graph: Graph, values: Value, targets: Value, shape: tuple[int, int], loss: Kernel, scale: float) -> Value:
    """Give the errors, and start the way back from `scale` times their sum.

    `values` has a `shape` of (S, Q) for each of any number of critics. Quantiles have a loss of their own.
    """
    signals, quantiles = shape
    errors = Value(aligned_zeros(*values.data.shape), values.size)
    arrays = (values.data, errors.data, graph.new_gradient(values))
    by_signal = targets.data.reshape(signals, -1, targets.columns)
    levels = (np.arange(quantiles, dtype=np.float32) + 0.5) / quantiles
    for group, each in enumerate(zip(*(array.reshape(-1, quantiles, values.columns) for array in arrays), strict=True)):
        own, own_errors, gradient = each
        own_targets = by_signal[group % signals]
        for rows in graph.parts(quantiles, _COST * quantiles * own_targets.size, 1):
            given = own[rows], own_targets, levels[rows], np.float32(scale)
            graph.call(_quantile_huber if quantiles > 1 else loss, *given, own_errors[rows], gradient[rows])
    return errors
