"""Elo ratings. A result is 1 for a win, 0.5 for a draw and 0 for a loss."""

import numpy as np

from gambol.core.types import Array

_AT_ONCE = 64  # Results that are judged by the same ratings. Thousands would overshoot.


def expected_result(lead: float) -> float:
    """For a player whose rating is `lead` above its opponent's."""
    return float(1 / (1 + 10 ** (-min(max(lead, -4000), 4000) / 400)))


def rating_gain(lead: float, results: Array) -> float:
    """What [E] results earn a player, and cost its opponent, at K = 1."""
    gain = 0.0
    for start in range(0, len(results), _AT_ONCE):
        gain += float((results[start : start + _AT_ONCE] - expected_result(lead + 2 * gain)).sum())
    return gain


def fitted_ratings(points: Array, games: Array) -> Array:
    """[P] the ratings that best explain a league, with the first at 0 (Bradley-Terry, by Hunter's 2004 iteration).

    Args:
        points: [P, P] the sum of the row's results against the column.
        games: [P, P] how many they played. One draw is added to each pair, so that no rating is infinite.
    """
    others = 1 - np.eye(len(points))
    won = (points + others / 2).sum(axis=1)
    played = games + others
    strengths = np.ones(len(points))
    for _ in range(2000):
        strengths = won / (played / np.add.outer(strengths, strengths)).sum(axis=1)
        strengths /= strengths[0]
    ratings: Array = 400 * np.log10(strengths)
    return ratings
