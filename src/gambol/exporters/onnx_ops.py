"""The layers' operations as ONNX nodes, in the forms that Unity's own exports use."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from gambol.core.types import Array
from gambol.exporters.heads import lstm_gates
from gambol.exporters.onnx_builder import GraphBuilder
from gambol.layers.operations import COUNT_EPSILON, GELU_TERMS, IGNORED, LAYER_NORM_EPSILON, LEAKY_SLOPE


class Node(NamedTuple):
    """A value's name in the graph, and its shape without the batch axis."""

    name: str
    shape: tuple[int, ...]


def gemm(graph: GraphBuilder, x: str, weight: Array, bias: Array) -> str:
    """x W' + b, for [batch, inputs]."""
    return graph.op("Gemm", x, graph.constant(weight), graph.constant(bias), alpha=1.0, beta=1.0, transB=1)


def _slid(sides: Sequence[int], window: int, stride: int, padding: int) -> tuple[int, ...]:
    return tuple((side + 2 * padding - window) // stride + 1 for side in sides)


def _window(side: int, stride: int, padding: int) -> dict[str, list[int]]:
    return {"kernel_shape": [side] * 2, "strides": [stride] * 2, "pads": [padding] * 4}


class OnnxOps:
    def __init__(
        self, graph: GraphBuilder, weights: Mapping[str, Array], embed: Callable[[Sequence[Node], str], Node]
    ) -> None:
        """`embed` adds the user's module of a given name to the graph."""
        self._graph = graph
        self._weights = weights
        self._embed = embed

    def _layer(self, name: str) -> tuple[Array, Array]:
        return self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]

    def linear(self, x: Node, name: str, activation: str = "none") -> Node:
        graph = self._graph
        weight, bias = self._layer(name)
        if len(x.shape) == 1:
            result = gemm(graph, x.name, weight, bias)
        else:
            result = graph.op("Add", graph.op("MatMul", x.name, graph.constant(weight.T)), graph.constant(bias))
        return self.activation(Node(result, (*x.shape[:-1], len(bias))), activation)

    def activation(self, x: Node, kind: str) -> Node:
        return Node(self._activate(x.name, kind), x.shape)

    def _activate(self, x: str, kind: str) -> str:
        graph = self._graph
        if kind == "swish":
            return graph.op("Mul", x, graph.op("Sigmoid", x))
        if kind == "gelu":
            cubic = graph.scalar("Mul", graph.op("Mul", x, x), GELU_TERMS[1])
            gate = graph.op("Tanh", graph.op("Mul", x, graph.scalar("Add", cubic, GELU_TERMS[0])))
            return graph.op("Mul", graph.scalar("Mul", x, 0.5), graph.scalar("Add", gate, 1))
        if kind == "leaky_relu":
            return graph.op("LeakyRelu", x, alpha=LEAKY_SLOPE)
        if kind == "none":
            return x
        return graph.op(kind.capitalize(), x)

    def add(self, a: Node, b: Node) -> Node:
        return Node(self._graph.op("Add", a.name, b.name), a.shape)

    def concat(self, parts: Sequence[Node]) -> Node:
        shape = (sum(part.shape[0] for part in parts), *parts[0].shape[1:])
        return Node(self._graph.concat([part.name for part in parts]), shape)

    def layer_norm(self, x: Node, name: str | None = None) -> Node:
        graph = self._graph
        centred = graph.op("Sub", x.name, graph.op("ReduceMean", x.name, axes=[-1], keepdims=1))
        variance = graph.op("ReduceMean", graph.op("Mul", centred, centred), axes=[-1], keepdims=1)
        result = graph.op("Div", centred, graph.op("Sqrt", graph.scalar("Add", variance, LAYER_NORM_EPSILON)))
        if name:
            weight, bias = map(graph.constant, self._layer(name))
            result = graph.op("Add", graph.op("Mul", result, weight), bias)
        return Node(result, x.shape)

    def flatten(self, x: Node) -> Node:
        if len(x.shape) == 1:
            return x
        size = math.prod(x.shape)
        return Node(self._graph.reshape(x.name, size), (size,))

    def conv(self, x: Node, name: str, stride: int, padding: int, activation: str = "none") -> Node:
        graph = self._graph
        weight, bias = self._layer(name)
        side = weight.shape[2]
        inputs = (x.name, graph.constant(weight), graph.constant(bias))
        result = graph.op("Conv", *inputs, dilations=[1, 1], group=1, **_window(side, stride, padding))
        return self.activation(Node(result, (len(bias), *_slid(x.shape[1:], side, stride, padding))), activation)

    def max_pool(self, x: Node, side: int, stride: int) -> Node:
        result = self._graph.op("MaxPool", x.name, **_window(side, stride, 0))
        return Node(result, (x.shape[0], *_slid(x.shape[1:], side, stride, 0)))

    def linear_beside(self, shared: Node, entities: Node, name: str, activation: str) -> Node:
        graph = self._graph
        count, width = entities.shape
        repeated = graph.concat([graph.reshape(shared.name, 1, *shared.shape)] * count)
        joined = Node(graph.op("Concat", repeated, entities.name, axis=2), (count, shared.shape[0] + width))
        return self.linear(joined, name, activation)

    def presence(self, entities: Node, threshold: float) -> Node:
        graph = self._graph
        squared_lengths = graph.op("ReduceSum", graph.op("Mul", entities.name, entities.name), axes=[2], keepdims=0)
        return Node(graph.op("Sub", graph.constant([1]), graph.below(squared_lengths, threshold)), entities.shape[:1])

    def attend(self, query: Node, key: Node, value: Node, present: Node, heads: int) -> Node:
        graph = self._graph
        count, width = query.shape

        def by_head(x: Node) -> str:
            return graph.op("Transpose", graph.reshape(x.name, count, heads, width // heads), perm=[0, 2, 1, 3])

        scores = graph.op("MatMul", by_head(query), graph.op("Transpose", by_head(key), perm=[0, 1, 3, 2]))
        absent = graph.op("Sub", graph.constant([1]), present.name)
        ignored = graph.scalar("Mul", graph.reshape(absent, 1, 1, count), IGNORED)
        shares = graph.op("Softmax", graph.op("Add", graph.scalar("Div", scores, math.sqrt(width)), ignored), axis=3)
        attended = graph.op("Transpose", graph.op("MatMul", shares, by_head(value)), perm=[0, 2, 1, 3])
        return Node(graph.reshape(attended, count, width), query.shape)

    def mean_of_present(self, entities: Node, present: Node) -> Node:
        graph = self._graph
        kept = graph.op("Mul", entities.name, graph.reshape(present.name, *present.shape, 1))
        total = graph.op("ReduceSum", kept, axes=[1], keepdims=0)
        count = graph.op("ReduceSum", present.name, axes=[1], keepdims=1)
        return Node(graph.op("Div", total, graph.scalar("Add", count, COUNT_EPSILON)), entities.shape[1:])

    def generated_linear(self, x: Node, goal: Node, generate: Callable[[Node], Node], name: str) -> Node:
        graph = self._graph
        bias = self._weights[f"{name}.bias"]
        flat = generate(goal).name
        product = graph.op("MatMul", graph.reshape(x.name, 1, *x.shape), graph.reshape(flat, *x.shape, len(bias)))
        return Node(graph.op("Add", graph.reshape(product, len(bias)), graph.constant(bias)), bias.shape)

    def lstm(self, x: Node, memory: Node, name: str) -> tuple[Node, Node]:
        """From basic operators. Every Unity backend has these operators, and not all have LSTM."""
        graph = self._graph
        n = memory.shape[0] // 2
        weights, bias = lstm_gates(self._weights, name)
        both = graph.concat([x.name, graph.columns(memory.name, 0, n)])

        def gate(index: int, activation: str) -> str:
            rows = slice(index * n, (index + 1) * n)
            product = graph.op("Gemm", both, graph.constant(weights[rows]), graph.constant(bias[rows]), transB=1)
            return graph.op(activation, product)

        input_gate = gate(0, "Sigmoid")
        forget_gate = gate(1, "Sigmoid")
        candidate = gate(2, "Tanh")
        output_gate = gate(3, "Sigmoid")
        kept = graph.op("Mul", forget_gate, graph.columns(memory.name, n, 2 * n))
        cell = graph.op("Add", kept, graph.op("Mul", input_gate, candidate))
        output = graph.op("Mul", output_gate, graph.op("Tanh", cell))
        return Node(output, (n,)), Node(graph.concat([output, cell]), memory.shape)

    def own_encoder(self, parts: Sequence[Node], name: str) -> Node:
        return self._embed(parts, name)
