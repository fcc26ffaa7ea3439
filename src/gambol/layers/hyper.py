"""A layer whose weights are made from a goal (Ha et al. 2016)."""

import math

import numpy as np

from gambol.layers.dense import hidden_layers, init_hidden_layers
from gambol.layers.initializer import Initializer
from gambol.layers.operations import BodyOps, Value


def hyper_layer(ops: BodyOps[Value], x: Value, goal: Value, name: str, activation: str) -> Value:
    """[B, outputs], from [B, inputs] and [B, goal_width]."""

    def generate(goals: Value) -> Value:
        code = hidden_layers(ops, goals, f"{name}.hidden", 2, "swish")
        return ops.linear(ops.layer_norm(code), f"{name}.generator")

    return ops.activation(ops.generated_linear(x, goal, generate, name), activation)


def init_hyper_layer(init: Initializer, name: str, inputs: int, outputs: int, goal_width: int) -> None:
    init.add(f"{name}.bias", np.zeros(outputs))
    init_hidden_layers(init, f"{name}.hidden", [goal_width, outputs, outputs], "normal")
    weight = init.rng.uniform(-1, 1, (inputs * outputs, outputs)) / math.sqrt(inputs * outputs)
    init.add_linear(f"{name}.generator", weight)
