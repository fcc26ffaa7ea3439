"""The operations in torch, which autograd differentiates."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gambol.layers.operations import (
    COUNT_EPSILON,
    IGNORED,
    LAYER_NORM_EPSILON,
    LEAKY_SLOPE,
    RENORM_EPSILON,
    RENORM_MOMENTUM,
    RENORM_WARMUP,
    dropout_draws,
)
from gambol.networks.inputs import SensorInputs
from gambol.networks.weights import to_tensor

_FEW_ROWS = 16
_LARGE_LAYER = 1 << 20  # Weights.
_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "tanh": torch.tanh,
    "relu": torch.relu,
    "swish": functional.silu,
    "elu": functional.elu,
    "gelu": partial(functional.gelu, approximate="tanh"),
    "leaky_relu": partial(functional.leaky_relu, negative_slope=LEAKY_SLOPE),
    "none": lambda x: x,
}
# For a layer's fresh output. In place stays in the cache.
_OVERWRITING: dict[str, Callable[[Tensor], Tensor]] = {
    **_ACTIVATIONS,
    "relu": torch.relu_,
    "leaky_relu": partial(functional.leaky_relu_, negative_slope=LEAKY_SLOPE),
}


class TorchOps:
    """For one pass through a network."""

    def __init__(
        self,
        weights: Mapping[str, Tensor],
        modules: Mapping[str, nn.Module],
        *,
        rng: np.random.Generator | None = None,
        learning: bool = False,
        sequences: SensorInputs | None = None,
    ) -> None:
        """
        Args:
            weights: the parameters, by name.
            modules: those that hold statistics, and a user's encoder.
            rng: draws the dropout, which is off without it.
            learning: use the batch's statistics, and move the running ones.
            sequences: how the rows form sequences for the LSTM. Without it, each row is one step.
        """
        self._weights = weights
        self._modules = modules
        self._rng = rng
        self._learning = learning
        self._sequences = sequences

    def _layer(self, name: str) -> tuple[Tensor, Tensor]:
        return self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]

    def linear(self, x: Tensor, name: str, activation: str = "none") -> Tensor:
        weight, bias = self._layer(name)
        if weight.numel() >= _LARGE_LAYER and x.ndim == 2 and len(x) <= _FEW_ROWS:
            # This way round, BLAS reads the weights once and does not pack them first.
            return _OVERWRITING[activation](torch.addmm(bias[:, None], weight, x.T).T.contiguous())
        return _OVERWRITING[activation](functional.linear(x, weight, bias))

    def activation(self, x: Tensor, kind: str) -> Tensor:
        return _ACTIVATIONS[kind](x)

    def add(self, a: Tensor, b: Tensor) -> Tensor:
        return a + b

    def concat(self, parts: Sequence[Tensor]) -> Tensor:
        return torch.cat(list(parts), 1)

    def layer_norm(self, x: Tensor, name: str | None = None) -> Tensor:
        weight, bias = self._layer(name) if name else (None, None)
        return functional.layer_norm(x, x.shape[-1:], weight, bias, LAYER_NORM_EPSILON)

    def batch_renorm(self, x: Tensor, name: str) -> Tensor:
        weight, bias = self._layer(name)
        running_mean, running_variance, steps = self._modules[name].buffers()
        if self._learning:
            is_warm = steps.add_(1) > RENORM_WARMUP  # To branch on it would wait for a GPU.
            variance, mean = torch.var_mean(x.detach(), 0, correction=0)
            spread = (running_variance + RENORM_EPSILON).sqrt()
            bias = bias + weight * ((mean - running_mean) / spread).clamp(-5, 5).where(is_warm, 0)
            weight = weight * ((variance + RENORM_EPSILON).sqrt() / spread).clamp(1 / 3, 3).where(is_warm, 1)
        return functional.batch_norm(
            x, running_mean, running_variance, weight, bias, self._learning, RENORM_MOMENTUM, RENORM_EPSILON
        )

    def dropout(self, x: Tensor, rate: float) -> Tensor:
        rng = self._rng
        if rng is None:
            return x
        # The gaps between dropped units are geometric, and far fewer than the units.
        gaps = np.floor(np.log1p(-rng.random(dropout_draws(x.numel(), rate))) / math.log1p(-rate))
        places = np.cumsum(gaps + 1) - 1
        hits = places[places < x.numel()].astype(np.int64)
        keep = x.new_full((x.numel(),), 1 / (1 - rate)).index_fill_(0, to_tensor(hits, x.device), 0)
        return x * keep.view_as(x)

    def flatten(self, x: Tensor) -> Tensor:
        return x.flatten(1)

    def conv(self, x: Tensor, name: str, stride: int, padding: int, activation: str = "none") -> Tensor:
        return _OVERWRITING[activation](functional.conv2d(x, *self._layer(name), stride, padding))

    def max_pool(self, x: Tensor, side: int, stride: int) -> Tensor:
        return functional.max_pool2d(x, side, stride)

    def linear_beside(self, shared: Tensor, entities: Tensor, name: str, activation: str) -> Tensor:
        weight, bias = self._layer(name)
        width = shared.shape[1]
        common = functional.linear(shared, weight[:, :width], bias)[:, None]  # The same for every entity.
        return _OVERWRITING[activation](functional.linear(entities, weight[:, width:]) + common)

    def presence(self, entities: Tensor, threshold: float) -> Tensor:
        return (entities.square().sum(2) >= threshold).float()

    def attend(self, query: Tensor, key: Tensor, value: Tensor, present: Tensor, heads: int) -> Tensor:
        rows, count, width = query.shape
        query, key, value = (
            each.view(rows, count, heads, width // heads).transpose(1, 2) for each in (query, key, value)
        )
        scores = query @ key.transpose(2, 3) / math.sqrt(width) + (1 - present)[:, None, None] * IGNORED
        return (scores.softmax(3) @ value).transpose(1, 2).flatten(2)

    def mean_of_present(self, entities: Tensor, present: Tensor) -> Tensor:
        return (entities * present[..., None]).sum(1) / (present.sum(1, keepdim=True) + COUNT_EPSILON)

    def generated_linear(self, x: Tensor, goal: Tensor, generate: Callable[[Tensor], Tensor], name: str) -> Tensor:
        bias = self._weights[f"{name}.bias"]
        shape = (-1, x.shape[1], len(bias))
        if goal.is_cpu and not goal.requires_grad:
            # Goals are usually a few categories, and making a matrix costs `outputs` times as much as using it.
            rows = np.ascontiguousarray(goal.numpy()).view(f"V{goal.shape[1] * 4}").ravel()
            _, first, kind = np.unique(rows, return_index=True, return_inverse=True)
            if len(first) <= _FEW_ROWS:
                products = x @ generate(goal[torch.from_numpy(first)]).view(shape)
                return products[torch.from_numpy(kind), torch.arange(len(x))] + bias
        return (x[:, None] @ generate(goal).view(shape))[:, 0] + bias

    def lstm(self, x: Tensor, memory: Tensor, name: str) -> tuple[Tensor, Tensor]:
        """Over sequences, `memory` has a row for each, and the outputs are those at the wanted places."""
        weights = [self._weights[f"{name}.{role}"] for role in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")]
        width = memory.shape[1] // 2
        state = memory.split_with_sizes([width, width], 1)
        sequences = self._sequences
        if sequences is None or sequences.places is None:
            memory = torch.cat(torch.lstm_cell(x, state, *weights), 1)
            return memory[:, :width], memory
        grid = x.new_zeros(sequences.length * len(memory), x.shape[1]).index_copy_(0, sequences.places, x)
        outputs, *last = torch.lstm(
            grid.view(sequences.length, len(memory), -1),
            [half.contiguous()[None] for half in state],
            weights,
            has_biases=True,
            num_layers=1,
            dropout=0.0,
            train=True,
            bidirectional=False,
            batch_first=False,
        )
        wanted = sequences.places if sequences.wanted is None else sequences.wanted
        return outputs.flatten(0, 1).index_select(0, wanted), torch.cat(last, 2)[0]

    def own_encoder(self, parts: Sequence[Tensor], name: str) -> Tensor:
        encoded: Tensor = self._modules[name](*(part.clone(memory_format=torch.contiguous_format) for part in parts))
        return encoded
