"""Functions of each entry by itself, with their gradients. Their kernels take whole matrices as vectors."""

import numpy as np

from gambol.core.types import Array
from gambol.kernels import maths
from gambol.kernels.compiling import Kernel, kernel
from gambol.kernels.graph import Graph, Value
from gambol.kernels.maths import ONE, TWO, ZERO, sigmoid
from gambol.layers.operations import GELU_TERMS

_GELU_LINEAR, _GELU_CUBIC = (np.float32(2 * each) for each in GELU_TERMS)  # (1 + tanh(u)) / 2 is sigmoid(2u).
_COST = 16  # Of one entry, in multiplications.


@kernel
def _relu(x: Array, y: Array) -> None:
    for i in range(len(y)):
        y[i] = ZERO if x[i] < ZERO else x[i]


@kernel
def relu_backward(y: Array, dy: Array, dx: Array) -> None:
    for i in range(len(dx)):
        gradient = dy[i]
        dx[i] = ZERO if y[i] <= ZERO else gradient


@kernel
def _tanh(x: Array, y: Array) -> None:
    for i in range(len(y)):
        y[i] = maths.tanh(x[i])


@kernel
def _tanh_backward(y: Array, dy: Array, dx: Array) -> None:
    for i in range(len(dx)):
        dx[i] = dy[i] * (ONE - y[i] * y[i])


@kernel
def _elu(x: Array, y: Array) -> None:
    for i in range(len(y)):
        negative = maths.expm1(-abs(x[i]))
        y[i] = x[i] if x[i] > ZERO else negative


@kernel
def _elu_backward(y: Array, dy: Array, dx: Array) -> None:
    for i in range(len(dx)):
        dx[i] = dy[i] * (ONE if y[i] > ZERO else y[i] + ONE)


@kernel
def _swish(x: Array, y: Array) -> None:
    for i in range(len(y)):
        y[i] = x[i] * sigmoid(x[i])


@kernel
def _swish_backward(x: Array, dy: Array, dx: Array) -> None:
    for i in range(len(dx)):
        gate = sigmoid(x[i])
        dx[i] = dy[i] * gate * (ONE + x[i] * (ONE - gate))


@kernel
def _gelu(x: Array, y: Array) -> None:
    for i in range(len(y)):
        y[i] = x[i] * sigmoid(x[i] * (_GELU_LINEAR + _GELU_CUBIC * x[i] * x[i]))


@kernel
def _gelu_backward(x: Array, dy: Array, dx: Array) -> None:
    for i in range(len(dx)):
        cubic = _GELU_CUBIC * x[i] * x[i]
        gate = sigmoid(x[i] * (_GELU_LINEAR + cubic))
        dx[i] = dy[i] * gate * (ONE + x[i] * (ONE - gate) * (_GELU_LINEAR + (ONE + TWO) * cubic))


# The forward kernel, the backward one, and whether that reads the output and not the input.
_ACTIVATIONS = {
    "relu": (_relu, relu_backward, True),
    "tanh": (_tanh, _tanh_backward, True),
    "elu": (_elu, _elu_backward, True),
    "swish": (_swish, _swish_backward, False),
    "gelu": (_gelu, _gelu_backward, False),
}


def activate(graph: Graph, x: Value, kind: str) -> Value:
    return elementwise(graph, x, *_ACTIVATIONS[kind])


def elementwise(graph: Graph, x: Value, forward: Kernel, backward: Kernel, reads_output: bool = False) -> Value:
    y, work = graph.result(len(x), x), _COST * x.data.size
    for rows in graph.parts(len(x), work):
        graph.call(forward, x.data[rows].ravel(), y.data[rows].ravel())

    @graph.on_backward(y)
    def _(dy: Array) -> None:
        arrays = (y.data if reads_output else x.data, dy, graph.new_gradient(x))
        for rows in graph.parts(len(x), work):
            graph.call(backward, *(each[rows].ravel() for each in arrays))

    return y


@kernel
def _clamp(x: Array, low: np.float32, high: np.float32, y: Array) -> None:
    for i in range(len(y)):
        y[i] = maths.clamp(x[i], low, high)


@kernel
def _clamp_backward(x: Array, y: Array, dy: Array, dx: Array) -> None:
    for i in range(len(dx)):
        gradient = dy[i]
        dx[i] = ZERO if x[i] < y[i] or x[i] > y[i] else gradient


def clamp(graph: Graph, x: Value, low: float, high: float) -> Value:
    y = graph.result(len(x), x)
    graph.call(_clamp, x.data.ravel(), np.float32(low), np.float32(high), y.data.ravel())

    @graph.on_backward(y)
    def _(dy: Array) -> None:
        graph.call(_clamp_backward, x.data.ravel(), y.data.ravel(), dy.ravel(), graph.new_gradient(x).ravel())

    return y
