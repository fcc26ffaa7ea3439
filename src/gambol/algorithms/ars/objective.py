"""ARS climbs the return itself, by finite differences along random directions (Mania et al. 2018, algorithm 2)."""

import numpy as np

from gambol.core.types import Array


def search_step(returns: Array, top: int) -> Array:
    """[D] how far to go along each of D directions.

    Args:
        returns: [D, 2] those of the policy plus the direction, and minus it. Rows with NaN are left out.
        top: how many directions to follow: those with the best return either way.
    """
    scored = np.flatnonzero(~np.isnan(returns).any(axis=1))
    best = scored[np.argsort(-returns[scored].max(axis=1), kind="stable")[:top]]
    weights = np.zeros(len(returns))
    if len(best):
        differences = returns[best, 0] - returns[best, 1]
        weights[best] = differences / (len(best) * returns[best].std(ddof=1) + 1e-6)
    return weights
