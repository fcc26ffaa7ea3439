"""What a run says and returns when it stops."""

import contextlib
import filecmp
import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gambol.config.schema import Config
from gambol.config.yaml_reader import read_yaml
from gambol.core.errors import InputError, suggest
from gambol.core.types import Array
from gambol.diagnosis.finding import Finding
from gambol.envs.curriculum import Curriculum
from gambol.metrics.rows import as_columns, read_rows
from gambol.storage.files import beside
from gambol.storage.run_folder import RunFolder
from gambol.training.hooks.diagnosis import DiagnosisHook
from gambol.training.loop import Loop

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    """A run that has stopped, as `train` returns it. `load`, `compare` and `initialize_from` take one.

    Attributes:
        path: its folder.
        steps: agent decisions so far, over all behaviours.
        reason: why it stopped, such as `"all steps are done"`.
        models: the path of the newest ONNX file, by behaviour.
        finished: it did all its steps or reached its target, rather than being stopped early.
        findings: what `gambol diagnose` would say of it. Each has a `code`, a `behavior`, a `summary` and `advice`.
    """

    path: Path
    steps: int
    reason: str
    models: dict[str, Path]
    finished: bool = False
    findings: tuple[Finding, ...] = ()

    @property
    def config(self) -> dict[str, Any]:
        """Every setting, from its `configuration.yaml`. `train` takes this as a config, with a new `run_id`."""
        settings: dict[str, Any] = read_yaml(RunFolder(self.path).config_file).data
        return settings

    def metrics(self, behavior: str | None = None) -> dict[str, Array]:
        """Read the metrics that it logged, as columns that `pandas.DataFrame` takes.

        Args:
            behavior: only this behaviour's rows. The default is those of all.

        Returns:
            An array for each of `behavior`, `step`, `seconds` and the metrics, with NaN where a row lacks a metric.

        Raises:
            InputError: the run has no such behaviour.
        """
        by_behavior = read_rows(RunFolder(self.path).metrics_file)
        if behavior is not None and by_behavior and behavior not in by_behavior:
            raise InputError(f"{self.path} has no behavior {behavior!r}. {suggest(behavior, by_behavior)}")
        return as_columns([row for name, rows in by_behavior.items() if behavior in (None, name) for row in rows])


def conclude(folder: RunFolder, config: Config, loop: Loop, curriculum: Curriculum, diagnosis: DiagnosisHook) -> Run:
    models = {name: _newest(folder.model(name)) for name in loop.trainers if folder.model(name).exists()}
    run = Run(folder.path, loop.trainers.steps, str(loop.reason), models, finished=bool(loop.completion))
    split = ", ".join(f"{part} {share:.0%}" for part, share in loop.clock.shares().items())
    log.info(f"Stopped at step {run.steps:,}, because {run.reason}. Time went to: {split}.")
    _warn_of_what_never_happened(config, loop, curriculum)
    run = replace(run, findings=tuple(diagnosis.conclude(loop)))
    for name, model in run.models.items():
        log.info(f"The model for {name} is {model}")
        best = _newest(folder.best_model(name))
        with contextlib.suppress(OSError):
            if not filecmp.cmp(model, best, shallow=False):
                log.info(f"An earlier one scored higher in training, and is {best}")
    if config.export_to and not run.steps:
        log.info(f"It took no step, so nothing was copied to {config.export_to}. `gambol export` writes the model.")
    if not run.finished:
        home = Path(config.run.results_dir).as_posix()  # On Windows a last backslash would escape the quote.
        where = "" if home == "results" else f' --results-dir "{home}"'
        log.info(f'To go on: gambol train --resume --run-id "{config.run.id}"{where}')
    return run


def _newest(model: Path) -> Path:
    return beside(model) if beside(model).exists() else model


def _warn_of_what_never_happened(config: Config, loop: Loop, curriculum: Curriculum) -> None:
    trainers = loop.trainers
    has_trained = loop.clock.speed(trainers.steps) > 0
    for name, trainer in trainers.items():
        if trainer.finished and not trainer.updates and has_trained:
            cure = trainer.config.learner.earlier_update
            log.warning(f"{name} never gathered enough for an update. Raise --steps, or {cure}.")
    seen = {key for trainer in trainers.values() for key in trainer.metrics.seen}
    unseen = sorted(set(config.env.info_keys) - seen)
    if unseen and trainers.steps:
        log.warning(f"env.info_keys names {unseen}, which the environment never reported.")
    unreported = curriculum.unreported(trainers)
    if unreported and any(trainer.finished for trainer in trainers.values()):
        log.warning(f"A lesson waits for {unreported}, which the environment never reported, so it cannot end.")
    absent = sorted(config.behaviors.keys() - loop.world.specs.keys() - trainers.keys())
    if absent:
        log.warning(f"The config lists {absent}, which did not appear. The environment had {list(trainers)}.")
