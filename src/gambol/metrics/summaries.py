"""Accumulating one behaviour's measurements into rows of metrics. The names are ML-Agents' TensorBoard tags."""

import math
from collections import deque
from collections.abc import Iterable, Mapping
from statistics import fmean
from typing import NamedTuple

import numpy as np

from gambol.buffers.episodes import Episodes, Tracked
from gambol.core.checks import all_finite
from gambol.core.steps import REWARD_TERM, SUCCESS
from gambol.core.types import Array, State
from gambol.core.world import Statistic
from gambol.metrics.recent_returns import RecentReturns

RETURN = "Environment/Cumulative Reward"
GROUP_RETURN = "Environment/Group Cumulative Reward"
SUCCESS_RATE = "Environment/Success Rate"
SPEED = "Speed/Steps per Second"
RATING = "Self-play/ELO"
EVALUATION_RETURN = "Evaluation/Return"
WIN_RATE = "Evaluation/Win Rate/"


def total_return(row: Mapping[str, float]) -> float:
    """The agent's return and its group's together, from a row that has `RETURN`."""
    return row[RETURN] + row.get(GROUP_RETURN, 0)


class Summary(NamedTuple):
    """One row of metrics."""

    behavior: str
    step: int
    scalars: dict[str, float]
    histograms: Mapping[str, list[float]] = {}


class MetricAccumulator:
    """Means since the last summary.

    Attributes:
        recent: the returns of the latest episodes, with their groups', whatever summary they fell in.
    """

    def __init__(self, window: int, strength: float = 1.0) -> None:
        self._strength = strength
        self.recent: deque[float] = deque(maxlen=window)
        self.by_slot = RecentReturns(window)
        self.longest = 0
        self.seen: set[str] = set()
        self._totals: dict[str, list[float]] = {}  # The sum and the count.
        self._samples: dict[str, list[float]] = {}  # For histograms.

    @property
    def recent_return(self) -> float | None:
        return fmean(self.recent) if self.recent else None

    def add_statistic(self, statistic: Statistic) -> None:
        name, value, aggregation = statistic
        if not math.isfinite(value):
            return
        total, count = self._totals.get(name, (0.0, 0))
        if aggregation == "sum":
            self._totals[name] = [total + value, 1]  # A count of 1 makes the mean come out as the total.
        elif aggregation == "latest":
            self._totals[name] = [value, 1]
        else:
            self._totals[name] = [total + value, count + 1]
        if aggregation == "histogram":
            self._samples.setdefault(name, []).append(value)

    def add(self, name: str, values: Iterable[float] | Array) -> None:
        """Values that are NaN were not reported, and do not count."""
        numbers = np.asarray(values, np.float64)
        if not all_finite(numbers):
            numbers = numbers[np.isfinite(numbers)]
        if numbers.size:
            self._add_sum(name, float(np.add.reduce(numbers, None)), numbers.size)

    def add_one(self, name: str, value: float) -> None:
        if math.isfinite(value):
            self._add_sum(name, float(value), 1)

    def _add_sum(self, name: str, more: float, how_many: int) -> None:
        total, count = self._totals.get(name, (0.0, 0))
        self._totals[name] = [total + more, count + how_many]

    def observe(self, tick: Tracked) -> None:
        if tick.deciding.extras:
            self._add_extras(tick.deciding.extras)
        if tick.ended:
            self._add_episodes(tick.ended)

    def _add_episodes(self, ended: Episodes) -> None:
        self._samples.setdefault(RETURN, []).extend(ended.returns.tolist())
        with_groups = ended.returns + ended.group_returns
        self.add("Policy/Extrinsic Reward", with_groups if self._strength == 1 else with_groups * self._strength)
        if ended.rows.group_reward is not None or np.count_nonzero(ended.group_returns):
            self.seen.add(GROUP_RETURN)
        if GROUP_RETURN in self.seen:
            self._samples.setdefault(GROUP_RETURN, []).extend(ended.group_returns[ended.closing].tolist())
        self.recent += with_groups[ended.whole].tolist()
        self.by_slot.add(ended)
        lengths = ended.lengths.tolist()
        self.longest = max(self.longest, *lengths)
        self._add_sum("Environment/Episode Length", float(sum(lengths)), len(lengths))
        self._add_extras(ended.rows.extras)
        for name, values in ended.rows.extras.items():
            if name.startswith(REWARD_TERM):
                self.add(name, values)
            else:
                self.add(SUCCESS_RATE if name == SUCCESS else f"Info/{name}/final", values)

    def _add_extras(self, extras: Mapping[str, Array]) -> None:
        for name, values in extras.items():
            self.seen.add(name)
            if name != SUCCESS and not name.startswith(REWARD_TERM):
                self.add(f"Info/{name}", values)

    def take(self, behavior: str, step: int) -> Summary:
        scalars = {name: total / count for name, (total, count) in sorted(self._totals.items())}
        histograms = {f"{name}_hist": samples for name, samples in self._samples.items() if samples}
        if returns := self._samples.get(GROUP_RETURN):
            scalars = {GROUP_RETURN: float(np.mean(returns)), **scalars}
        if returns := self._samples.get(RETURN):
            spread = {f"{RETURN} Std": float(np.std(returns)), "Environment/Episodes": len(returns)}
            scalars = {RETURN: float(np.mean(returns)), **spread, **scalars}
        self._totals, self._samples = {}, {}
        return Summary(behavior, step, scalars, histograms)

    def state(self) -> State:
        return {
            "recent": np.array(self.recent),
            "by_slot": self.by_slot.state(),
            "longest": self.longest,
            "seen": sorted(self.seen),
            "totals": self._totals,
            "samples": {name: np.array(samples) for name, samples in self._samples.items()},
        }

    def restore(self, state: State) -> None:
        self.recent += state["recent"].tolist()
        if "by_slot" in state:
            self.by_slot.restore(state["by_slot"])
        self.longest = state["longest"]
        self.seen = set(state["seen"])
        self._totals = state["totals"]
        self._samples = {name: samples.tolist() for name, samples in state["samples"].items()}
