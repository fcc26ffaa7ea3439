"""A behaviour's episodes, summed over periods of training, and the trends that those sums show."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gambol.core.types import Array, State

_SURE = 3.0  # Standard errors.
_WORTHWHILE = 0.04  # Of the range that the score has covered.
_FEWEST_EPISODES = 5
_OPENING_EPISODES, _LATEST_EPISODES = 20, 100
_LONGER = 1.5  # Times.
_RATING_ERROR = 8.0  # Elo wanders by about this much between equal players.


class Totals(NamedTuple):
    """Sums over some periods. An episode counts only if its group's outcome is known, except in `ended`.

    Attributes:
        paid_ends: terminations whose last reward was above 0.
        bonus_ends: those where it was far above an ordinary step's.
        last_rewards: the sum of the terminations' last rewards.
        eventful: episodes in which something other than the usual reward for a step happened.
        judged: the episodes or statistics that say whether the agent succeeded.
        randomness: the sum of `measured` readings of how much the policy explores, each from 0 to about 1.
        ratings: the sum of `rated` readings of its Elo.
    """

    steps: float = 0
    ended: float = 0
    episodes: float = 0
    lengths: float = 0
    returns: float = 0
    squared_returns: float = 0
    single_steps: float = 0
    terminations: float = 0
    paid_ends: float = 0
    bonus_ends: float = 0
    last_rewards: float = 0
    eventful: float = 0
    eventful_lengths: float = 0
    judged: float = 0
    successes: float = 0
    successful_episodes: float = 0
    successful_returns: float = 0
    measured: float = 0
    randomness: float = 0
    rated: float = 0
    ratings: float = 0

    def per_episode(self, total: float) -> float:
        return total / self.episodes if self.episodes else math.nan

    @property
    def mean_return(self) -> float:
        return self.per_episode(self.returns)

    @property
    def mean_length(self) -> float:
        return self.per_episode(self.lengths)

    @property
    def return_std(self) -> float:
        return math.sqrt(max(self.per_episode(self.squared_returns) - self.mean_return**2, 0))

    @property
    def step_reward(self) -> float:
        """The mean reward of a step that does not terminate its episode."""
        return (self.returns - self.last_rewards) / max(self.lengths - self.terminations, 1)

    @property
    def success_rate(self) -> float:
        """NaN if the task does not report it."""
        return self.successes / self.judged if self.judged else math.nan

    @property
    def score(self) -> float:
        """The rating in self-play, and otherwise the return."""
        return self.ratings / self.rated if self.rated else self.mean_return

    @property
    def score_error(self) -> float:
        if self.rated:
            return _RATING_ERROR
        return self.return_std / math.sqrt(self.episodes) if self.episodes >= _FEWEST_EPISODES else math.nan


def gain(before: Totals, after: Totals) -> tuple[float, float]:
    """The rise in score, and its standard error. They are NaN where there are too few episodes."""
    return after.score - before.score, math.hypot(before.score_error, after.score_error)


def has_risen(before: Totals, after: Totals, least: float = 0.0) -> bool:
    rise, error = gain(before, after)
    return rise > _SURE * error and rise > max(least, 1e-6 * abs(before.score))


def _can_tell(span: Totals, steps: float) -> bool:
    return span.steps >= steps and not math.isnan(span.score_error)


class History:
    """One row of `Totals` for each period, oldest first."""

    def __init__(self, rows: Array | None = None) -> None:
        self.rows = np.zeros((0, len(Totals._fields))) if rows is None else rows
        self._spans: dict[tuple[float, float], Totals] = {}  # The rules ask for the same ones again and again.

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, periods: slice) -> "History":
        return History(self.rows[periods])

    def add(self, period: Totals) -> None:
        self.rows, self._spans = np.concatenate([self.rows, [period]]), {}

    def column(self, name: str) -> Array:
        return self.rows[:, Totals._fields.index(name)]

    @property
    def totals(self) -> Totals:
        return Totals(*self.rows.sum(axis=0).tolist())

    @property
    def _middles(self) -> Array:
        """Of each period, as a share of all the steps."""
        steps = self.column("steps")
        middles: Array = (np.cumsum(steps) - steps / 2) / max(steps.sum(), 1)
        return middles

    def between(self, start: float, end: float) -> Totals:
        """Of the periods whose middles lie between these shares of all the steps."""
        if (start, end) not in self._spans:
            first, last = self._middles.searchsorted((start, end))
            self._spans[start, end] = self[first:last].totals
        return self._spans[start, end]

    def slope(self, start: float) -> tuple[float, float]:
        """The score's rise over a whole run at its rate since that share, and the standard error. By least squares."""
        is_rated = self.column("rated").any()
        counts, sums = (self.column(name) for name in (("rated", "ratings") if is_rated else ("episodes", "returns")))
        used = (self._middles >= start) & (counts > 0)
        counts, sums, places = counts[used], sums[used], self._middles[used]
        if len(counts) < 2 or (not is_rated and counts.sum() < _FEWEST_EPISODES):
            return math.nan, math.nan
        centred = places - np.average(places, weights=counts)
        leverage = float(counts @ np.square(centred))
        slope = float(centred @ sums) / leverage
        if is_rated:
            return slope, 2 * _RATING_ERROR / (1 - start)
        unexplained = self.column("squared_returns")[used].sum() - sums.sum() ** 2 / counts.sum() - slope**2 * leverage
        return slope, math.sqrt(max(unexplained, 0) / max(counts.sum() - 2, 1) / leverage)

    def parts(self, count: int) -> list[Totals]:
        """Of about equal steps."""
        return [self.between(start, end) for start, end in pairwise(index / count for index in range(count + 1))]

    def opening(self) -> Totals:
        """The first periods that hold enough episodes, but no more than the first third of them all."""
        counts = np.cumsum(self.column("episodes"))
        wanted = min(_OPENING_EPISODES, counts.max(initial=0) / 3)
        return self[: int(np.searchsorted(counts, wanted)) + 1].totals

    @property
    def recent(self) -> Totals:
        return self.between(0.8, 1)

    def latest(self, most_steps: float) -> Totals:
        """The last periods that hold enough episodes, within so many steps."""
        newest_first = History(self.rows[::-1])
        enough = np.searchsorted(np.cumsum(newest_first.column("episodes")), _LATEST_EPISODES) + 1
        allowed = np.searchsorted(np.cumsum(newest_first.column("steps")), most_steps, "right")
        return newest_first[: int(min(enough, allowed))].totals

    @property
    def has_changed_length(self) -> bool:
        """Discounting tells long episodes from short ones, even where their returns are equal."""
        lengths = [each.mean_length for each in (self.opening(), self.between(0.5, 1)) if each.episodes]
        return len(lengths) == 2 and max(lengths) > _LONGER * min(lengths)

    @property
    def worthwhile_gain(self) -> float:
        scores = [each.score for each in (self.opening(), *self.parts(10)) if not math.isnan(each.score)]
        return _WORTHWHILE * (max(scores) - min(scores)) if scores else 0.0

    def has_stalled(self, steps: float) -> bool:
        """Whether the score has gained nothing in so many steps, or in as many more as it takes to tell."""
        spans, end = list[Totals](), len(self)
        while len(spans) < 3:  # Of half those steps each, newest first.
            sums = np.cumsum(self.rows[:end][::-1], axis=0)
            count = next((index + 1 for index, row in enumerate(sums) if _can_tell(Totals(*row), steps / 2)), 0)
            if not count:
                return False
            spans.append(Totals(*sums[count - 1].tolist()))
            end -= count
        least = self.worthwhile_gain
        gains = [gain(earlier, spans[0]) for earlier in spans[1:]]
        return all(rise <= max(2 * error, least) + 1e-9 for rise, error in gains)

    def state(self) -> State:
        return {name: self.column(name) for name in Totals._fields}

    @staticmethod
    def from_state(state: Mapping[str, Array]) -> "History":
        absent = np.zeros(len(state["steps"]))
        return History(np.column_stack([state.get(name, absent) for name in Totals._fields]))
