"""Telling the user, the metric files and the callbacks how training goes."""

import logging
import math
from collections.abc import Callable, Collection, Mapping
from types import MappingProxyType

from gambol.buffers.episodes import Episodes
from gambol.config.yaml_reader import dump_yaml
from gambol.core.schedules import crossed
from gambol.core.types import State
from gambol.metrics.console import SUMMARY_LOGGER
from gambol.metrics.status import BehaviorStatus, Status, Stopwatch, summary_line
from gambol.metrics.summaries import RATING, SPEED, Summary
from gambol.metrics.writer import MetricWriter
from gambol.storage.trees import find_unstorable
from gambol.training.behavior_trainer import BehaviorTrainer
from gambol.training.hooks.callbacks import Callback, Progress, each_episode

_STATUS_INTERVAL = 0.25

log = logging.getLogger(__name__)
summaries = logging.getLogger(SUMMARY_LOGGER)


class Reporter:
    """`stop_reason` is set once a callback asks to stop. `gauges` holds the range of each metric."""

    def __init__(
        self, sinks: MetricWriter, callbacks: Mapping[str, Callback], on_status: Callable[[Status], None] | None
    ) -> None:
        self.sinks, self._callbacks, self._on_status = sinks, callbacks, on_status
        self.clock = Stopwatch()
        self.stop_reason: str | None = None
        self._summarized_at: dict[str, int] = {}
        self._followed: set[str] = set()
        self._shown_at = 0.0
        self.gauges: State = {}

    def rewind(self, lengths: State) -> None:
        """Drop the metrics that are later than a checkpoint."""
        self.sinks.rewind(lengths)
        self._followed.clear()

    def follow(self, trainers: Mapping[str, BehaviorTrainer]) -> None:
        """Open the curves of any behaviour that has none yet."""
        for name, trainer in trainers.items():
            if name not in self._followed:
                self._followed.add(name)
                self._summarized_at.setdefault(name, trainer.steps)
                self.sinks.begin(name, trainer.steps, dump_yaml(trainer.config.model_dump(mode="json")))

    def episodes_ended(self, trainer: BehaviorTrainer, ended: Episodes) -> None:
        if self._callbacks:
            progress = self._progress(trainer, lambda name, value: trainer.metrics.add(name, [value]))
            for episode in each_episode(ended):
                for callback in self._callbacks.values():
                    callback.on_episode(progress, episode)

    def summarize(self, trainer: BehaviorTrainer, total_steps: int, lessons: Mapping[str, int], *, final: bool) -> None:
        """Write a row if one is due. It is filed under the round number that it passed, so runs line up."""
        before, every = self._summarized_at[trainer.name], trainer.config.summary_every
        due = crossed(before, trainer.steps, every)
        if not due and not (final and trainer.steps > before):
            return
        self._summarized_at[trainer.name] = trainer.steps
        summary = trainer.metrics.take(trainer.name, trainer.steps - trainer.steps % every if due else trainer.steps)
        summary.scalars.update({f"Environment/Lesson Number/{name}": lesson for name, lesson in lessons.items()})
        if trainer.rating is not None:
            summary.scalars[RATING] = trainer.rating
        summary.scalars[SPEED] = self.clock.speed(total_steps)
        summary.scalars.update(
            {f"Speed/{part.capitalize()} Share": share for part, share in self.clock.shares().items()}
        )
        for callback in self._callbacks.values():
            progress = self._progress(trainer, summary.scalars.__setitem__)
            callback.on_summary(progress, MappingProxyType(dict(summary.scalars)))
        self.write(summary)

    def write(self, summary: Summary) -> None:
        self.sinks.write(summary, self.clock.elapsed)
        for name, value in summary.scalars.items():
            if math.isfinite(value):
                key = f"{summary.behavior}.{name.replace('/', '.').replace(' ', '')}.mean"
                old = self.gauges.get(key, {"min": value, "max": value, "count": 0})
                self.gauges[key] = {
                    "value": value,
                    "min": min(old["min"], value),
                    "max": max(old["max"], value),
                    "count": old["count"] + 1,
                }
        summaries.info(summary_line(summary, self.clock.elapsed))

    def show(self, trainers: Collection[BehaviorTrainer], stop_at: int | None, *, force: bool = False) -> None:
        if self._on_status is None or (self.clock.now - self._shown_at < _STATUS_INTERVAL and not force):
            return
        self._shown_at = self.clock.now
        steps = sum(each.steps for each in trainers)
        behaviors = [
            BehaviorStatus(each.name, each.counted, each.config.steps, each.metrics.recent_return, each.rating)
            for each in trainers
        ]
        left = sum(max(each.limit - each.steps, 0) for each in behaviors)
        left = left if stop_at is None else min(left, max(stop_at - steps, 0))
        speed = self.clock.speed(steps)
        self._on_status(Status(behaviors, speed, left / speed if speed else None, self.clock.shares()))

    def _progress(self, trainer: BehaviorTrainer, record: Callable[[str, float], None]) -> Progress:
        return Progress(trainer.name, trainer.steps, lambda: trainer.policy, record, self._stop)

    def _stop(self, reason: str) -> None:
        self.stop_reason = reason or "a callback asked to stop"

    def state(self) -> State:
        callbacks = {}
        for name, callback in self._callbacks.items():
            if problem := find_unstorable(state := callback.state()):
                log.warning(
                    f"The state of callback {name} is not saved: it holds {problem}. Use JSON values and arrays."
                )
            else:
                callbacks[name] = state
        return {"summarized_at": self._summarized_at, "callbacks": callbacks}

    def restore(self, state: State) -> None:
        self._summarized_at = state["summarized_at"]
        for name in self._callbacks.keys() & state["callbacks"].keys():
            self._callbacks[name].restore(state["callbacks"][name])
