"""Writing checkpoints and their models, and clearing out old ones."""

import logging
from collections.abc import Mapping

import numpy as np
import torch

from gambol.config.schema import Config
from gambol.config.yaml_reader import dump_yaml
from gambol.core.types import State
from gambol.core.version import VERSION
from gambol.exporters.model import ExportError, export_policy
from gambol.policy.policy import Policy
from gambol.storage.files import discard, replace_file, unwritable
from gambol.storage.mlagents_logs import write_status, write_timers
from gambol.storage.run_folder import RunFolder

log = logging.getLogger(__name__)


class Saver:
    def __init__(self, folder: RunFolder, config: Config) -> None:
        self._folder, self._config = folder, config
        self._rewards: dict[int, State] = {}

    def write_config(self) -> None:
        replace_file(self._folder.config_file, dump_yaml(self._config.to_data()).encode())

    def save(self, step: int, policies: Mapping[str, Policy], training: State, facts: State) -> None:
        """The checkpoint is safe before any export is tried."""
        provenance = {
            "gambol": VERSION,
            "libraries": {"torch": str(torch.__version__), "numpy": np.__version__},
            "config": self._config.to_data(),
        }
        parts = {"policies": {name: policy.state() for name, policy in policies.items()}, "training": training}
        checkpoints = self._folder.checkpoints
        try:
            checkpoints.write(step, facts | provenance, parts)
        except OSError as error:
            raise unwritable(checkpoints.path / str(step), error) from error
        self.export(step, policies)
        protected = [facts["last_good"], *([facts["best"]["step"]] if facts["best"] else [])]
        for old in checkpoints.prune(self._config.checkpoints.keep, protected):
            for name in policies:
                discard(self._folder.model(name, old))

    def write_logs(
        self, rewards: State, ratings: State, lessons: Mapping[str, int], seconds: Mapping[str, float], gauges: State
    ) -> None:
        """ML-Agents' two JSON files. `rewards` holds each behaviour's recent return at the newest checkpoint."""
        steps = self._folder.checkpoints.steps()
        self._rewards[steps[-1]] = rewards
        returns = {name: {step: self._rewards.get(step, {}).get(name) for step in steps} for name in rewards}
        try:
            write_status(self._folder, returns, ratings, lessons)
            write_timers(self._folder, seconds, gauges)
        except OSError as error:
            log.warning(f"The files in run_logs were not updated ({error}). Nothing else depends on them.")

    def export(self, step: int, policies: Mapping[str, Policy]) -> None:
        for name, policy in policies.items():
            try:
                data = export_policy(policy)
                replace_file(self._folder.model(name, step), data)
                replace_file(self._folder.model(name), data)
            except (ExportError, OSError) as error:
                log.warning(f"{error}\nCheckpoint {step} is safe. `gambol export {self._folder.path}` tries again.")
