"""The actor's draws and their entropy, with their backward pass written out.

K counts the factors that have a temperature each: the continuous part if there is one, then each branch.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from gambol.core.specs import ActionSpec
from gambol.networks.actor import Heads, side_by_side
from gambol.networks.distributions import FORBIDDEN, HALF_LOG_TAU


class Draw(NamedTuple):
    """What a policy does in B states.

    Attributes:
        continuous: [B, n] a sample, between -1 and 1.
        shares: [B, choices] each choice's probability, over the number of branches.
        entropy: [B, K], estimated from the sample for the continuous part. K is 0 for a policy that never samples.
        backward: takes a loss's gradients for `continuous` and `shares`, and its constant gradient [K] for `entropy`,
            and returns its gradients for the heads.
    """

    continuous: Tensor
    shares: Tensor
    entropy: Tensor
    backward: Callable[[Tensor, Tensor, Tensor], Heads]


def draw(actions: ActionSpec, heads: Heads, mask: Tensor, noise: Tensor | None) -> Draw:
    """`noise` is [B, n] standard normal, or None for a policy that never samples. `mask` is [B, choices] bool."""
    n, branches = actions.continuous, len(actions.branches)
    entropies, continuous, offset = [], heads.mean, heads.mean
    if noise is None:
        continuous = heads.mean.tanh()
    elif n:
        offset = heads.log_std.exp() * noise
        sample = heads.mean + offset
        continuous = sample.tanh()
        # log(1 - tanh(x)^2), in a form that keeps its slope where tanh has saturated.
        log_slope = (sample + functional.softplus(sample * -2)).mul_(-2)
        terms = log_slope.add_(heads.log_std).addcmul_(noise, noise, value=0.5)
        entropies.append(terms.sum(1, keepdim=True).add_(n * (HALF_LOG_TAU + 2 * math.log(2))))
    logits = torch.where(mask, heads.logits, FORBIDDEN) if branches else heads.logits
    log_probs = [logits[:, choices].log_softmax(1) for choices in actions.branch_slices]
    probs = [each.exp() for each in log_probs]
    entropies += [(p * log_p).sum(1, keepdim=True).neg_() for p, log_p in zip(probs, log_probs, strict=True)]

    def backward(for_continuous: Tensor, for_shares: Tensor, for_entropy: Tensor) -> Heads:
        mean, log_std, logits = heads
        if n:
            mean = torch.addcmul(for_continuous, for_continuous * continuous, continuous, value=-1)
            if noise is not None:
                mean.addcmul_(continuous, for_entropy[0], value=-2)
                log_std = torch.addcmul(for_entropy[0], mean, offset)
        parts = []
        for branch, choices in enumerate(actions.branch_slices):
            costs = for_shares[:, choices] / branches - for_entropy[branch - branches] * log_probs[branch]
            parts.append(probs[branch] * (costs - (probs[branch] * costs).sum(1, keepdim=True)))
        return Heads(mean, log_std, side_by_side(parts) if parts else logits)

    shares = side_by_side(probs) / branches if branches else heads.logits
    return Draw(continuous, shares, side_by_side(entropies) if entropies else heads.mean[:, :0], backward)


def spread(gradient: Tensor, shares: Tensor) -> Tensor:
    """The backward pass of `expected`, for its values."""
    return gradient.unsqueeze(-2) * shares[:, None, :, None] if shares.shape[1] else gradient.unsqueeze(-2)
