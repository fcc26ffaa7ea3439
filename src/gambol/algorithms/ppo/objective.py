"""PPO's objective (Schulman et al. 2017). B counts transitions, and S reward signals."""

from typing import NamedTuple

import torch
from torch import Tensor

LARGEST_LOG_RATIO = 20.0  # Past this, the ratio times an advantage could overflow.


def clipped_surrogate(log_ratio: Tensor, advantages: Tensor, clip_range: float) -> Tensor:
    """[B, D] the terms of eq. 7, negated so that lower is better.

    Args:
        log_ratio: [B, D] new minus old log-probability. D is 1 for the ratio of the whole action.
        advantages: [B].
        clip_range: how far from 1 a ratio may move and still be rewarded.
    """
    ratio = log_ratio.clamp(max=LARGEST_LOG_RATIO).exp()
    clipped = ratio.clamp(1 - clip_range, 1 + clip_range)
    return -torch.minimum(ratio * advantages[:, None], clipped * advantages[:, None])


def value_error(values: Tensor, returns: Tensor, old_values: Tensor, clip_range: float | None) -> Tensor:
    """Squared error. With a range, the worse of it and that of a value held near the old one. All are [B, S]."""
    error = (values - returns).square()
    if clip_range is None:
        return error
    held = old_values + (values - old_values).clamp(-clip_range, clip_range)
    return torch.maximum(error, (held - returns).square())


class RateRule(NamedTuple):
    """How `adapted_rate` moves (Rudin et al. 2021). A KL below `rounding` says that the policy has yet to move."""

    factor: float = 1.5
    lowest: float = 1e-5
    highest: float = 1e-2
    rounding: float = 1e-9


def adapted_rate(rate: float, kl: float, target: float) -> float:
    """The rate for the next step: lower if the KL is over twice its target, and higher if it is under half of it."""
    factor, lowest, highest, rounding = RateRule()
    if kl > 2 * target:
        return max(rate / factor, min(lowest, rate))
    if rounding < kl < target / 2:
        return min(rate * factor, max(highest, rate))
    return rate


def approximate_kl(log_ratio: Tensor) -> Tensor:
    """An estimate of KL(old, new) that is never negative, from the [B, D] log ratios of sampled actions."""
    return (log_ratio.expm1() - log_ratio).mean()
