"""The operations that layers are written in. Each target, such as torch, NumPy or ONNX, implements them once.

A layer never looks inside a value, and refers to its weights by name. B counts rows, and E entities.
"""

import math
from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

Value = TypeVar("Value")

# GELU is in its tanh form, since the oldest Unity runtime has no error function.
GELU_TERMS = (math.sqrt(2 / math.pi), 0.044715 * math.sqrt(2 / math.pi))
LEAKY_SLOPE = 0.01
LAYER_NORM_EPSILON = 1e-5
RENORM_MOMENTUM = 0.01
RENORM_EPSILON = 1e-3
RENORM_WARMUP = 100_000  # Updates.
IGNORED = -1e6  # Added to the attention score of an entity that is absent.
COUNT_EPSILON = 1e-7
FORBIDDEN = -1e8  # The logit of a masked choice. Finite, so that 0 * log(0) stays 0.
HALF_LOG_TAU = 0.5 * math.log(math.tau)


def dropout_draws(units: int, rate: float) -> int:
    """How many gaps between dropped units to draw. They fall short of the last unit once in a billion times."""
    expected = units * rate
    return math.ceil(expected + 6 * math.sqrt(expected) + 16)


class DenseOps(Protocol[Value]):
    """What fully connected layers need."""

    def linear(self, x: Value, name: str, activation: str = "none") -> Value:
        """activation(x W' + b) over the last axis. `name.weight` is [outputs, inputs], and `name.bias` [outputs]."""

    def activation(self, x: Value, kind: str) -> Value:
        """`tanh`, `relu`, `swish`, `elu`, `gelu`, `leaky_relu` or `none`."""

    def add(self, a: Value, b: Value) -> Value:
        """Of two values of one shape."""

    def concat(self, parts: Sequence[Value]) -> Value:
        """Along the axis that follows the rows."""

    def layer_norm(self, x: Value, name: str | None = None) -> Value:
        """Standardise the last axis. Given a name, then scale by `name.weight` and add `name.bias`, both [width]."""


class CriticOps(DenseOps[Value], Protocol[Value]):
    """What only training needs. The target knows whether a pass is one that learns, and what draws its noise."""

    def batch_renorm(self, x: Value, name: str) -> Value:
        """Batch renormalisation (Ioffe 2017) of [B, width]. Until its warm-up ends it is plain batch norm.

        `name.weight` and `name.bias` are trained. `name.mean`, `name.variance` and `name.steps` are its statistics.
        """

    def dropout(self, x: Value, rate: float) -> Value:
        """Zero this share of the units, which is above 0, and divide the others by 1 - rate."""


class BodyOps(DenseOps[Value], Protocol[Value]):
    """What encoders and memory need."""

    def flatten(self, x: Value) -> Value:
        """To [B, size]."""

    def conv(self, x: Value, name: str, stride: int, padding: int, activation: str = "none") -> Value:
        """Of [B, channels, height, width]. `name.weight` is [filters, channels, side, side], `name.bias` [filters]."""

    def max_pool(self, x: Value, side: int, stride: int) -> Value:
        """Of [B, channels, height, width], without padding."""

    def linear_beside(self, shared: Value, entities: Value, name: str, activation: str) -> Value:
        """`linear` of each of [B, E, n] entities, with its row's [B, m] `shared` values before its own."""

    def presence(self, entities: Value, threshold: float) -> Value:
        """[B, E]: 1 for each of [B, E, n] entities whose squared length reaches the threshold, and 0 for the rest."""

    def attend(self, query: Value, key: Value, value: Value, present: Value, heads: int) -> Value:
        """Multi-head attention among the entities that are [B, E] present. The rest, and the result, are [B, E, width].

        Scores are divided by the root of the whole width, as ML-Agents does.
        """

    def mean_of_present(self, entities: Value, present: Value) -> Value:
        """[B, width], from [B, E, width] and [B, E]. It is 0 where none is present."""

    def generated_linear(self, x: Value, goal: Value, generate: Callable[[Value], Value], name: str) -> Value:
        """x M + `name.bias`, where each row has its own M: its row of `generate(goal)`, as [inputs, outputs]."""

    def lstm(self, x: Value, memory: Value, name: str) -> tuple[Value, Value]:
        """One step: the [B, n] output, and the next [B, 2n] memory, which is the output and then the cell.

        `name.weight_ih` is [4n, inputs], `name.weight_hh` [4n, n], and `name.bias_ih` and `name.bias_hh` [4n]. The
        gates are in torch's order: input, forget, cell, output.
        """

    def own_encoder(self, parts: Sequence[Value], name: str) -> Value:
        """[B, width], from the user's torch module of this name."""
