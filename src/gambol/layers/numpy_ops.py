"""The operations in NumPy, for acting. For a few rows, a call into torch costs more than a layer does."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gambol.core.types import Array
from gambol.layers.operations import COUNT_EPSILON, GELU_TERMS, IGNORED, LAYER_NORM_EPSILON, LEAKY_SLOPE

# As arrays, which NumPy need not convert at each call.
_ZERO, _HALF = np.array(0, np.float32), np.array(0.5, np.float32)


def _gelu(x: Array) -> Array:
    result: Array = 0.5 * x * (1 + np.tanh(x * (GELU_TERMS[0] + GELU_TERMS[1] * x * x)))
    return result


def _swish(x: Array) -> Array:
    half = x * _HALF  # x * sigmoid(x), in a form that cannot overflow.
    result: Array = np.tanh(half)
    result *= half
    result += half
    return result


ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, _ZERO),
    "swish": _swish,
    "elu": lambda x: np.maximum(x, np.expm1(np.minimum(x, _ZERO))),
    "gelu": _gelu,
    "leaky_relu": lambda x: np.maximum(x, LEAKY_SLOPE * x),
    "none": lambda x: x,
}


def _windows(x: Array, side: int, stride: int) -> Array:
    """A [B, channels, rows, columns, side, side] view of [B, channels, height, width]."""
    windows: Array = sliding_window_view(x, (side, side), (2, 3))
    return windows[:, :, ::stride, ::stride]


class NumpyOps:
    """It keeps only views of the weights, so it sees any change that is made to them in place."""

    def __init__(self, weights: Mapping[str, Array]) -> None:
        self.weights = weights
        self._linears: dict[str, tuple[Array, Array]] = {}
        for key, values in weights.items():
            name = key.removesuffix(".weight")
            if name != key and values.ndim == 2 and f"{name}.bias" in weights:
                # The bias is a row, since NumPy adds two arrays of one shape much faster than it broadcasts.
                self._linears[name] = (values.T, weights[f"{name}.bias"][None])

    def linear(self, x: Array, name: str, activation: str = "none") -> Array:
        weight, bias = self._linears[name]
        result: Array = x.dot(weight) if x.ndim == 2 else x @ weight
        result += bias
        return result if activation == "none" else ACTIVATIONS[activation](result)

    def activation(self, x: Array, kind: str) -> Array:
        return ACTIVATIONS[kind](x)

    def add(self, a: Array, b: Array) -> Array:
        total: Array = a + b
        return total

    def concat(self, parts: Sequence[Array]) -> Array:
        return np.concatenate(parts, axis=1)

    def layer_norm(self, x: Array, name: str | None = None) -> Array:
        centred = x - x.mean(-1, keepdims=True)
        result: Array = centred / np.sqrt(np.square(centred).mean(-1, keepdims=True) + LAYER_NORM_EPSILON)
        if name:
            result = result * self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]
        return result

    def flatten(self, x: Array) -> Array:
        return x.reshape(len(x), math.prod(x.shape[1:]))

    def conv(self, x: Array, name: str, stride: int, padding: int, activation: str = "none") -> Array:
        weight = self.weights[f"{name}.weight"]
        if padding:
            x = np.pad(x, [(0, 0), (0, 0), (padding, padding), (padding, padding)])
        windows = _windows(x, weight.shape[2], stride)
        rows, columns = windows.shape[2:4]
        # With the places last, the copy that this makes runs along the image's rows.
        patches = windows.transpose(0, 1, 4, 5, 2, 3).reshape(len(x), weight[0].size, rows * columns)
        result = weight.reshape(len(weight), -1) @ patches
        result += self.weights[f"{name}.bias"][:, None]
        return ACTIVATIONS[activation](result).reshape(len(x), len(weight), rows, columns)

    def max_pool(self, x: Array, side: int, stride: int) -> Array:
        windows = _windows(x, side, stride)
        largest: Array = np.max([windows[..., row, column] for row, column in np.ndindex(side, side)], axis=0)
        return largest

    def linear_beside(self, shared: Array, entities: Array, name: str, activation: str) -> Array:
        weight, bias = self._linears[name]
        width = shared.shape[1]
        common = shared.dot(weight[:width]) + bias
        return ACTIVATIONS[activation](entities @ weight[width:] + common[:, None])

    def presence(self, entities: Array, threshold: float) -> Array:
        present: Array = np.square(entities).sum(2) >= threshold
        return present.astype(np.float32)

    def attend(self, query: Array, key: Array, value: Array, present: Array, heads: int) -> Array:
        rows, count, width = query.shape
        query, key, value = (
            each.reshape(rows, count, heads, width // heads).swapaxes(1, 2) for each in (query, key, value)
        )
        scores = query @ key.swapaxes(2, 3) / math.sqrt(width) + (1 - present)[:, None, None] * IGNORED
        shares = np.exp(scores - scores.max(3, keepdims=True))
        shares /= shares.sum(3, keepdims=True)
        attended: Array = shares @ value
        return attended.swapaxes(1, 2).reshape(rows, count, width)

    def mean_of_present(self, entities: Array, present: Array) -> Array:
        mean: Array = (entities * present[..., None]).sum(1) / (present.sum(1, keepdims=True) + COUNT_EPSILON)
        return mean

    def generated_linear(self, x: Array, goal: Array, generate: Callable[[Array], Array], name: str) -> Array:
        bias = self.weights[f"{name}.bias"]
        matrices = generate(goal).reshape(*x.shape, len(bias))
        result: Array = (x[:, None] @ matrices)[:, 0] + bias
        return result

    def lstm(self, x: Array, memory: Array, name: str) -> tuple[Array, Array]:
        weights = self.weights
        n = memory.shape[1] // 2
        sums = x.dot(weights[f"{name}.weight_ih"].T)
        sums += memory[:, :n].dot(weights[f"{name}.weight_hh"].T)
        sums += weights[f"{name}.bias_ih"] + weights[f"{name}.bias_hh"]
        gates = np.tanh(sums * _HALF) * _HALF + _HALF  # The sigmoid, in a form that cannot overflow.
        cell = gates[:, n : 2 * n] * memory[:, n:] + gates[:, :n] * np.tanh(sums[:, 2 * n : 3 * n])
        memory = np.concatenate([gates[:, 3 * n :] * np.tanh(cell), cell], axis=1)
        return memory[:, :n], memory

    def own_encoder(self, parts: Sequence[Array], name: str) -> Array:
        raise TypeError("a user's own encoder runs only in torch")
