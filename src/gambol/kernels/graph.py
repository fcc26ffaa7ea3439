"""Recording a forward pass, and from it the backward pass."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from gambol.core.types import Array
from gambol.kernels.arguments import Argument, Variable
from gambol.kernels.compiling import Kernel, kernel
from gambol.kernels.cpu import LANES
from gambol.kernels.program import Program
from gambol.kernels.scratch import Scratch, aligned_zeros

Backward = Callable[..., None]


class Weight(NamedTuple):
    """Views of a network's memory. Without a gradient it is not trained."""

    data: Array
    gradient: Array | None = None


class Value:
    """A [features, columns] matrix, of whose columns the first `size` are in use.

    Attributes:
        wanted: the rows whose gradient something needs, if any.
        gradients: one for each use of it, which add up.
        rectified: it came from a linear layer's ReLU.
        rectified_gradient: one of those gradients that has already passed back through that.
    """

    def __init__(self, data: Array, size: int | Variable, wanted: slice | None = None) -> None:
        self.data, self.size, self.wanted = data, size, wanted
        self.gradients: list[Array] = []
        self.rectified = False
        self.rectified_gradient: Array | None = None

    def __len__(self) -> int:
        return len(self.data)

    @property
    def columns(self) -> int:
        return int(self.data.shape[1])

    def detached(self, rows: slice = slice(None)) -> "Value":
        """These rows, with no way back for a gradient."""
        return Value(self.data[rows], self.size)

    def numpy(self) -> Array:
        """A [size, features] view, for reading after a run."""
        return self.data[:, : self.size if isinstance(self.size, int) else self.size.cell[0]].T


def padded(columns: int) -> int:
    """Whole vectors. Rows a large power of two apart would compete for a few sets of the cache."""
    columns = math.ceil(columns / LANES) * LANES
    return columns + 16 if columns % 128 == 0 else columns


class Graph(Program):
    """An operation records its kernels at once, and says with `on_backward` how to record its gradient's."""

    def __init__(self, threads: int = 1) -> None:
        super().__init__(threads)
        self._scratch = Scratch()
        self._tape: list[tuple[Sequence[Value], Backward]] = []

    def zeros(self, rows: int, size: int | Variable, most: int) -> Value:
        """With memory of its own, for up to `most` columns."""
        return Value(aligned_zeros(rows, padded(most)), size)

    def scratch(self, rows: int, like: Value) -> Array:
        return self._scratch.matrix(rows, like.columns)

    def result(self, rows: int, first: Value, *others: Value | Weight) -> Value:
        """For an operation on these. It needs a gradient if any of them does."""
        needs = [each.wanted if isinstance(each, Value) else each.gradient for each in (first, *others)]
        wanted = slice(0, rows) if any(each is not None for each in needs) else None
        return Value(self.scratch(rows, first), first.size, wanted)

    def on_backward(self, *results: Value) -> Callable[[Backward], None]:
        """Decorates a function of the results' gradients."""

        def keep(backward: Backward) -> None:
            if any(each.wanted for each in results):
                self._tape.append((results, backward))

        return keep

    def after_backward(self, kernel: Kernel, *arguments: Argument) -> None:
        """A call for the way back, once that has passed every operation that is recorded from now on."""
        self._tape.append(((), partial(self.call, kernel, *arguments)))

    def new_gradient(self, value: Value) -> Array:
        """For a kernel to fill."""
        value.gradients.append(self.scratch(len(value), value))
        return value.gradients[-1]

    def backward(self) -> None:
        """Record the way back from the gradients that a loss has filled, to those of the weights."""
        while self._tape:
            results, backward = self._tape.pop()
            if not results or any(each.gradients for each in results):
                backward(*map(self._take_gradient, results))

    def _take_gradient(self, value: Value) -> Array:
        gradients, value.gradients = value.gradients, []
        result = gradients.pop() if gradients else aligned_zeros(*value.data.shape)
        for other in gradients:
            both = self.scratch(len(value), value)
            self.call(add_vectors, result.ravel(), other.ravel(), both.ravel())
            result = both
        return result


@kernel
def add_vectors(a: Array, b: Array, out: Array) -> None:
    for index in range(len(out)):
        out[index] = a[index] + b[index]
