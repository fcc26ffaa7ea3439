"""The logarithm of the n continuous actions' spreads, where the network's head does not give it."""

import math

import numpy as np

from gambol.core.types import Array
from gambol.kernels.activations import elementwise
from gambol.kernels.compiling import kernel
from gambol.kernels.graph import Graph, Value, Weight
from gambol.kernels.linear import linear, row_totals
from gambol.kernels.maths import HALF, TWO
from gambol.kernels.scratch import aligned_zeros
from gambol.layers.actor_head import GSDE_FLOOR


@kernel
def _repeat(values: Array, out: Array) -> None:
    for row in range(len(out)):
        out[row, :] = values[row]


def fixed_log_std(graph: Graph, log_std: Weight, like: Value) -> Value:
    """The same [1, n] in every column."""
    y = graph.result(log_std.data.size, like.detached(), log_std)
    graph.call(_repeat, log_std.data[0], y.data)

    @graph.on_backward(y)
    def _(dy: Array) -> None:
        assert log_std.gradient is not None
        graph.call(row_totals, dy, log_std.gradient[0], like.size)

    return y


@kernel
def _variances(log_std: Array, expln: bool, variances: Array, slopes: Array) -> None:
    """[n, features] squared spreads, and their slopes by the [features, n or 1] logarithms."""
    for action in range(len(variances)):
        for feature in range(len(log_std)):
            value = log_std[feature, action % log_std.shape[1]]
            if expln and value > 0:
                spread, slope = 1 + math.log1p(value), 1 / (1 + value)
            else:
                spread = slope = math.exp(value)
            variances[action, feature] = spread * spread
            slopes[action, feature] = 2 * spread * slope


@kernel
def _variances_backward(slopes: Array, d_variances: Array, d_log_std: Array) -> None:
    d_log_std[:] = 0
    for action in range(len(slopes)):
        for feature in range(len(d_log_std)):
            d_log_std[feature, action % d_log_std.shape[1]] += slopes[action, feature] * d_variances[action, feature]


@kernel
def _square(x: Array, y: Array) -> None:
    for i in range(len(y)):
        y[i] = x[i] * x[i]


@kernel
def _square_backward(x: Array, dy: Array, dx: Array) -> None:
    for i in range(len(dx)):
        dx[i] = TWO * x[i] * dy[i]


@kernel
def _log_root(x: Array, y: Array) -> None:
    for i in range(len(y)):
        y[i] = HALF * np.log(x[i])


@kernel
def _log_root_backward(x: Array, dy: Array, dx: Array) -> None:
    for i in range(len(dx)):
        dx[i] = HALF * dy[i] / x[i]


def gsde_log_std(graph: Graph, features: Value, log_std: Weight, n: int, *, expln: bool) -> Value:
    """gSDE's (Raffin et al. 2021): half the logarithm of `spreads ** 2 @ features ** 2 + floor`."""
    variances, slopes, d_variances = aligned_zeros(3, n, len(features))
    graph.call(_variances, log_std.data, expln, variances, slopes)
    trained = log_std.gradient is not None
    if log_std.gradient is not None:
        graph.after_backward(_variances_backward, slopes, d_variances, log_std.gradient)
    weight = Weight(variances, d_variances if trained else None)
    bias = Weight(np.full(n, GSDE_FLOOR, np.float32), aligned_zeros(n))
    squares = elementwise(graph, features, _square, _square_backward)
    return elementwise(graph, linear(graph, squares, weight, bias), _log_root, _log_root_backward)
