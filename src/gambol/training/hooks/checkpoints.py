"""Writing checkpoints and their models, and clearing out old ones."""

import logging

import numpy as np
import torch

from gambol.config.schema import Config
from gambol.config.yaml_reader import dump_yaml
from gambol.core.errors import DivergedError
from gambol.core.schedules import crossed, steps_until_crossed
from gambol.core.types import State
from gambol.core.version import VERSION
from gambol.envs.curriculum import Curriculum
from gambol.exporters.run_models import write_models
from gambol.storage.checkpoints import Checkpoint
from gambol.storage.files import discard, replace_file, unwritable
from gambol.storage.mlagents_logs import write_status, write_timers
from gambol.storage.run_folder import RunFolder
from gambol.training.hooks.evaluation import EvaluationHook
from gambol.training.hooks.hook import Hook
from gambol.training.hooks.metrics import MetricsHook
from gambol.training.loop import Loop

log = logging.getLogger(__name__)


def write_config(folder: RunFolder, config: Config) -> None:
    replace_file(folder.config_file, dump_yaml(config.to_data()).encode())


class CheckpointsHook(Hook):
    def __init__(
        self,
        folder: RunFolder,
        config: Config,
        curriculum: Curriculum,
        evaluation: EvaluationHook,
        metrics: MetricsHook,
    ) -> None:
        self._folder, self._config = folder, config
        self._curriculum, self._evaluation, self._metrics = curriculum, evaluation, metrics
        self._saved_at: int | None = None
        self._returns: dict[int, State] = {}  # Each behaviour's recent return, at each checkpoint.

    def on_start(self, loop: Loop) -> None:
        """A resume's config is written only now that the world has accepted it, in case it was a mistake."""
        if self._config.run.resume or self._saved_at is not None:
            write_config(self._folder, self._config)

    def between_ticks(self, loop: Loop) -> None:
        step, best = loop.trainers.steps, self._evaluation.best
        is_due = self._saved_at is None or crossed(self._saved_at, step, self._config.checkpoints.every)
        is_new_best = best is not None and best["step"] == step and step != self._saved_at
        if (is_due or is_new_best or loop.reason or loop.intermission) and loop.trainers:
            self._save(loop, suspect=False)
            if loop.intermission:
                log.info(f"Saved and exported at step {step:,}.")

    def idle_steps(self, loop: Loop) -> float:
        """A new best needs no thought, since it comes when the evaluation has work, and then every hook is called."""
        if self._saved_at is None:
            return 0
        return steps_until_crossed(self._saved_at, loop.trainers.steps, self._config.checkpoints.every)

    def on_failure(self, loop: Loop, error: BaseException) -> None:
        if loop.can_be_saved and loop.trainers.steps > (self._saved_at or 0):
            diverged = isinstance(error, DivergedError)
            self._save(loop, suspect=diverged)
            if not diverged:
                log.warning(f"Saved and exported at step {loop.trainers.steps:,}. --resume goes on from there.")

    def _save(self, loop: Loop, *, suspect: bool) -> None:
        """The checkpoint is safe before any export is tried."""
        policies = loop.trainers.policies  # It waits for any thread, and an interruption of that is no save.
        step = self._saved_at = loop.trainers.steps
        for hook in loop.hooks:
            hook.before_saving(loop, suspect=suspect)
        parts = {"policies": {name: policy.state() for name, policy in policies.items()}, "training": loop.state()}
        facts: State = {}
        for hook in loop.hooks:
            facts |= hook.facts(loop)
        checkpoints = self._folder.checkpoints
        try:
            checkpoints.write(step, facts, parts)
        except OSError as error:
            raise unwritable(checkpoints.path / str(step), error) from error
        write_models(self._folder, {"step": step, **facts}, policies, self._config)
        protected = [facts["last_good"], *(best["step"] for best in (facts["best"], self._evaluation.best) if best)]
        for old in checkpoints.prune(self._config.checkpoints.keep, protected):
            for name in policies:
                discard(self._folder.model(name, old))
        self._write_mlagents_logs(loop)
        for hook in loop.hooks:
            hook.after_saving(loop)

    def facts(self, loop: Loop) -> State:
        return {
            "behaviors": {name: trainer.facts() for name, trainer in loop.trainers.items()},
            "seconds": loop.clock.elapsed,
            "gambol": VERSION,
            "libraries": {"torch": str(torch.__version__), "numpy": np.__version__},
            "config": self._config.to_data(),
        }

    def _write_mlagents_logs(self, loop: Loop) -> None:
        trainers, steps = loop.trainers, self._folder.checkpoints.steps()
        self._returns[steps[-1]] = {name: trainer.metrics.recent_return for name, trainer in trainers.items()}
        returns = {name: {step: self._returns.get(step, {}).get(name) for step in steps} for name in trainers}
        ratings = {name: trainer.rating for name, trainer in trainers.items() if trainer.rating is not None}
        try:
            write_status(self._folder, returns, ratings, self._curriculum.lessons)
            write_timers(self._folder, loop.clock.seconds, self._metrics.gauges)
        except OSError as error:
            log.warning(f"The files in run_logs were not updated ({error}). Nothing else depends on them.")

    def restore(self, loop: Loop, state: State, checkpoint: Checkpoint) -> None:
        self._saved_at = checkpoint.step
        write_models(self._folder, checkpoint.manifest, loop.trainers.policies, self._config)
