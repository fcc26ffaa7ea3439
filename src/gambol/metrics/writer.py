"""Writes metrics to `metrics.jsonl`, TensorBoard and, if it is set up, Weights & Biases.

The first two are append-only files. A checkpoint records their lengths, and a resume cuts them back to those, so
that no step is logged twice.
"""

import io
import json
import logging
import math
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from tensorboard.compat.proto import event_pb2, summary_pb2
from tensorboard.summary.writer.record_writer import RecordWriter

from gambol.config.fields import file_name
from gambol.metrics.summaries import Summary
from gambol.metrics.wandb import WandbWriter
from gambol.storage.files import discard, patiently, unwritable
from gambol.storage.run_folder import RunFolder

log = logging.getLogger(__name__)

_EVENTS = "*/events.out.tfevents.*.gambol"


class MetricWriter:
    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._event_files: dict[str, Path] = {}
        self._backlog: dict[Path, bytes] = {}
        self.tracker: WandbWriter | None = None

    def _append(self, path: Path, data: bytes) -> OSError | None:
        """Data that cannot be written is kept for the next call, since a spreadsheet may lock a file for hours."""
        data = self._backlog.pop(path, b"") + data
        try:
            with path.open("ab", buffering=0) as file:
                while data:  # A disk that is filling takes part of it.
                    data = data[file.write(data) :]
        except OSError as error:
            self._backlog[path] = data
            return error
        return None

    def flush(self) -> None:
        """Write the backlog. A disk error is raised, so that no checkpoint records the length of an incomplete file."""
        for path in list(self._backlog):
            error = self._append(path, b"")
            if isinstance(error, PermissionError):  # Most locks are brief.
                time.sleep(0.2)
                error = self._append(path, b"")
            if isinstance(error, PermissionError):
                log.warning(f"Another program holds {path}, so it lacks the latest metrics. Close that program.")
            elif error:
                raise unwritable(path, error)

    def _files(self) -> dict[str, Path]:
        paths = [*self._folder.path.glob(self._folder.metrics_file.name), *self._folder.path.glob(_EVENTS)]
        return {path.relative_to(self._folder.path).as_posix(): path for path in paths}

    def lengths(self) -> dict[str, int]:
        self.flush()
        return {name: path.stat().st_size for name, path in self._files().items()}

    def rewind(self, lengths: Mapping[str, int]) -> None:
        for name, path in self._files().items():
            if name not in lengths:
                discard(path)
            elif path.stat().st_size > lengths[name]:
                patiently(lambda: os.truncate(path, lengths[name]))  # noqa: B023 (called at once)

    def write(self, summary: Summary, seconds: float) -> None:
        scalars = {name: value for name, value in summary.scalars.items() if math.isfinite(value)}
        own = {"behavior": summary.behavior, "step": summary.step, "seconds": round(seconds, 3)}
        row = dict(own)
        for name, value in scalars.items():
            key = f"Statistic/{name}" if name in own else name
            row[key] = value
        self._append(self._folder.metrics_file, json.dumps(row).encode() + b"\n")
        if self.tracker:
            self.tracker.write(row)
        values = summary_pb2.Summary()
        for name, value in scalars.items():
            values.value.add(tag=name, simple_value=value)
        for name, samples in summary.histograms.items():
            values.value.add(tag=name, histo=_histogram(samples))
        self._write_event(summary.behavior, summary.step, summary=values)

    def begin(self, behavior: str, step: int, settings: str) -> None:
        """Open a behaviour's curves at `step`, and show its settings."""
        folder = self._folder.behavior_folder(behavior)
        folder.mkdir(exist_ok=True)
        stem = self._folder.file_stem(behavior)
        if stem != file_name(behavior):
            log.warning(f"The files of behavior {behavior!r} would have another's name, so they are called {stem}.")
        # TensorBoard reads a folder's files in order of name.
        self._event_files[behavior] = folder / f"events.out.tfevents.{time.time():.6f}.gambol"
        self._write_event(behavior, 0, file_version="brain.Event:2")
        if step:  # Tells a TensorBoard that is already running to forget anything later.
            self._write_event(behavior, step + 1, session_log={"status": event_pb2.SessionLog.START})
        text = summary_pb2.Summary()
        value = text.value.add(tag="Hyperparameters", metadata={"plugin_data": {"plugin_name": "text"}})
        value.tensor.dtype = "DT_STRING"
        value.tensor.string_val.append("".join(f"    {line}\n" for line in settings.splitlines()).encode())
        self._write_event(behavior, step, summary=text)

    def _write_event(self, behavior: str, step: int, **content: Any) -> None:
        event = event_pb2.Event(wall_time=time.time(), step=step, **content)
        record = io.BytesIO()
        RecordWriter(record).write(event.SerializeToString())
        self._append(self._event_files[behavior], record.getvalue())


def _histogram(samples: list[float]) -> dict[str, Any]:
    values = np.array(samples)
    edges = np.linspace(values.min(), values.max(), 31)[1:]
    return {
        "min": values.min(),
        "max": values.max(),
        "num": len(values),
        "sum": values.sum(),
        "sum_squares": values @ values,
        "bucket_limit": edges.tolist(),
        "bucket": np.bincount(np.searchsorted(edges, values), minlength=len(edges)).tolist(),
    }
