"""Statistics for a few runs on each of some tasks, after Agarwal et al. (2021). `Scores` has an array for each task."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gambol.core.types import Array

Scores = Sequence[Array]

_RESAMPLES = 5000


class Estimate(NamedTuple):
    """With its 95% percentile bootstrap interval."""

    value: float
    low: float
    high: float

    @staticmethod
    def of(value: float, resampled: Array) -> "Estimate":
        low, high = np.percentile(resampled, [2.5, 97.5])
        return Estimate(float(value), float(low), float(high))

    def __str__(self) -> str:
        return f"{self.value:.4g} [{self.low:.4g}, {self.high:.4g}]"


def interquartile_mean(scores: Array) -> Array:
    """The mean of [..., N] without the lowest and the highest quarter, each rounded down."""
    cut = scores.shape[-1] // 4
    mean: Array = np.sort(scores)[..., cut : scores.shape[-1] - cut].mean(axis=-1)
    return mean


def iqm_estimate(scores: Scores, rng: np.random.Generator) -> Estimate:
    """Over all tasks together. The bootstrap is stratified: each task's runs are drawn from that task's."""
    resampled = np.concatenate([rng.choice(each, (_RESAMPLES, len(each))) for each in scores], axis=1)
    return Estimate.of(float(interquartile_mean(np.concatenate(scores))), interquartile_mean(resampled))


def _wins(one: Array, other: Array) -> Array:
    """[N, M] 1 where one's run beats the other's, and a half for a tie."""
    wins: Array = 0.5 + 0.5 * np.sign(one[:, None] - other)
    return wins


def improvement_estimate(one: Scores, other: Scores, rng: np.random.Generator) -> Estimate:
    """The chance that a run of `one` beats a run of `other` on a task picked at random."""
    tables = list(map(_wins, one, other))
    resampled = []
    for wins in tables:
        rows, columns = (rng.multinomial(count, np.full(count, 1 / count), _RESAMPLES) / count for count in wins.shape)
        resampled.append(((rows @ wins) * columns).sum(axis=1))
    return Estimate.of(float(np.mean([each.mean() for each in tables])), np.mean(resampled, axis=0))


def luck(one: Scores, other: Scores, rng: np.random.Generator, resamples: int = 4 * _RESAMPLES) -> float:
    """The two-sided p-value of the probability of improvement, by a stratified permutation test.

    Verdicts use this because a bootstrap interval is too narrow with few runs.
    """
    leads = np.zeros(resamples + 1)
    for first, second in zip(one, other, strict=True):
        everyone = np.concatenate([first, second])
        ranks = _wins(everyone, everyone).sum(axis=1) - len(everyone) / 2
        orders = np.vstack([ranks, rng.permuted(np.tile(ranks, (resamples, 1)), axis=1)])
        leads += orders[:, : len(first)].sum(axis=1) / (len(first) * len(second))
    return float((np.abs(leads) >= abs(leads[0]) - 1e-12).mean())


def mean_over_training(steps: Array, values: Array) -> float:
    """The area under a curve over its length. Each [N] value stands for the steps since the one before."""
    widths = np.diff(steps, prepend=0)
    return float(np.average(values, weights=widths) if widths.sum() > 0 else values.mean())


def final_value(steps: Array, values: Array) -> float:
    """The mean over the last tenth of the steps."""
    return float(values[steps >= 0.9 * steps[-1]].mean())
