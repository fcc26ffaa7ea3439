"""Does each action change anything? Exploration is a randomised trial, so the steps of training can say.

What the state cannot predict of an action is noise. If that noise goes with what happens next, the action has an
effect. The statistic is the generalised covariance measure (Shah and Peters 2020), summed over samples.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from gambol.core.specs import ActionSpec
from gambol.core.types import Array
from gambol.diagnosis.window import Sample

PROVEN = 5.5  # Standard errors. Thousands of pairs are tried, again and again.
_BY_CHANCE = 0.6  # Standard errors beyond the usual largest.
_MOST_OUTCOMES, _MOST_COVARIATES, _MOST_PAIRED, _MOST_CHOICES = 256, 48, 16, 16
_DELAY = 3  # Steps. A force may show in a position only later.
_FEWEST_STEPS = 300
_LEAST_NOISE = 0.05  # The share of an action's variance that must be unpredictable.


@cache
def _mixing(inputs: int, outputs: int) -> Array:
    return np.random.default_rng(0).normal(0, inputs**-0.5, (inputs, outputs)).astype(np.float32)


def _narrowed(values: Array, width: int) -> Array:
    """[N, at most `width`], by a fixed random projection."""
    return values if values.shape[1] <= width else values @ _mixing(values.shape[1], width)


def _standardized(values: Array) -> Array:
    """Each of [N, F] columns. A constant one becomes 0."""
    centred = values - values[0]
    centred -= centred.mean(axis=0)
    spread = np.sqrt(np.square(centred).mean(axis=0))
    scaled: Array = centred / np.where(spread > 1e-12, spread, np.float32(1))
    return scaled


def residuals(covariates: Array, values: Array) -> Array:
    """[N, J] what a ridge regression on [N, K] leaves of [N, J]. All columns have a mean of 0."""
    gram = (covariates.T @ covariates).astype(np.float64)
    gram[np.diag_indices(len(gram))] += 1e-4 * len(covariates)
    left: Array = values - covariates @ np.linalg.solve(gram, covariates.T @ values).astype(np.float32)
    return left


def column_owners(actions: ActionSpec) -> Array:
    """[C] the action that each of `_action_columns` describes: the continuous ones first, then the branches."""
    widths = [2] * actions.continuous + [min(size, _MOST_CHOICES) for size in actions.branches]
    return np.repeat(np.arange(len(widths)), widths)


def _action_columns(sample: Sample, actions: ActionSpec) -> Array:
    """[N, C] each continuous action and its size, then each branch's choices as a one-hot."""
    low, high = np.clip([actions.low, actions.high], -1e30, 1e30)
    centred = sample.continuous - ((low + high) / 2).astype(np.float32)
    parts = [np.stack([centred, np.abs(centred)], axis=2).reshape(len(centred), -1)]
    for chosen, size in zip(sample.discrete.T, actions.branches, strict=True):
        parts.append(chosen[:, None] % _MOST_CHOICES == np.arange(min(size, _MOST_CHOICES)))
    return np.concatenate(parts, axis=1, dtype=np.float32)


def _covariates(seen: Array, acted: Array, now: Array, before: Array) -> Array:
    """[T, K] what was known when each action was chosen. The action before is there since noise may persist."""
    state = _narrowed(seen[now], _MOST_COVARIATES)
    has_before = (before != now)[:, None]
    curved = np.tanh(2 * state @ _mixing(state.shape[1], 32) + _mixing(1, 32))
    motion = _narrowed(seen[now] - seen[before], _MOST_COVARIATES)
    parts = [state, curved, motion, acted[before] * has_before, has_before, now[:, None]]
    return _standardized(np.concatenate(parts, axis=1, dtype=np.float32))


