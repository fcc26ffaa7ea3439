"""The objectives of SAC (Haarnoja et al. 2018), TD3 (Fujimoto et al. 2018) and TQC (Kuznetsov et al. 2020).

N counts critics, B transitions, S reward signals and Q quantiles: 1 without any. K counts the parts of an action that
have a temperature each: the continuous part if there is one, then each branch.
"""

from typing import Literal

import numpy as np
import torch
from torch import Tensor

from gambol.algorithms.losses import quantile_huber


def smoothed(actions: Tensor, noise: Tensor, std: float, limit: float) -> Tensor:
    """TD3's target policy smoothing (eq. 14), for [B, n] actions between -1 and 1 and standard normal noise."""
    return (actions + (noise * std).clamp(-limit, limit)).clamp(-1, 1)


def expected(values: Tensor, shares: Tensor) -> Tensor:
    """From [..., B, S, choices, Q] values to [..., B, S, Q], weighing any choices by their [B, choices] shares."""
    if not shares.shape[1]:
        return values.squeeze(-2)
    return (values * shares[:, None, :, None]).sum(-2)


def bin_means(logits: Tensor, centres: Tensor) -> Tensor:
    """[..., 1] the value that [..., bins] logits expect, of bins with these centres."""
    return (logits.softmax(-1) * centres).sum(-1, keepdim=True)


def bin_errors(logits: Tensor, targets: Tensor, centres: Tensor, spread: float) -> Tensor:
    """[..., 1] the cross-entropy of [..., bins] logits with a Gaussian about each of [..., 1] targets.

    This is HL-Gauss (Farebrother et al. 2024). Its gradient is bounded, however wrong a value is.
    """
    distances = (targets.clamp(centres[0], centres[-1]) - centres) / spread
    wanted = (-distances.square() / 2).softmax(-1)
    return -(wanted * logits.log_softmax(-1)).sum(-1, keepdim=True)


def truncated_quantiles(quantiles: Tensor, dropped: int) -> Tensor:
    """TQC's targets (Kuznetsov et al. 2020): from [N, ..., Q] to the lowest N * (Q - dropped) of them all, [..., M]."""
    pooled = quantiles.movedim(0, -2).flatten(-2)
    kept = len(quantiles) * (quantiles.shape[-1] - dropped)
    if pooled.is_cpu and not torch.compiler.is_compiling():  # NumPy's sort is ten times faster.
        return torch.from_numpy(np.sort(pooled.numpy())[..., :kept])
    return pooled.sort().values[..., :kept]


def critic_targets(returns: Tensor, discounts: Tensor, next_values: Tensor, bonus: Tensor, dropped: int) -> Tensor:
    """[B, S, M] the soft Bellman backup, from the lowest critic or from the lowest quantiles of them all.

    Args:
        returns, discounts: [B, S, 1].
        next_values: [N, B, S, Q].
        bonus: [B, 1, 1] the next action's entropy, times its temperature.
        dropped: the highest quantiles to leave out, for each critic.
    """
    has_quantiles = next_values.shape[-1] > 1
    future = truncated_quantiles(next_values, dropped) if has_quantiles else next_values.amin(0)
    return torch.addcmul(returns, discounts, future + bonus)


def critic_errors(values: Tensor, targets: Tensor) -> Tensor:
    """[N, B, S, Q] half the squared error or, with quantiles, the quantile loss."""
    if values.shape[-1] > 1:
        return quantile_huber(values, targets)
    return (values - targets).square() / 2


def policy_loss(values: Tensor, bonus: Tensor, combine: Literal["min", "mean", "first"]) -> Tensor:
    """The policy climbs the critics' [N, B, S, Q] values of its own action, plus its [B] weighted entropy."""
    each = values.mean(-1)
    value = {"min": each.amin(0), "mean": each.mean(0), "first": each[0]}[combine]
    return -(value.mean(1) + bonus).mean()


def temperature_loss(log_temperatures: Tensor, entropy_surplus: Tensor) -> Tensor:
    """Each of the [K] temperatures falls while its entropy is above the target, and rises while it is below."""
    return (log_temperatures * entropy_surplus).sum()
