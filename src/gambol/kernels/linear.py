"""The fully connected layer."""

from gambol.core.types import Array
from gambol.kernels.activations import relu_backward
from gambol.kernels.compiling import kernel
from gambol.kernels.graph import Graph, Value, Weight
from gambol.kernels.maths import ZERO, total
from gambol.kernels.products import NO_FLOOR, product, product_transposed
from gambol.kernels.scratch import aligned_zeros

_LEAST_DEPTH = 16  # With fewer inputs, writing the output is what takes the time.


@kernel
def row_totals(values: Array, out: Array, size: int) -> None:
    for row in range(len(out)):
        out[row] = total(values[row], size)


def linear(graph: Graph, x: Value, weight: Weight, bias: Weight, *, relu: bool = False) -> Value:
    """`weight @ x + bias`. A ReLU is applied, in both directions, while the sums are still in registers."""
    outputs, inputs = weight.data.shape
    y = graph.result(outputs, x, weight)
    y.rectified = relu
    work = y.data.size * max(inputs, _LEAST_DEPTH)
    for rows in graph.parts(outputs, work):
        graph.call(
            product, weight.data[rows], x.data, bias.data[rows], ZERO if relu else NO_FLOOR, y.data[rows], x.size
        )

    @graph.on_backward(y)
    def _(dy: Array) -> None:
        owes_relu = relu and dy is not y.rectified_gradient
        d_sums = graph.scratch(outputs, x) if owes_relu else dy
        for rows in graph.parts(outputs, work) if owes_relu or weight.gradient is not None else ():
            if owes_relu:
                graph.call(relu_backward, y.data[rows].ravel(), dy[rows].ravel(), d_sums[rows].ravel())
            if weight.gradient is not None and bias.gradient is not None:
                graph.call(product_transposed, d_sums[rows], x.data, weight.gradient[rows], x.size)
                graph.call(row_totals, d_sums[rows], bias.gradient[rows], x.size)
        if x.wanted:
            _input_gradient(graph, x, weight.data, d_sums)

    return y


def _input_gradient(graph: Graph, x: Value, weight: Array, d_sums: Array) -> None:
    gradient = graph.new_gradient(x)
    if x.rectified:
        x.rectified_gradient = gradient
    transposed, inputs, dx = weight.T[x.wanted], x.data[x.wanted], gradient[x.wanted]
    no_bias = aligned_zeros(len(dx))
    for rows in graph.parts(len(dx), dx.size * max(len(weight), _LEAST_DEPTH)):
        floor = inputs[rows] if x.rectified else NO_FLOOR
        graph.call(product, transposed[rows], d_sums, no_bias[rows], floor, dx[rows], x.size)


def mix(graph: Graph, x: Value, matrix: Array) -> Value:
    """From inputs * K features to outputs * K, by a constant [outputs, inputs] matrix."""
    outputs, inputs = matrix.shape
    y = graph.result(len(x) // inputs * outputs, x)

    def multiply(a: Array, b: Array, out: Array) -> None:
        b, out = b.reshape(a.shape[1], -1), out.reshape(len(a), -1)
        graph.call(product, a, b, aligned_zeros(len(a)), NO_FLOOR, out, out.shape[1])

    multiply(matrix, x.data, y.data)

    @graph.on_backward(y)
    def _(dy: Array) -> None:
        multiply(matrix.T, dy, graph.new_gradient(x))

    return y