def _outcomes(sample: Sample, seen: Array, now: Array, following: Array) -> Array:
    """[T, 3 F + 3] the change in what is seen, its size, the change some steps on, both rewards, and an end."""
    after = later = following[now]
    earned = sample.rewards[after]
    for _ in range(_DELAY - 1):
        goes_on = following[later] >= 0
        later = np.where(goes_on, following[later], later)
        earned = earned + sample.rewards[later] * goes_on
    change = seen[after] - seen[now]
    results = np.column_stack([sample.rewards[after], earned, sample.last[after]])
    parts = [change, np.abs(change), seen[later] - seen[now], results]
    return _standardized(np.concatenate(parts, axis=1, dtype=np.float32))


def _paired(one: Array, other: Array) -> Array:
    """[T, J K] every product of [T, J] and [T, K]."""
    products: Array = (one[:, :, None] * other[:, None]).reshape(len(one), -1)
    return products


@dataclass
class ActionEffects:
    """For A actions, described by C columns, against J outcomes.

    Attributes:
        tested: [A] the steps on which each was random enough to tell.
        proven: [A] bool, it has shown an effect.
        sums, squares: [C, J] of the products of each action's noise and each outcome. Empty once all are proven.
    """

    tested: Array
    proven: Array
    sums: Array
    squares: Array

    @staticmethod
    def blank(actions: ActionSpec) -> "ActionEffects":
        proven = np.array([False] * actions.continuous + [size < 2 for size in actions.branches])
        return ActionEffects(np.zeros(len(proven)), proven, np.zeros((0, 0)), np.zeros((0, 0)))

    def scores(self, actions: ActionSpec) -> Array:
        """[A] the largest of each action's scores, in standard errors."""
        largest = np.zeros(len(self.proven))
        if self.sums.size:
            by_column = (np.abs(self.sums) / np.sqrt(self.squares + 1e-12)).max(axis=1)
            np.maximum.at(largest, column_owners(actions), by_column)
        return largest

    def look_like_chance(self, actions: ActionSpec) -> Array:
        """[A] bool. The largest of n scores that are only noise is about sqrt(2 ln n)."""
        tries = np.bincount(column_owners(actions)) * max(self.sums.shape[1], 1)
        is_low: Array = self.scores(actions) < np.sqrt(2 * np.log(tries)) + _BY_CHANCE
        return is_low & ~self.proven

    def add(self, sample: Sample, actions: ActionSpec) -> None:
        if self.proven.all():
            return
        following = sample.successors()
        now = np.flatnonzero(following >= 0)
        if len(now) < _FEWEST_STEPS:
            return
        preceding = np.arange(len(following))
        preceding[following[now]] = now
        seen = _narrowed(_standardized(sample.seen), _MOST_OUTCOMES)
        acted = _action_columns(sample, actions)
        covariates = _covariates(seen, acted, now, preceding[now])
        noise = residuals(covariates, _standardized(acted[now]))
        outcomes = residuals(covariates, _outcomes(sample, seen, now, following))
        # An effect may change its sign with the state, as a right answer does with the question.
        changes = _narrowed(outcomes[:, : seen.shape[1]], _MOST_PAIRED)
        by_state = [_paired(outcomes[:, -3:], seen[now]), _paired(changes, _narrowed(seen[now], _MOST_PAIRED))]
        self._accumulate(noise, [outcomes, *by_state], actions)

    def _accumulate(self, noise: Array, outcomes: list[Array], actions: ActionSpec) -> None:
        """It uses up the `outcomes`."""
        sums = np.hstack([noise.T @ each for each in outcomes])
        squares = np.hstack([np.square(noise).T @ np.square(each, out=each) for each in outcomes])
        if not self.sums.size:
            self.sums, self.squares = np.zeros((2, *sums.shape))
        self.sums, self.squares = self.sums + sums, self.squares + squares
        is_random = np.zeros(len(self.proven), bool)
        is_random[column_owners(actions)[np.square(noise).mean(axis=0) >= _LEAST_NOISE]] = True
        self.tested = self.tested + len(noise) * is_random
        self.proven = self.proven | (self.scores(actions) >= PROVEN)
        if self.proven.all():
            self.sums, self.squares = np.zeros((2, 0, 0))
