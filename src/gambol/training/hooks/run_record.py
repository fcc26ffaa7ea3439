"""Keeping a run's record, and its link to Weights & Biases, for as long as it trains."""

import secrets
from typing import Self

from gambol.config.schema import Config
from gambol.core.errors import DivergedError
from gambol.metrics.wandb import WandbWriter
from gambol.metrics.writer import MetricWriter
from gambol.storage import record
from gambol.storage.run_folder import RunFolder
from gambol.training.hooks.hook import Hook
from gambol.training.loop import Loop


class RunRecordHook(Hook):
    """Until `begin`, the record stays as it was, so a resume that the game refuses leaves a finished run finished."""

    def __init__(self, folder: RunFolder, config: Config, writer: MetricWriter) -> None:
        self._folder, self._config, self._writer = folder, config, writer
        self._begun = self.finished = False

    def __enter__(self) -> Self:
        return self

    def on_start(self, loop: Loop) -> None:
        self.begin()

    def begin(self) -> None:
        if self._begun:
            return
        self._begun = True
        path, config = self._folder.path, self._config
        earlier, now = record.read_record(path), record.provenance()
        identity = earlier.get("tracker_id") or secrets.token_hex(8)
        origin = {"resumed_by": now} if "command" in earlier else now
        current = {"tags": config.tags, "config": config.to_data(), "tracker_id": identity}
        record.update_record(path, **origin, **current, status=record.RUNNING, error=None, scores=None)
        if config.tracking:
            self._writer.tracker = WandbWriter(config, self._folder, identity)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if not self._begun:
            return
        failed = isinstance(error, Exception)
        if failed:
            status = record.DIVERGED if isinstance(error, DivergedError) else record.FAILED
            record.update_record(self._folder.path, status=status, error=str(error))
        else:
            record.update_record(self._folder.path, status=record.FINISHED if self.finished else record.STOPPED)
        if tracker := self._writer.tracker:
            tracker.failed = failed
            tracker.close()
