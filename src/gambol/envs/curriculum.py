"""Moving each environment parameter through its lessons."""

import logging
import math
from collections import deque
from collections.abc import Collection, Mapping
from itertools import count
from statistics import fmean

import numpy as np

from gambol.buffers.episodes import Episodes
from gambol.config.parameters import CriterionConfig, LessonConfig
from gambol.core.samplers import Sampler, samplers_from
from gambol.core.steps import SUCCESS
from gambol.core.types import Array, State
from gambol.core.world import Statistic

log = logging.getLogger(__name__)


_RETURN, _GROUP_RETURN, _RATING = "", "?group_reward", "?rating"  # No statistic has these names.
_MEASURES = {"success": SUCCESS, "group_reward": _GROUP_RETURN, "rating": _RATING}


def _source(until: CriterionConfig) -> tuple[str | None, str]:
    """The behaviour (None is all) and the measure that a criterion reads. It is the key of its window."""
    return until.behavior, until.statistic or _MEASURES.get(until.measure, _RETURN)


def _measured(measure: str, ended: Episodes, rating: float | None) -> Array | None:
    """A value for each episode that counts, or None if they report no such thing."""
    if measure == _RETURN:
        return ended.returns
    if measure == _GROUP_RETURN:
        if ended.groups.any() or ended.group_returns.any():
            group_returns: Array = ended.group_returns[ended.closing]
            return group_returns
        return None
    if measure == _RATING:
        return None if rating is None else np.full(len(ended.rows), rating)
    values = ended.rows.extras.get(measure)
    if values is None:
        return None
    reported: Array = np.isfinite(values)
    if measure == SUCCESS:
        # An episode that reports nothing has failed, unless the rest of its group is still playing.
        return np.nan_to_num(values[ended.whole | reported])
    return values[reported]


class Curriculum:
    """`lessons` holds each parameter's current lesson, from 0. Parameters advance independently.

    `chosen` holds the values that callbacks have set, which take the place of any lesson's.
    """

    def __init__(self, parameters: Mapping[str, tuple[LessonConfig, ...]], seed: int) -> None:
        self._parameters = parameters
        self.lessons = dict.fromkeys(parameters, 0)
        self.chosen: dict[str, Sampler] = {}
        seeds = count(seed)  # As in ML-Agents: one for each lesson that has none, in order.
        self._samplers: dict[str, list[Sampler]] = {name: [] for name in parameters}
        for name, lessons in parameters.items():
            for lesson in lessons:
                default_seed = next(seeds) if lesson.value.seed is None else 0
                self._samplers[name].append(lesson.value.sampler(default_seed))
        self._smoothed = dict.fromkeys(parameters, 0.0)
        criteria = [lesson.until for lessons in parameters.values() for lesson in lessons if lesson.until]
        # As in ML-Agents, a behaviour's window is the longest that any lesson asks of it.
        self._windows: dict[tuple[str | None, str], deque[float]] = {}
        for criterion in criteria:
            longest = max(other.min_episodes for other in criteria if other.behavior == criterion.behavior)
            self._windows[_source(criterion)] = deque(maxlen=max(1, longest))
        self._reported: set[str] = set()

    @property
    def finished(self) -> bool:
        return all(lesson == len(self._parameters[name]) - 1 for name, lesson in self.lessons.items())

    def values(self) -> dict[str, Sampler]:
        return {name: self._samplers[name][lesson] for name, lesson in self.lessons.items()} | self.chosen

    def episodes_ended(self, behavior: str, ended: Episodes, rating: float | None = None) -> None:
        for (whose, measure), window in self._windows.items():
            if whose not in (None, behavior):
                continue
            values = _measured(measure, ended, rating)
            if values is not None:
                window += values.tolist()
                self._reported.add(measure)
            elif measure == SUCCESS and measure in self._reported:
                window += [0.0] * int(ended.whole.sum())

    def note(self, statistic: Statistic) -> None:
        for (_, measure), window in self._windows.items():
            if measure == statistic.name and math.isfinite(statistic.value):
                window.append(statistic.value)
                self._reported.add(measure)

    def unreported(self, behaviors: Collection[str]) -> list[str]:
        """The behaviours and measures that lessons wait for, but that the world has never reported."""
        absent = {behavior for behavior, _ in self._windows if behavior is not None and behavior not in behaviors}
        missing = {measure for _, measure in self._windows} - self._reported - {_RETURN}
        return sorted(absent | {measure.removeprefix("?") for measure in missing})

    def advance(self, progress: Mapping[str, float]) -> list[CriterionConfig]:
        """Test each parameter once, given each behaviour's share of its steps, and return the criteria met."""
        met = []
        for name, lessons in self._parameters.items():
            until = lessons[self.lessons[name]].until
            if not until:
                continue
            shares = [share for behavior, share in progress.items() if until.behavior in (None, behavior)]
            if shares and self._is_met(name, until, min(shares)):
                self.lessons[name] += 1
                met.append(until)
                lesson = self.lessons[name]
                log.info(f"Parameter {name!r} is now in lesson {lesson} {lessons[lesson].name}".strip())
        if met:
            for window in self._windows.values():
                window.clear()
        return met

    def _is_met(self, name: str, until: CriterionConfig, progress: float) -> bool:
        window = self._windows[_source(until)]
        if len(window) < until.min_episodes:
            return False
        if until.measure == "progress":
            return progress > until.threshold
        if not window:
            return False
        measure = window[-1] if until.measure == "rating" else fmean(window)
        if until.smoothing and until.measure in ("reward", "group_reward"):
            # The smoothed value starts at 0 or at an easier lesson's, so it may only hold a lesson back.
            self._smoothed[name] = 0.25 * self._smoothed[name] + 0.75 * measure
            measure = min(measure, self._smoothed[name])
        if until.below:
            return measure < until.threshold
        return measure > until.threshold

    def go_to(self, lessons: Mapping[str, int]) -> None:
        """Set the current lessons. One past the end of the config's list becomes its last."""
        for name in self.lessons.keys() & lessons.keys():
            self.lessons[name] = min(lessons[name], len(self._parameters[name]) - 1)

    def state(self) -> State:
        windows = [[*source, list(values)] for source, values in self._windows.items()]
        return {
            "lessons": self.lessons,
            "chosen": dict(self.chosen),
            "smoothed": self._smoothed,
            "windows": windows,
            "reported": sorted(self._reported),
        }

    def restore(self, state: State) -> None:
        self.go_to(state["lessons"])
        self.chosen = samplers_from(state.get("chosen", {}))
        self._smoothed |= state["smoothed"]
        self._reported = set(state.get("reported", ()))
        saved = {(behavior, measure): values for behavior, measure, values in state.get("windows", ())}
        for source, window in self._windows.items():
            window.clear()
            window += saved.get(source, [])
