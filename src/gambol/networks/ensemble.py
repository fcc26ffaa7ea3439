"""The action-value networks of the actor-critic learner."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gambol.config.network import NetworkConfig
from gambol.core.specs import ActionSpec, SensorSpec
from gambol.networks.body import build_front
from gambol.networks.dense import ACTIVATIONS, Dense, initial_weights
from gambol.networks.inputs import Inputs

_RENORM_MOMENTUM, _RENORM_EPSILON, _RENORM_WARMUP = 0.01, 1e-3, 100_000


class BatchRenorm(nn.Module):
    """Batch renormalisation (Ioffe 2017), with CrossQ's constants. Until its warm-up ends it is plain batch norm."""

    mean: Tensor
    variance: Tensor
    steps: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(width))
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("variance", torch.ones(width))
        self.register_buffer("steps", torch.zeros((), dtype=torch.int64))

    def forward(self, x: Tensor, *, learning: bool) -> Tensor:
        weight: Tensor = self.weight
        bias: Tensor = self.bias
        if learning and self.steps.add_(1) > _RENORM_WARMUP:
            variance, mean = torch.var_mean(x.detach(), 0, correction=0)
            spread = (self.variance + _RENORM_EPSILON).sqrt()
            bias = bias + weight * ((mean - self.mean) / spread).clamp(-5, 5)
            weight = weight * ((variance + _RENORM_EPSILON).sqrt() / spread).clamp(1 / 3, 3)
        return functional.batch_norm(
            x, self.mean, self.variance, weight, bias, learning, _RENORM_MOMENTUM, _RENORM_EPSILON
        )


class NormalizedBody(nn.Module):
    """Hidden layers with normalisation or dropout: DroQ's, CrossQ's, or SimBa's residual blocks (Lee et al. 2024)."""

    def __init__(self, sizes: Sequence[int], config: NetworkConfig, rng: np.random.Generator) -> None:
        super().__init__()
        self._form, self._dropout = config.critic_form, config.critic_dropout
        self._activate = ACTIVATIONS[config.activation].forward
        if self._form == "residual":
            width, blocks = sizes[1], len(sizes) - 1
            sizes = [sizes[0], width, *[4 * width, width] * blocks]
            norms: list[nn.Module] = [nn.LayerNorm(width) for _ in range(blocks + 1)]
        elif self._form == "batch_renorm":
            norms = [BatchRenorm(width) for width in sizes]
        else:
            norms = [nn.LayerNorm(width) if self._form == "layer_norm" else nn.Identity() for width in sizes[1:]]
        self.linears = nn.ModuleList(Dense.body(pair, "none", config.init, rng) for pair in pairwise(sizes))
        self.norms = nn.ModuleList(norms)

    def forward(self, x: Tensor, rng: np.random.Generator | None, *, learning: bool) -> Tensor:
        linears, norms = list(self.linears), list(self.norms)
        if self._form == "residual":
            x = linears[0](x)
            for norm, widen, narrow in zip(norms, linears[1::2], linears[2::2], strict=False):
                x = x + narrow(self._activate(self._drop(widen(norm(x)), rng)))
            x = norms[-1](x)
        elif self._form == "batch_renorm":
            x = norms[0](x, learning=learning)
            for linear, norm in zip(linears, norms[1:], strict=True):
                x = norm(self._activate(self._drop(linear(x), rng)), learning=learning)
        else:
            for linear, norm in zip(linears, norms, strict=True):
                x = self._activate(norm(self._drop(linear(x), rng)))
        return x

    def _drop(self, x: Tensor, rng: np.random.Generator | None) -> Tensor:
        if rng is None or not self._dropout:
            return x
        # A Poisson number of hits drops each unit independently, at far less cost than a draw for each.
        hits = rng.integers(x.numel(), size=rng.poisson(-math.log1p(-self._dropout) * x.numel()))
        keep = x.new_full((x.numel(),), 1 / (1 - self._dropout)).index_fill_(0, torch.from_numpy(hits).to(x.device), 0)
        return x * keep.view_as(x)


class Ensemble(nn.Module):
    """N critics. Each takes continuous actions as inputs, and has outputs for each discrete choice.

    Values are [N, B, S, C, Q]: S reward signals, C choices (1 without any), and Q quantiles.

    Attributes:
        front: the encoders and memory that they share, if there are any.
    """

    def __init__(
        self,
        sensors: Sequence[SensorSpec],
        actions: ActionSpec,
        signals: int,
        config: NetworkConfig,
        rng: np.random.Generator,
    ) -> None:
        super().__init__()
        self._shape = (signals, max(actions.choices, 1), config.quantiles)
        self.front, inputs = build_front(sensors, config, rng)
        plain = config.critic_form == "plain" and not config.critic_dropout
        sizes = [inputs + actions.continuous, *config.critic_widths]
        scheme = "xavier" if config.init == "normal" else config.init
        self._members: list[tuple[Dense | NormalizedBody, Dense]] = []
        for index in range(config.critics):
            body = (
                Dense.body(sizes, config.activation, config.init, rng) if plain else NormalizedBody(sizes, config, rng)
            )
            head = Dense([initial_weights((math.prod(self._shape), sizes[-1]), scheme, 1.0, rng)])
            self.add_module(f"q{index}", nn.ModuleDict({"body": body, "head": head}))
            self._members.append((body, head))

    def join(self, inputs: Inputs, continuous: Tensor) -> Tensor:
        """[B, features + n], which is what `forward` takes."""
        features = self.front.forward(inputs) if self.front else inputs
        assert isinstance(features, Tensor)
        return torch.cat([features, continuous], 1)

    def forward(
        self, x: Tensor, rng: np.random.Generator | None = None, *, learning: bool = False, first_only: bool = False
    ) -> Tensor:
        """The values for what `join` gives. `rng` draws the dropout, and when `learning`, batch statistics are used."""
        outputs = []
        for body, head in self._members[:1] if first_only else self._members:
            hidden = body.forward(x) if isinstance(body, Dense) else body.forward(x, rng, learning=learning)
            outputs.append(head.forward(hidden))
        return torch.stack(outputs).view(len(outputs), len(x), *self._shape)
