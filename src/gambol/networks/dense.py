"""Fully connected layers."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gambol.core.types import Array
from gambol.networks.inputs import Inputs

# GELU in its tanh form, since the oldest Unity runtime has no error function.
GELU_TERMS = (math.sqrt(2 / math.pi), 0.044715 * math.sqrt(2 / math.pi))


class _Activation(NamedTuple):
    forward: Callable[[Tensor], Tensor]
    on_arrays: Callable[[Array], Array]


def _gelu_on_arrays(x: Array) -> Array:
    result: Array = 0.5 * x * (1 + np.tanh(x * (GELU_TERMS[0] + GELU_TERMS[1] * x * x)))
    return result


def _swish_on_arrays(x: Array) -> Array:
    half = x * 0.5  # x * sigmoid(x), in a form that cannot overflow.
    result: Array = half * np.tanh(half) + half
    return result


ACTIVATIONS = {
    "tanh": _Activation(torch.tanh, np.tanh),
    "relu": _Activation(torch.relu, lambda x: np.maximum(x, 0)),
    "swish": _Activation(functional.silu, _swish_on_arrays),
    "elu": _Activation(functional.elu, lambda x: np.maximum(x, np.expm1(np.minimum(x, 0)))),
    "gelu": _Activation(partial(functional.gelu, approximate="tanh"), _gelu_on_arrays),
    "leaky_relu": _Activation(functional.leaky_relu, lambda x: np.maximum(x, 0.01 * x)),
    "none": _Activation(lambda x: x, lambda x: x),
}


def initial_weights(shape: tuple[int, int], scheme: str, gain: float, rng: np.random.Generator) -> Array:
    """An [outputs, inputs] matrix: `orthogonal`, `normal` or `uniform` scaled by fan-in, or `xavier` uniform."""
    outputs, inputs = shape
    if scheme == "uniform":
        return gain * rng.uniform(-1, 1, shape) / math.sqrt(inputs)
    if scheme == "xavier":
        return gain * math.sqrt(6 / (inputs + outputs)) * rng.uniform(-1, 1, shape)
    draws = rng.standard_normal(shape)
    if scheme == "normal" or not outputs:
        return gain * draws / math.sqrt(inputs)
    # Through torch, whose thread count the run controls: the result can depend on it.
    q, r = torch.linalg.qr(torch.tensor(draws if outputs >= inputs else draws.T))
    basis: Array = (q * r.diagonal().sign()).numpy()
    return gain * (basis if outputs >= inputs else basis.T)


class Dense(nn.Module):
    """Linear layers, each followed by the activation. With no layers it passes its input on."""

    def __init__(self, weights: Sequence[Array], activation: str = "none") -> None:
        super().__init__()
        self.activation = activation
        self._activation = ACTIVATIONS[activation]
        # A plain list, because a Module's own attribute lookup is slower than a small layer.
        self.layers: list[tuple[nn.Parameter, nn.Parameter]] = []
        self._views: list[tuple[Array, Array]] = []
        self._viewed = 0
        for index, matrix in enumerate(weights):
            weight = nn.Parameter(torch.tensor(np.ascontiguousarray(matrix, np.float32)))
            bias = nn.Parameter(torch.zeros(len(matrix)))
            self.register_parameter(f"weight{index}", weight)
            self.register_parameter(f"bias{index}", bias)
            self.layers.append((weight, bias))

    @staticmethod
    def body(sizes: Sequence[int], activation: str, scheme: str, rng: np.random.Generator) -> "Dense":
        """Hidden layers from `sizes[0]` inputs through each later size."""
        gain = math.sqrt(2) if scheme == "orthogonal" else 1.0
        dense = Dense([initial_weights((b, a), scheme, gain, rng) for a, b in pairwise(sizes)], activation)
        if scheme == "uniform":
            for weight, bias in dense.layers:
                bias.data.copy_(torch.tensor(rng.uniform(-1, 1, len(bias)) / math.sqrt(weight.shape[1])))
        return dense

    def forward(self, x: Inputs) -> Tensor:
        assert isinstance(x, Tensor)
        activate = (
            torch.relu_ if self.activation == "relu" else self._activation.forward
        )  # In place stays in the cache.
        for weight, bias in self.layers:
            x = activate(functional.linear(x, weight, bias))
        return x

    def on_arrays(self, x: Array) -> Array:
        """`forward` in NumPy, for weights on the CPU. For a few rows, a call into torch costs more than the layer."""
        if self.layers and self._viewed != (address := self.layers[0][0].data_ptr()):  # An optimiser moves them once.
            self._viewed = address
            self._views = [(weight.data.numpy().T, bias.data.numpy()) for weight, bias in self.layers]
        for weight, bias in self._views:
            x = self._activation.on_arrays(x.dot(weight) + bias)
        return x
