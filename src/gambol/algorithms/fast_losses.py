"""The objectives' losses again, each with its gradient in closed form, for the `fast` learners."""

from typing import NamedTuple

import torch
from torch import Tensor


class Loss(NamedTuple):
    """The loss is the mean of `terms`. `gradient` is that of their sum, for the function's first argument."""

    terms: Tensor
    gradient: Tensor


def clipped_surrogate(log_ratio: Tensor, advantages: Tensor, clip_range: float) -> Loss:
    """PPO's policy loss (Schulman et al. 2017, eq. 7), negated so that lower is better.

    Args:
        log_ratio: [B, D] new minus old log-probability. D is 1 for the ratio of the whole action.
        advantages: [B, 1].
        clip_range: how far from 1 a ratio may move and still be rewarded.
    """
    ratio = log_ratio.clamp(max=20.0).exp_()  # Past this the product below could overflow.
    costs = advantages.neg()
    plain = ratio * costs
    terms = torch.maximum(plain, ratio.clamp_(1 - clip_range, 1 + clip_range).mul_(costs))
    return Loss(terms, plain * (terms == plain))


def value_loss(values: Tensor, returns: Tensor, old_values: Tensor, clip_range: float | None) -> Loss:
    """Squared error. With a range, the worse of it and that of a value held near the old one. All [B, S]."""
    error = values - returns
    plain = error * error
    if clip_range is None:
        return Loss(plain, error + error)
    move = values - old_values
    held = (old_values + move.clamp(-clip_range, clip_range) - returns).square()
    free = (plain >= held) | (move.abs() <= clip_range)
    return Loss(torch.maximum(plain, held), (error + error) * free)


def squared_error(values: Tensor, targets: Tensor) -> Loss:
    """Half the squared error."""
    error = values - targets
    return Loss(error * error * 0.5, error)


def huber(values: Tensor, targets: Tensor) -> Loss:
    """Half the squared error up to 1, and linear beyond."""
    error = values - targets
    slope = error.clamp(-1, 1)
    return Loss(slope * torch.add(error, slope, alpha=-0.5), slope)


def quantile_huber(quantiles: Tensor, targets: Tensor, *, with_terms: bool = True) -> Loss:
    """The quantile regression loss (Dabney et al. 2018, eq. 10), averaged over the targets.

    Args:
        quantiles: [..., Q] estimates at the levels (i + 0.5) / Q.
        targets: [..., M] samples of the return. Leading axes broadcast.
        with_terms: the terms cost more than the gradient. Without them, they are empty.
    """
    count, samples = quantiles.shape[-1], targets.shape[-1]
    levels = (torch.arange(count, device=quantiles.device) + 0.5) / count
    error = quantiles.unsqueeze(-1) - targets.unsqueeze(-2)
    terms = quantiles[..., :0]
    if with_terms:
        terms = (huber(error, error.new_zeros(())).terms * (levels[:, None] - (error > 0).float()).abs()).mean(-1)
    # Overestimates count by 1 - level, and underestimates by level.
    everything = error.clamp_(-1, 1).sum(-1)
    over = error.relu_().sum(-1)
    return Loss(terms, (everything * (levels / samples)).addcmul_(over, (1 - 2 * levels) / samples))
