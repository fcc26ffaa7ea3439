"""The operations that layers are written in, recorded as kernels."""

from collections.abc import Mapping, Sequence

import numpy as np

from gambol.kernels import norms, shapes
from gambol.kernels.activations import activate
from gambol.kernels.graph import Graph, Value, Weight
from gambol.kernels.linear import linear
from gambol.kernels.lstm import recur, step


class KernelOps:
    """For one pass through one network. `rng` draws any dropout, and when `learning`, batch statistics are used."""

    def __init__(
        self, graph: Graph, weights: Mapping[str, Weight], rng: np.random.Generator | None, *, learning: bool = False
    ) -> None:
        self.graph, self.weights = graph, weights
        self._rng, self._learning = rng, learning

    def _pair(self, name: str | None, suffix: str = "") -> tuple[Weight, Weight]:
        return self.weights[f"{name}.weight{suffix}"], self.weights[f"{name}.bias{suffix}"]

    def linear(self, x: Value, name: str, activation: str = "none") -> Value:
        y = linear(self.graph, x, *self._pair(name), relu=activation == "relu")
        return y if activation in ("none", "relu") else self.activation(y, activation)

    def activation(self, x: Value, kind: str) -> Value:
        return activate(self.graph, x, kind)

    def add(self, a: Value, b: Value) -> Value:
        return shapes.add(self.graph, a, b)

    def concat(self, parts: Sequence[Value]) -> Value:
        return shapes.concat(self.graph, parts)

    def layer_norm(self, x: Value, name: str | None = None) -> Value:
        return norms.layer_norm(self.graph, x, *self._pair(name))

    def batch_renorm(self, x: Value, name: str) -> Value:
        running = norms.Statistics(
            *(self.weights[f"{name}.{part}"].data.reshape(-1) for part in norms.Statistics._fields)
        )
        return norms.batch_renorm(self.graph, x, *self._pair(name), running, learning=self._learning)

    def dropout(self, x: Value, rate: float) -> Value:
        return x if self._rng is None else norms.dropout(self.graph, x, rate, self._rng)

    def lstm(self, x: Value, memory: Value, name: str) -> tuple[Value, Value]:
        """One step for each column, with no gradient: the output, and the next memory."""
        output = memory.detached(slice(len(memory) // 2))
        sums = [
            linear(self.graph, *each) for each in ((x, *self._pair(name, "_ih")), (output, *self._pair(name, "_hh")))
        ]
        memory = step(self.graph, self.add(*sums), memory)
        return memory.detached(slice(len(output))), memory

    def lstm_over_sequences(self, x: Value, memory: Value, first: Value, name: str) -> Value:
        """They lie end to end, and start from `memory` in the columns that `first` marks."""
        sums = linear(self.graph, x, *self._pair(name, "_ih"))
        return recur(self.graph, sums, *self._pair(name, "_hh"), memory, first)
