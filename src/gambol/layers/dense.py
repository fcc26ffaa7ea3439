"""Fully connected layers: the hidden stack of an actor or a value network."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from gambol.config.network import NetworkConfig
from gambol.layers.initializer import Initializer
from gambol.layers.operations import DenseOps, Value


def hidden_layers(ops: DenseOps[Value], x: Value, name: str, depth: int, activation: str) -> Value:
    """The linear layers `name.0`, `name.1` and so on, each followed by the activation."""
    for index in range(depth):
        x = ops.linear(x, f"{name}.{index}", activation)
    return x


def body_layers(ops: DenseOps[Value], x: Value, depth: int, config: NetworkConfig) -> Value:
    """A body's `hidden` layers. With `layer_norm` they are PQN's (Gallici et al. 2025)."""
    if not config.layer_norm:
        return hidden_layers(ops, x, "hidden", depth, config.activation)
    for index in range(depth):
        x = ops.layer_norm(ops.linear(x, f"hidden.{index}"), f"norm.{index}")
        x = ops.activation(x, config.activation)
    return x


def init_body_layers(init: Initializer, sizes: Sequence[int], config: NetworkConfig) -> None:
    init_hidden_layers(init, "hidden", sizes, config.init)
    if config.layer_norm:
        for index, width in enumerate(sizes[1:]):
            init_layer_norm(init, f"norm.{index}", width)


def init_layer_norm(init: Initializer, name: str, width: int) -> None:
    init.add(f"{name}.weight", np.ones(width))
    init.add(f"{name}.bias", np.zeros(width))


def init_hidden_layers(init: Initializer, name: str, sizes: Sequence[int], scheme: str) -> int:
    """From `sizes[0]` inputs through each later size. Returns the last."""
    init_linears(init, [f"{name}.{index}" for index in range(len(sizes) - 1)], sizes, scheme)
    return sizes[-1]


def init_linears(init: Initializer, names: Sequence[str], sizes: Sequence[int], scheme: str) -> None:
    """A chain of layers, one for each name, with the gain and biases that suit hidden ones."""
    gain = math.sqrt(2) if scheme == "orthogonal" else 1.0
    weights = [init.matrix((outputs, inputs), scheme, gain) for inputs, outputs in pairwise(sizes)]
    for name, weight in zip(names, weights, strict=True):
        outputs, inputs = weight.shape
        bias = None
        if scheme == "uniform":
            bias = init.rng.uniform(-1, 1, (outputs,)) / math.sqrt(inputs)
        init.add_linear(name, weight, bias)


def perceptron(ops: DenseOps[Value], x: Value, depth: int, activation: str) -> Value:
    """The `hidden` layers, then the linear `head`: the whole of a plain actor or value network."""
    return ops.linear(hidden_layers(ops, x, "hidden", depth, activation), "head")
