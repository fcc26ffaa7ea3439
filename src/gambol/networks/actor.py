"""The network that maps encoded observations to the parameters of the action distribution."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from gambol.config.behavior import NetworkConfig
from gambol.core.specs import ActionSpec
from gambol.core.types import Array
from gambol.networks.dense import Dense, initial_weights
from gambol.networks.distributions import FORBIDDEN, Scored, score_categorical, score_gaussian
from gambol.networks.weights import to_tensor

# Multiplications in one layer. Above this, NumPy's BLAS starts threads of its own, which fight the simulator's.
_SMALL_PRODUCT = 2**18


class Heads(NamedTuple):
    """`mean` [B, n], `log_std` [B, n] or [1, n], and `logits` [B, choices]. Unused parts have no columns."""

    mean: Tensor
    log_std: Tensor
    logits: Tensor


class Actor(nn.Module):
    """A body, then one linear layer whose columns are the mean, the log spread (if it varies) and logits."""

    def __init__(self, inputs: int, actions: ActionSpec, config: NetworkConfig, rng: np.random.Generator) -> None:
        super().__init__()
        self.actions = actions
        self.log_std_bounds = config.log_std_bounds
        self.varying_std = config.sigma == "state" and actions.continuous > 0
        self.widths = [actions.continuous, actions.continuous * self.varying_std, actions.choices]
        sizes = [inputs, *config.hidden]
        self.body = Dense.body(sizes, config.activation, config.init, rng)
        gains = (0.01, 0.01, 0.01) if config.init == "orthogonal" else (0.2, 0.2, 0.1)
        parts = [
            initial_weights((width, sizes[-1]), config.init, gain, rng)
            for width, gain in zip(self.widths, gains, strict=True)
        ]
        self.head = Dense([np.concatenate(parts)])
        self._few_rows = _SMALL_PRODUCT // max(weight.numel() for weight, _ in (*self.body.layers, *self.head.layers))
        fixed = actions.continuous - self.widths[1]
        self.log_std = nn.Parameter(torch.full((1, fixed), config.log_std_init))
        self.head.layers[0][1].data.split_with_sizes(self.widths)[1].fill_(config.log_std_init)

    def forward(self, inputs: Tensor) -> Heads:
        return self._split(self.head.forward(self.body.forward(inputs)))

    def on_arrays(self, inputs: Array) -> tuple[Array, Array, Array]:
        """`forward` for acting: arrays in, and the three heads out."""
        if len(inputs) <= self._few_rows and self.log_std.is_cpu:
            output = self.head.on_arrays(self.body.on_arrays(inputs))
        else:
            with torch.inference_mode():
                output = self.head.forward(self.body.forward(to_tensor(inputs, self.log_std.device))).cpu().numpy()
        n, spreads, _ = self.widths
        log_std = output[:, n : 2 * n].clip(*self.log_std_bounds) if spreads else self.log_std.data.cpu().numpy()
        return output[:, :n], log_std, output[:, n + spreads :]

    def trace_heads(self, features: Tensor) -> tuple[Heads, Callable[[Heads], Tensor]]:
        """The heads for the body's output, and their backward pass, as in `Dense.trace`."""
        output, backward_linear = self.head.trace(features)
        heads = self._split(output)

        def backward(gradients: Heads) -> Tensor:
            parts = [gradients.mean] if self.widths[0] else []
            if self.varying_std:
                low, high = self.log_std_bounds
                parts.append(gradients.log_std * ((heads.log_std > low) & (heads.log_std < high)))
            elif self.widths[0]:
                torch.sum(gradients.log_std, 0, keepdim=True, out=self.log_std.grad)
            if self.widths[2]:
                parts.append(gradients.logits)
            return backward_linear(_side_by_side(parts))

        return heads, backward

    def _split(self, output: Tensor) -> Heads:
        mean, log_std, logits = output.split_with_sizes(self.widths, 1)
        return Heads(mean, log_std.clamp(*self.log_std_bounds) if self.varying_std else self.log_std, logits)


class Score(NamedTuple):
    """How the heads rate some actions, over the D = n + branches factors of the distribution.

    Attributes:
        log_prob: [B, D].
        entropy: [B, D].
        backward: takes a loss's gradient for `log_prob` ([B, D] or [B, 1]) and its constant gradients for
            each continuous and each discrete entropy, and returns its gradients for the heads.
    """

    log_prob: Tensor
    entropy: Tensor
    backward: Callable[[Tensor, float, float], Heads]


def score(actions: ActionSpec, heads: Heads, samples: Tensor, chosen: Tensor, mask: Tensor | None) -> Score:
    """Rate `samples` [B, n] and `chosen` [B, branches], given the allowed choices `mask` [B, choices]."""
    n = actions.continuous
    factors: list[Scored] = [score_gaussian(heads.mean, heads.log_std, samples)] if n else []
    logits = heads.logits if mask is None else torch.where(mask, heads.logits, FORBIDDEN)
    if len(actions.branches) == 1:
        factors.append(score_categorical(logits, chosen))
    else:
        factors += [
            score_categorical(logits[:, choices], chosen[:, branch : branch + 1])
            for branch, choices in enumerate(actions.branch_slices)
        ]

    def backward(for_log_prob: Tensor, for_continuous_entropy: float, for_discrete_entropy: float) -> Heads:
        shares = [for_log_prob] * len(factors)
        if for_log_prob.shape[1] > 1 and len(factors) > 1:
            shares = list(for_log_prob.split_with_sizes([part.log_prob.shape[1] for part in factors], 1))
        pairs = list(zip(factors, shares, strict=True))
        mean, log_std, logits = heads
        if n:
            gaussian, share = pairs.pop(0)
            mean, log_std = gaussian.backward(share, for_continuous_entropy)
        if pairs:
            logits = _side_by_side([part.backward(share, for_discrete_entropy)[0] for part, share in pairs])
        return Heads(mean, log_std, logits)

    log_prob = _side_by_side([part.log_prob for part in factors])
    return Score(log_prob, _side_by_side([part.entropy for part in factors]), backward)


def _side_by_side(parts: list[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts, 1)
