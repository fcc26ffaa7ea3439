"""A run's folder, laid out as ML-Agents does, plus `checkpoints/` and `metrics.jsonl`."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

import filelock

from gambol.config.fields import file_name
from gambol.core.errors import InputError, nearest
from gambol.storage.checkpoints import MANIFEST, Checkpoint, Checkpoints
from gambol.storage.files import move, unused_path


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config_file = path / "configuration.yaml"
        self.metrics_file = path / "metrics.jsonl"
        self.logs = path / "run_logs"
        self.checkpoints = Checkpoints(path / "checkpoints")

    @staticmethod
    def existing(path: Path) -> "RunFolder":
        folder = RunFolder(path)
        if folder.config_file.is_file() or folder.checkpoints.path.is_dir() or any(path.glob("*/checkpoint.pt")):
            return folder
        if (archive := path.with_name(f"{path.name.removesuffix('.zip')}.zip")).is_file():
            raise InputError(
                f"{path} is not a run. To import an SB3 model, use `gambol train --initialize-from {archive}`."
            )
        homes = {path.parent, Path("results")}
        runs = {run.parent.name: run.parent for home in homes for run in home.glob("*/configuration.yaml")}
        match = nearest(path.name, runs)
        hint = f"Did you mean {runs[match]}?" if match else "A run is the folder <results-dir>/<run-id>."
        raise InputError(f"There is no run at {path}. {hint}")

    def behavior_folder(self, behavior: str) -> Path:
        name = file_name(behavior)
        taken = (self.config_file, self.metrics_file, self.logs, self.checkpoints.path)
        return self.path / (f"_{name}" if name.lower() in {path.name for path in taken} else name)

    def model(self, behavior: str, step: int | None = None) -> Path:
        """The newest ONNX file, or the one of a step."""
        name = file_name(behavior)
        return self.path / f"{name}.onnx" if step is None else self.behavior_folder(behavior) / f"{name}-{step}.onnx"

    def is_occupied(self) -> bool:
        """Whether it holds more than what a start that failed leaves behind."""
        leftovers = (self.config_file, self.logs) if (self.logs / "gambol.log").exists() else ()
        entries = (each for each in self.path.glob("*") if each not in leftovers and each.suffix != ".partial")
        return self.path.is_file() or any(each.is_file() or any(each.iterdir()) for each in entries)

    def move_aside(self) -> Path:
        target = unused_path(self.path.with_name(f"{self.path.name}.old-{time.strftime('%Y%m%d-%H%M%S')}"))
        move(self.path, target)
        return target

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """The system drops the lock when its process dies. It lies beside the folder, which may be moved."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            lock = filelock.FileLock(self.path.with_name(f".{self.path.name}.lock"))
            lock.acquire(timeout=0)
        except filelock.Timeout:
            raise InputError(f"Another process is training {self.path}. Stop it, or use another --run-id.") from None
        except OSError as error:
            raise InputError(
                f"Cannot write to {self.path.parent}: {error.strerror}. Use another --results-dir."
            ) from None
        try:
            yield
        finally:
            lock.release()


def find_checkpoint(path: Path, which: str | int = "latest") -> Checkpoint:
    """The checkpoint at `path`, or the chosen one of the run there."""
    if not (path / MANIFEST).exists():
        return RunFolder.existing(path).checkpoints.find(which)
    checkpoint = Checkpoint.open(path)
    if str(which) not in ("latest", str(checkpoint.step)):
        raise InputError(f"{path} is a single checkpoint, so {which!r} cannot be chosen. Give the run's folder.")
    return checkpoint
