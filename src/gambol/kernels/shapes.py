"""Operations that join, cut and add values."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from gambol.core.types import Array
from gambol.kernels.compiling import kernel
from gambol.kernels.graph import Graph, Value, add_vectors
from gambol.kernels.maths import ZERO
from gambol.kernels.scratch import aligned_zeros


@kernel
def copy(source: Array, out: Array) -> None:
    for index in range(len(out)):
        out[index] = source[index]


def kept(graph: Graph, x: Value) -> Value:
    """A copy in memory of its own, to be read after a run."""
    own = Value(aligned_zeros(*x.data.shape), x.size)
    graph.call(copy, x.data.ravel(), own.data.ravel())
    return own


def _slices(lengths: Sequence[int]) -> list[slice]:
    return [slice(start, stop) for start, stop in pairwise(accumulate(lengths, initial=0))]


def concat(graph: Graph, parts: Sequence[Value]) -> Value:
    """Their features, one after another."""
    parts = [each for each in parts if len(each)] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    places = _slices([len(each) for each in parts])
    y = graph.result(places[-1].stop, *parts)
    for part, rows in zip(parts, places, strict=True):
        graph.call(copy, part.data.ravel(), y.data[rows].ravel())
    wanting = [(part, rows) for part, rows in zip(parts, places, strict=True) if part.wanted]
    if wanting:
        y.wanted = slice(wanting[0][1].start, wanting[-1][1].stop)

    @graph.on_backward(y)
    def _(dy: Array) -> None:
        for part, rows in wanting:
            part.gradients.append(dy[rows])

    return y


def split(graph: Graph, x: Value, lengths: Sequence[int]) -> list[Value]:
    """The reverse of `concat`."""
    parts = [x.detached(rows) for rows in _slices(lengths)]
    for part in parts:
        part.wanted = slice(0, len(part)) if x.wanted and len(part) else None

    @graph.on_backward(*parts)
    def _(*gradients: Array) -> None:
        x.gradients.append(concat(graph, [Value(each, x.size) for each in gradients]).data)

    return parts


def add(graph: Graph, a: Value, b: Value) -> Value:
    y = graph.result(len(a), a, b)
    graph.call(add_vectors, a.data.ravel(), b.data.ravel(), y.data.ravel())

    @graph.on_backward(y)
    def _(dy: Array) -> None:
        a.gradients.append(dy)
        b.gradients.append(dy)

    return y


@kernel
def _copy_columns(source: Array, out: Array, count: int) -> None:
    for row in range(len(out)):
        for column in range(count):
            out[row, column] = source[row, column]


def one_batch(graph: Graph, first: Value, second: Value) -> Value:
    """The columns of two batches of one fixed size. No gradient goes back."""
    size = first.size
    assert isinstance(size, int)
    both = graph.zeros(len(first), 2 * size, 2 * size)
    graph.call(_copy_columns, first.data, both.data, size)
    graph.call(_copy_columns, second.data, both.data[:, size:], size)
    return both


def two_batches(graph: Graph, both: Value, like: Value) -> tuple[Value, Value]:
    """The reverse of `one_batch`. Only the first has a gradient."""
    size = like.size
    assert isinstance(size, int)
    first, second = graph.result(len(both), like, both), graph.result(len(both), like.detached())
    graph.call(_copy_columns, both.data, first.data, size)
    graph.call(_copy_columns, both.data[:, size:], second.data, size)

    @graph.on_backward(first)
    def _(gradient: Array) -> None:
        both.gradients.append(aligned_zeros(*both.data.shape))
        graph.call(_copy_columns, gradient, both.gradients[-1], size)

    return first, second


@kernel
def _weighted_sum(values: Array, shares: Array, out: Array) -> None:
    groups, choices, each, columns = values.shape
    for group in range(groups):
        for index in range(each):
            for column in range(columns):
                out[group, index, column] = ZERO
            for choice in range(choices):
                for column in range(columns):
                    out[group, index, column] += shares[choice, column] * values[group, choice, index, column]


@kernel
def _weighted_sum_backward(values: Array, shares: Array, d_out: Array, d_values: Array, d_shares: Array) -> None:
    groups, choices, each, columns = values.shape
    for choice in range(choices):
        for column in range(columns):
            d_shares[choice, column] = ZERO
        for group in range(groups):
            for index in range(each):
                for column in range(columns):
                    gradient = d_out[group, index, column]
                    d_values[group, choice, index, column] = gradient * shares[choice, column]
                    d_shares[choice, column] += gradient * values[group, choice, index, column]


def expected(graph: Graph, values: Value, shares: Value, groups: int = 1) -> Value:
    """From groups * choices * K features to groups * K, weighing any choices by their shares."""
    if not len(shares):
        return values
    y = graph.result(len(values) // len(shares), values, shares)
    before, after = (groups, len(shares), -1, values.columns), (groups, -1, values.columns)
    graph.call(_weighted_sum, values.data.reshape(before), shares.data, y.data.reshape(after))

    @graph.on_backward(y)
    def _(dy: Array) -> None:
        gradients = graph.new_gradient(values).reshape(before), graph.new_gradient(shares)
        graph.call(_weighted_sum_backward, values.data.reshape(before), shares.data, dy.reshape(after), *gradients)

    return y
