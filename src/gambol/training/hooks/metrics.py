"""Writing summaries to the console and the metric files."""

import logging
import math
from collections.abc import Callable

from gambol.config.yaml_reader import dump_yaml
from gambol.core.schedules import crossed, steps_until_crossed
from gambol.core.types import State
from gambol.core.world import Statistic
from gambol.envs.curriculum import Curriculum
from gambol.metrics.console import SUMMARY_LOGGER
from gambol.metrics.status import summary_line
from gambol.metrics.summaries import RATING, SPEED, Summary
from gambol.metrics.writer import MetricWriter
from gambol.storage.checkpoints import Checkpoint
from gambol.training.behavior_trainer import BehaviorTrainer
from gambol.training.hooks.hook import Hook
from gambol.training.loop import Loop

log = logging.getLogger(SUMMARY_LOGGER)


class MetricsHook(Hook):
    """`gauges` holds the range of each metric, for ML-Agents' `timers.json`."""

    key = "metrics"

    def __init__(
        self,
        writer: MetricWriter,
        curriculum: Curriculum,
        before_writing: Callable[[Loop, BehaviorTrainer, Summary], None],
    ) -> None:
        self._writer, self._curriculum, self._before_writing = writer, curriculum, before_writing
        self._summarized_at: dict[str, int] = {}
        self._has_curves: set[str] = set()
        self.gauges: State = {}

    def on_statistic(self, loop: Loop, statistic: Statistic) -> None:
        for trainer in loop.trainers.values():
            trainer.metrics.add_statistic(statistic)

    def after_observing(self, loop: Loop) -> None:
        """Open the curves of any behaviour that has none yet."""
        for trainer in loop.trainers.values():
            if trainer.name not in self._has_curves:
                self._has_curves.add(trainer.name)
                loop.wake_hooks()
                self._summarized_at.setdefault(trainer.name, trainer.steps)
                self._writer.begin(trainer.name, trainer.steps, dump_yaml(trainer.config.model_dump(mode="json")))

    def between_ticks(self, loop: Loop) -> None:
        for trainer in loop.trainers.values():
            before, every = self._summarized_at[trainer.name], trainer.config.summary_every
            if crossed(before, trainer.steps, every):
                self._summarize(loop, trainer, trainer.steps - trainer.steps % every)  # So that runs line up.
            elif trainer.steps > before and (loop.completion or trainer.finished):
                self._summarize(loop, trainer, trainer.steps)

    def idle_steps(self, loop: Loop) -> float:
        idle: float = loop.trainers.fewest_steps_left
        for trainer in loop.trainers.values():
            before, every = self._summarized_at[trainer.name], trainer.config.summary_every
            if not trainer.finished:
                idle = min(idle, steps_until_crossed(before, trainer.steps, every))
        return idle

    def _summarize(self, loop: Loop, trainer: BehaviorTrainer, step: int) -> None:
        self._summarized_at[trainer.name] = trainer.steps
        summary = trainer.metrics.take(trainer.name, step)
        scalars = summary.scalars
        for name, lesson in self._curriculum.lessons.items():
            scalars[f"Environment/Lesson Number/{name}"] = lesson
        if trainer.rating is not None:
            scalars[RATING] = trainer.rating
        scalars[SPEED] = loop.clock.speed(loop.trainers.steps)
        for part, share in loop.clock.shares().items():
            scalars[f"Speed/{part.capitalize()} Share"] = share
        self._before_writing(loop, trainer, summary)
        self.write(loop, summary)

    def write(self, loop: Loop, summary: Summary) -> None:
        self._writer.write(summary, loop.clock.elapsed)
        for name, value in summary.scalars.items():
            if math.isfinite(value):
                self._add_to_gauge(f"{summary.behavior}.{name.replace('/', '.').replace(' ', '')}.mean", value)
        log.info(summary_line(summary, loop.clock.elapsed))

    def _add_to_gauge(self, key: str, value: float) -> None:
        old = self.gauges.get(key, {"min": value, "max": value, "count": 0})
        lowest, highest = min(old["min"], value), max(old["max"], value)
        self.gauges[key] = {"value": value, "min": lowest, "max": highest, "count": old["count"] + 1}

    def facts(self, loop: Loop) -> State:
        return {"metric_files": self._writer.lengths()}

    def state(self) -> State:
        return {"summarized_at": self._summarized_at}

    def restore(self, loop: Loop, state: State, checkpoint: Checkpoint) -> None:
        self._summarized_at = state["summarized_at"]
        self._writer.rewind(checkpoint.manifest["metric_files"])
        self.after_observing(loop)
