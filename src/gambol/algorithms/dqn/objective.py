"""DQN's objective (Mnih et al. 2015). B counts transitions, S reward signals, and Q quantiles: 1 without any.

With several branches, an action is worth the mean of its choices' values.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from gambol.algorithms.losses import huber, quantile_huber
from gambol.layers.operations import FORBIDDEN


def best_values(rated: Tensor, ranked: Tensor, mask: Tensor, branches: Sequence[slice]) -> Tensor:
    """[B, 1, S * Q] what `rated` makes of the allowed action that `ranked` likes best.

    Both are [B, choices, S * Q]. Double DQN (van Hasselt et al. 2016) ranks by the online network.
    """
    ranks = torch.where(mask, ranked.sum(2), FORBIDDEN).unsqueeze(2)
    if len(branches) == 1:
        return rated.take_along_dim(ranks.argmax(1, keepdim=True), 1)
    best = [rated[:, choices].take_along_dim(ranks[:, choices].argmax(1, keepdim=True), 1) for choices in branches]
    return torch.stack(best).mean(0)


def td_errors(values: Tensor, targets: Tensor) -> Tensor:
    """The Huber loss or, with quantiles, QR-DQN's (Dabney et al. 2018). All are [B, S, Q]."""
    return quantile_huber(values, targets) if values.shape[2] > 1 else huber(values, targets)
