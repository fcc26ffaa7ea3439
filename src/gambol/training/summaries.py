"""Gathering one behaviour's measurements into rows of metrics. The names are ML-Agents' TensorBoard tags."""

from collections import deque
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from gambol.core.steps import SUCCESS
from gambol.core.types import Array, State
from gambol.experience.episodes import Tracked

RETURN = "Environment/Cumulative Reward"


class Summary(NamedTuple):
    """One row of metrics."""

    behavior: str
    step: int
    scalars: dict[str, float]
    histograms: Mapping[str, list[float]] = {}


class Gatherer:
    """Means since the last summary.

    Attributes:
        recent: the returns of the latest episodes, whatever summary they fell in.
    """

    def __init__(self, window: int) -> None:
        self.recent: deque[float] = deque(maxlen=window)
        self.seen: set[str] = set()
        self._totals: dict[str, list[float]] = {}  # The sum and the count.
        self._returns: list[float] = []

    def add(self, name: str, values: Iterable[float] | Array) -> None:
        """Values that are NaN were not reported, and do not count."""
        numbers = np.asarray(values, np.float64)
        numbers = numbers[np.isfinite(numbers)]
        if numbers.size:
            total, count = self._totals.get(name, (0.0, 0))
            self._totals[name] = [total + float(numbers.sum()), count + numbers.size]

    def observe(self, tick: Tracked) -> None:
        self._add_extras(tick.deciding.extras)
        if (ended := tick.ended) is None:
            return
        returns = ended.returns.tolist()
        self._returns += returns
        self.recent += returns
        self.add("Environment/Episode Length", ended.lengths)
        self._add_extras(ended.rows.extras)
        for name, values in ended.rows.extras.items():
            self.add("Environment/Success Rate" if name == SUCCESS else f"Info/{name}/final", values)

    def _add_extras(self, extras: Mapping[str, Array]) -> None:
        for name, values in extras.items():
            self.seen.add(name)
            if name != SUCCESS:
                self.add(f"Info/{name}", values)

    def take(self, behavior: str, step: int) -> Summary:
        scalars = {name: total / count for name, (total, count) in sorted(self._totals.items())}
        histograms = {}
        if returns := self._returns:
            spread = {f"{RETURN} Std": float(np.std(returns)), "Environment/Episodes": len(returns)}
            scalars = {RETURN: float(np.mean(returns)), **spread, **scalars}
            histograms[f"{RETURN}_hist"] = returns
        self._totals, self._returns = {}, []
        return Summary(behavior, step, scalars, histograms)

    def state(self) -> State:
        return {
            "recent": np.array(self.recent),
            "seen": sorted(self.seen),
            "totals": self._totals,
            "returns": np.array(self._returns),
        }

    def restore(self, state: State) -> None:
        self.recent += state["recent"].tolist()
        self.seen, self._totals, self._returns = (set(state["seen"]), state["totals"], state["returns"].tolist())
