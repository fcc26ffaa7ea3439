"""The layers' operations as lines of GDScript, each a call to a function in `runtime.gd`, for one agent."""

import base64
import json
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from gambol.core.errors import InputError
from gambol.core.types import Array
from gambol.exporters.heads import lstm_gates
from gambol.layers.operations import GELU_TERMS, LAYER_NORM_EPSILON

_BLOCK = 4  # Godot multiplies a 4 by 4 `Projection` and a `Vector4` in one step of its interpreter.
# Each as an expression of `v`.
ACTIVATIONS = {
    "tanh": "tanh(v)",
    "relu": "maxf(v, 0.0)",
    "swish": "v * (0.5 + 0.5 * tanh(0.5 * v))",
    "elu": "v if v > 0.0 else exp(v) - 1.0",
    "gelu": f"0.5 * v * (1.0 + tanh(v * ({GELU_TERMS[0]!r} + {GELU_TERMS[1]!r} * v * v)))",
    "exp": "exp(v)",
    "square": "v * v",
    "root": "sqrt(v)",
}


class Inexpressible(InputError):
    """Its message names the part of the network that a format has no way to hold."""


def literal(value: Any) -> str:
    """JSON is GDScript too, and in ASCII no text can end its string or its line."""
    if isinstance(value, float) and math.isinf(value):
        return "INF" if value > 0 else "-INF"
    return json.dumps(value, ensure_ascii=True)


def as_blocks(weight: Array) -> Array:
    """[rows / 4, columns / 4, 4, 4] from [rows, columns], padded with zeros. Each block is in columns."""
    padded = np.pad(weight, [(0, -size % _BLOCK) for size in weight.shape])
    rows, columns = (size // _BLOCK for size in padded.shape)
    return padded.reshape(rows, _BLOCK, columns, _BLOCK).transpose(0, 2, 3, 1)


def _packed(values: Array) -> str:
    return base64.b64encode(np.ascontiguousarray(values, "<f4").tobytes()).decode()


class GdScriptOps:
    """A value is the name of a `PackedFloat32Array`.

    Attributes:
        lines: the statements so far.
        vectors, matrices: the constants that they refer to, as base64.
        activations: those that they call.
    """

    def __init__(self, weights: Mapping[str, Array]) -> None:
        self._weights = weights
        self.lines: list[str] = []
        self.vectors: list[str] = []
        self.matrices: list[str] = []
        self.activations: set[str] = set()

    def let(self, expression: str) -> str:
        name = f"x{len(self.lines)}"
        self.lines.append(f"var {name}: PackedFloat32Array = {expression}")
        return name

    def call(self, function: str, *arguments: object) -> str:
        return self.let(
            f"_{function}({', '.join(each if isinstance(each, str) else literal(each) for each in arguments)})"
        )

    def vector(self, values: Array) -> str:
        self.vectors.append(_packed(values))
        return f"_vectors[{len(self.vectors) - 1}]"

    def affine(self, x: str, weight: Array, bias: Array) -> str:
        self.matrices.append(_packed(as_blocks(weight)))
        return self.call("linear", x, f"_matrices[{len(self.matrices) - 1}]", self.vector(bias))

    def linear(self, x: str, name: str, activation: str = "none") -> str:
        result = self.affine(x, self._weights[f"{name}.weight"], self._weights[f"{name}.bias"])
        return self.activation(result, activation)

    def activation(self, x: str, kind: str) -> str:
        if kind == "none":
            return x
        self.activations.add(kind)
        return self.call(kind, x)

    def add(self, a: str, b: str) -> str:
        return self.call("sum", a, b)

    def concat(self, parts: Sequence[str]) -> str:
        return parts[0] if len(parts) == 1 else self.let(" + ".join(parts))

    def layer_norm(self, x: str, name: str | None = None) -> str:
        result = self.call("layer_norm", x, LAYER_NORM_EPSILON)
        if not name:
            return result
        return self.call(
            "rescaled", result, *(self.vector(self._weights[f"{name}.{part}"]) for part in ("weight", "bias"))
        )

    def flatten(self, x: str) -> str:
        return x

    def generated_linear(self, x: str, goal: str, generate: Callable[[str], str], name: str) -> str:
        return self.call("generated_linear", x, generate(goal), self.vector(self._weights[f"{name}.bias"]))

    def lstm(self, x: str, memory: str, name: str) -> tuple[str, str]:
        width = self._weights[f"{name}.weight_hh"].shape[1]
        both = self.let(f"{x} + {memory}.slice(0, {width})")
        sums = self.affine(both, *lstm_gates(self._weights, name))
        state = self.call("lstm", sums, memory)
        return self.let(f"{state}.slice(0, {width})"), state

    def conv(self, *_: object, **__: object) -> NoReturn:
        raise Inexpressible("a convolution")

    def attend(self, *_: object, **__: object) -> NoReturn:
        raise Inexpressible("attention over a list of entities")

    def own_encoder(self, *_: object, **__: object) -> NoReturn:
        raise Inexpressible("an encoder of your own (network.encoder)")

    max_pool = conv
    linear_beside = presence = mean_of_present = attend
