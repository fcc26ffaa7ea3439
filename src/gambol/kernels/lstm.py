"""An LSTM of width n, over sequences that are laid end to end in the columns. Nothing is padded.

Its gates are in torch's order: input, forget, cell, output. What a step needs is kept with a row for each step, and
only the recurrence goes step by step: the inputs' share of the gates, and the weights' gradients, are whole products.
"""

from gambol.core.types import Array
from gambol.kernels.compiling import inline, kernel
from gambol.kernels.graph import Graph, Value, Weight, padded
from gambol.kernels.linear import row_totals
from gambol.kernels.maths import ONE, ZERO, sigmoid, tanh
from gambol.kernels.products import NO_FLOOR, product, product_transposed
from gambol.kernels.scratch import aligned_zeros


@kernel
def _copy_matrix(source: Array, out: Array) -> None:
    """Into the first columns of `out`."""
    for row in range(len(source)):
        for column in range(source.shape[1]):
            out[row, column] = source[row, column]


@inline
def _quarters(gates: Array, n: int) -> tuple[Array, Array, Array, Array]:
    return gates[:n], gates[n : 2 * n], gates[2 * n : 3 * n], gates[3 * n : 4 * n]


@kernel
def _forward(
    sums: Array,
    recurrent: Array,
    bias: Array,
    memory: Array,
    first: Array,
    state: Array,
    gates: Array,
    cells: Array,
    previous: Array,
    y: Array,
    size: int,
) -> None:
    """`recurrent` is [n, 4n]. It keeps the `gates`, the `cells` before and after tanh, and each `previous` output."""
    n = len(y)
    output, cell, no_bias = state[0], state[1], state[2]
    for step in range(size):
        if first[step]:
            for unit in range(n):
                output[unit], cell[unit] = memory[unit, step], memory[n + unit, step]
        own = gates[step]
        product(state[:1, :n], recurrent, no_bias, NO_FLOOR, gates[step : step + 1], 4 * n)
        for index in range(4 * n):
            own[index] += sums[index, step] + bias[index]
        admit, forget, candidate, reveal = _quarters(own, n)
        for gate in (admit, forget, reveal):
            for unit in range(n):
                gate[unit] = sigmoid(gate[unit])
        for unit in range(n):
            candidate[unit] = tanh(candidate[unit])
        before, squashed = cells[step, 0], cells[step, 1]
        for unit in range(n):
            before[unit] = cell[unit]
            cell[unit] = forget[unit] * cell[unit] + admit[unit] * candidate[unit]
        for unit in range(n):
            squashed[unit] = tanh(cell[unit])
        for unit in range(n):
            previous[unit, step] = output[unit]
            output[unit] = y[unit, step] = reveal[unit] * squashed[unit]


@kernel
def _backward(
    recurrent: Array,
    first: Array,
    gates: Array,
    cells: Array,
    dy: Array,
    state: Array,
    d_gates: Array,
    d_sums: Array,
    size: int,
) -> None:
    """`recurrent` is [4n, n]. No gradient crosses the start of a sequence."""
    n = len(dy)
    d_output, d_cell, no_bias = state[0], state[1], state[2]
    d_admit, d_forget, d_candidate, d_reveal = _quarters(d_gates[0], n)
    state[:] = ZERO
    for step in range(size - 1, -1, -1):
        admit, forget, candidate, reveal = _quarters(gates[step], n)
        before, squashed = cells[step, 0], cells[step, 1]
        for unit in range(n):
            d_output[unit] += dy[unit, step]
        for unit in range(n):
            d_reveal[unit] = d_output[unit] * squashed[unit] * reveal[unit] * (ONE - reveal[unit])
            d_cell[unit] += d_output[unit] * reveal[unit] * (ONE - squashed[unit] * squashed[unit])
        for unit in range(n):
            d_admit[unit] = d_cell[unit] * candidate[unit] * admit[unit] * (ONE - admit[unit])
            d_candidate[unit] = d_cell[unit] * admit[unit] * (ONE - candidate[unit] * candidate[unit])
        for unit in range(n):
            d_forget[unit] = d_cell[unit] * before[unit] * forget[unit] * (ONE - forget[unit])
            d_cell[unit] *= forget[unit]
        for index in range(4 * n):
            d_sums[index, step] = d_gates[0, index]
        if first[step]:
            state[:] = ZERO
        else:
            product(d_gates, recurrent, no_bias, NO_FLOOR, state[:1], n)


@kernel
def _step(sums: Array, memory: Array, out: Array) -> None:
    """With a row for each gate, and one each for the output and the cell."""
    for i in range(out.shape[1]):
        out[1, i] = sigmoid(sums[1, i]) * memory[1, i] + sigmoid(sums[0, i]) * tanh(sums[2, i])
    for i in range(out.shape[1]):
        out[0, i] = sigmoid(sums[3, i]) * tanh(out[1, i])


def step(graph: Graph, sums: Value, memory: Value) -> Value:
    """The next memory, from the gates' 4n sums, where each column is an agent."""
    out = graph.result(len(memory), memory)
    graph.call(_step, sums.data.reshape(4, -1), memory.data.reshape(2, -1), out.data.reshape(2, -1))
    return out


def recur(graph: Graph, sums: Value, weight: Weight, bias: Weight, memory: Value, first: Value) -> Value:
    """The n outputs.

    Args:
        sums: 4n features, the inputs' share of each gate.
        weight, bias: [4n, n] and [4n], for the previous output's share.
        memory: 2n features, the output and the cell. It is read only where a sequence starts.
        first: one feature, which is not 0 there.
    """
    n = len(sums) // 4
    y, previous = graph.result(n, sums, weight), graph.scratch(n, sums)
    gates, cells = aligned_zeros(sums.columns, padded(4 * n)), aligned_zeros(sums.columns, 2, n)
    transposed = aligned_zeros(n, padded(4 * n))
    graph.call(_copy_matrix, weight.data.T, transposed)
    kept = aligned_zeros(3, padded(n)), gates, cells, previous
    graph.call(_forward, sums.data, transposed, bias.data, memory.data, first.data[0], *kept, y.data, sums.size)

    @graph.on_backward(y)
    def _(dy: Array) -> None:
        assert weight.gradient is not None and bias.gradient is not None
        recurrent, d_sums = aligned_zeros(4 * n, padded(n)), graph.new_gradient(sums)
        graph.call(_copy_matrix, weight.data, recurrent)
        room = aligned_zeros(3, padded(n)), aligned_zeros(1, 4 * n)
        graph.call(_backward, recurrent, first.data[0], gates, cells, dy, *room, d_sums, sums.size)
        for rows in graph.parts(4 * n, d_sums.size * n):
            graph.call(product_transposed, d_sums[rows], previous, weight.gradient[rows], sums.size)
            graph.call(row_totals, d_sums[rows], bias.gradient[rows], sums.size)

    return y
