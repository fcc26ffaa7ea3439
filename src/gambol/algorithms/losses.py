"""Regression losses that several objectives use. Each gives a term for every estimate."""

import torch
from torch import Tensor


def huber(values: Tensor, targets: Tensor) -> Tensor:
    """Half the squared error up to 1, and linear beyond."""
    error = (values - targets).abs()
    return torch.where(error <= 1, error.square() / 2, error - 0.5)


def mean_errors(values: Tensor, targets: Tensor) -> Tensor:
    """[B] how far each transition's value is from its target, on average over N critics and S signals.

    Args:
        values: [N, B, S, Q], with Q quantiles.
        targets: [B, S, M].
    """
    return (values.mean(3) - targets.mean(2)).abs().mean((0, 2))


def quantile_huber(quantiles: Tensor, targets: Tensor) -> Tensor:
    """The quantile regression loss (Dabney et al. 2018, eq. 10), averaged over the targets.

    Args:
        quantiles: [..., Q] estimates at the levels (i + 0.5) / Q.
        targets: [..., M] samples of the return. Leading axes broadcast.

    Returns:
        [..., Q].
    """
    count = quantiles.shape[-1]
    levels = (torch.arange(count, device=quantiles.device)[:, None] + 0.5) / count
    quantiles, targets = quantiles[..., :, None], targets[..., None, :]
    weights = torch.where(quantiles > targets, 1 - levels, levels)
    return (weights * huber(quantiles, targets)).mean(-1)
