"""How much a policy that samples still explores, on one scale for every kind of action."""

import math

import numpy as np

from gambol.core.types import Array
from gambol.layers.operations import FORBIDDEN
from gambol.networks.distributions import log_softmax
from gambol.policy.policy import Policy


def randomness(policy: Policy, log_std: Array, logits: Array, mask: Array) -> float:
    """That of its most random action, from [B, n], [B, choices] and [B, choices] bool. NaN if it has no freedom.

    A branch's is its entropy as a share of the most that the mask allows. A continuous action's is its standard
    deviation as a share of half its range.
    """
    if policy.config.sigma == "none":
        return math.nan
    actions, readings = policy.spec.actions, []
    if actions.continuous:
        spreads = np.exp(log_std).mean(axis=0) * policy.scale.scale
        if actions.is_bounded:
            spreads = spreads / np.maximum(np.subtract(actions.high, actions.low) / 2, 1e-12)
        readings.append(spreads.max())
    for choices in actions.branch_slices:
        log_probabilities = log_softmax(np.where(mask[:, choices], logits[:, choices], FORBIDDEN))
        most = np.log(mask[:, choices].sum(axis=1)).sum()
        if most:
            readings.append(-(np.exp(log_probabilities) * log_probabilities).sum() / most)
    return float(max(readings, default=math.nan))
