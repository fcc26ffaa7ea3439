"""Losses, each with its gradient in closed form. The tests hold every one to autograd."""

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


def approximate_kl(log_ratio: Tensor) -> Tensor:
    """An estimate of KL(old, new) that is never negative, from [B, D] log ratios of sampled actions."""
    return (log_ratio.expm1() - log_ratio).mean()


def standardized(values: Tensor, dim: int) -> Tensor:
    """Zero mean and unit deviation along `dim`. A lone value is left alone, since it has no deviation."""
    if values.shape[dim] < 2:
        return values
    std, mean = torch.std_mean(values, dim, keepdim=True)
    return (values - mean) / (std + 1e-8)
