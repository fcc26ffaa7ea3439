"""Moving each environment parameter through its lessons."""

import logging
from collections import deque
from collections.abc import Mapping
from itertools import count
from statistics import fmean

from gambol.config.parameters import CriterionConfig, LessonConfig
from gambol.core.samplers import Sampler
from gambol.core.types import Array, State

log = logging.getLogger(__name__)


class Curriculum:
    """`lessons` holds each parameter's current lesson, from 0. Parameters advance independently."""

    def __init__(self, parameters: Mapping[str, tuple[LessonConfig, ...]], seed: int) -> None:
        self._parameters = parameters
        self.lessons = dict.fromkeys(parameters, 0)
        seeds = count(seed)  # As in ML-Agents: one for each lesson that has none, in order.
        self._samplers = {
            name: [each.value.sampler(next(seeds) if each.value.seed is None else 0) for each in lessons]
            for name, lessons in parameters.items()
        }
        self._smoothed = dict.fromkeys(parameters, 0.0)
        criteria = [lesson.until for lessons in parameters.values() for lesson in lessons if lesson.until]
        self._returns: dict[str, deque[float]] = {
            each.behavior: deque(maxlen=max(1, *(c.min_episodes for c in criteria if c.behavior == each.behavior)))
            for each in criteria
        }

    def values(self) -> dict[str, Sampler]:
        return {name: self._samplers[name][lesson] for name, lesson in self.lessons.items()}

    def episodes_ended(self, behavior: str, returns: Array) -> None:
        if behavior in self._returns:
            self._returns[behavior] += returns.tolist()

    def advance(self, progress: Mapping[str, float]) -> list[CriterionConfig]:
        """Test each parameter once, given each behaviour's share of its steps, and return the criteria met."""
        met = []
        for name, lessons in self._parameters.items():
            until = lessons[self.lessons[name]].until
            if until and until.behavior in progress and self._is_met(name, until, progress[until.behavior]):
                self.lessons[name] += 1
                met.append(until)
                lesson = self.lessons[name]
                log.info(f"Parameter {name!r} is now in lesson {lesson} {lessons[lesson].name}".strip())
        if met:
            for returns in self._returns.values():
                returns.clear()
        return met

    def _is_met(self, name: str, until: CriterionConfig, progress: float) -> bool:
        returns = self._returns[until.behavior]
        if len(returns) < until.min_episodes:
            return False
        if until.measure == "progress":
            return progress > until.threshold
        if not returns:
            return False
        measure = fmean(returns)
        if until.smoothing:
            measure = self._smoothed[name] = 0.25 * self._smoothed[name] + 0.75 * measure
        return measure > until.threshold

    def go_to(self, lessons: Mapping[str, int]) -> None:
        """Lessons that the config no longer has give way to its last."""
        for name in self.lessons.keys() & lessons.keys():
            self.lessons[name] = min(lessons[name], len(self._parameters[name]) - 1)

    def state(self) -> State:
        returns = {name: list(values) for name, values in self._returns.items()}
        return {"lessons": self.lessons, "smoothed": self._smoothed, "returns": returns}

    def restore(self, state: State) -> None:
        self.go_to(state["lessons"])
        self._smoothed |= state["smoothed"]
        for name in self._returns.keys() & state["returns"].keys():
            self._returns[name].clear()
            self._returns[name] += state["returns"][name]
