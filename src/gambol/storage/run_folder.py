"""A run's folder, laid out as ML-Agents does, plus `checkpoints/` and `metrics.jsonl`."""

import contextlib
import re
import time
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from gambol.config.fields import file_name
from gambol.core.errors import GambolError, InputError, nearest
from gambol.core.types import State
from gambol.storage.checkpoints import MANIFEST, Checkpoint, Checkpoints
from gambol.storage.files import beside, discard, move, patiently, replace_file, unused_path
from gambol.storage.locks import locked, require_no_training_inside

if TYPE_CHECKING:  # The schema is slow to import, and `gambol.load` does without it.
    from gambol.config.schema import RunConfig


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config_file = path / "configuration.yaml"
        self.metrics_file = path / "metrics.jsonl"
        self.logs = path / "run_logs"
        self.checkpoints = Checkpoints(path / "checkpoints")
        self.history = path / "history"
        self._stems: dict[str, str] = {}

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

    def file_stem(self, behavior: str) -> str:
        """What a behaviour's files are called. One that would share another's on some system gets a number.

        So the result depends on the order of asking, which is that of a checkpoint's `behaviors`.
        """
        if behavior not in self._stems:
            taken = {entry for stem in self._stems.values() for entry in self._entries(stem)}
            stem, number = file_name(behavior), 1
            while self._entries(stem) & taken:
                number += 1
                stem = f"{file_name(behavior)}-{number}"
            self._stems[behavior] = stem
        return self._stems[behavior]

    def name_files(self, behaviors: Iterable[str]) -> None:
        for behavior in behaviors:
            self.file_stem(behavior)

    def _entries(self, stem: str) -> set[str]:
        """Its folder and its model, as a file system that ignores case and the form of accents sees them."""
        names = (self._folder_name(stem), f"{stem}.onnx", beside(Path(f"{stem}.onnx")).name)
        return {unicodedata.normalize("NFC", name).casefold() for name in names}

    def _folder_name(self, stem: str) -> str:
        ours = (self.config_file, self.metrics_file, self.logs, self.checkpoints.path)
        return f"_{stem}" if stem.lower() in {path.name for path in ours} else stem

    def behavior_folder(self, behavior: str) -> Path:
        return self.path / self._folder_name(self.file_stem(behavior))

    def model(self, behavior: str, step: int | None = None) -> Path:
        """The newest ONNX file, or the one of a step."""
        stem = self.file_stem(behavior)
        return self.path / f"{stem}.onnx" if step is None else self.behavior_folder(behavior) / f"{stem}-{step}.onnx"

    def best_model(self, behavior: str) -> Path:
        return self.path / "best" / self.model(behavior).name

    def can_export_again(self, behavior: str, model: bytes) -> bool:
        """Whether this is the model of one of the run's checkpoints."""
        numbered = (self.model(behavior, step) for step in self.checkpoints.steps())
        return any(file.is_file() and patiently(file.read_bytes) == model for file in numbered)

    def is_occupied(self) -> bool:
        """Whether it holds more than what a start that failed leaves behind."""
        leftovers = (self.config_file, self.logs) if (self.logs / "gambol.log").exists() else ()
        entries = (each for each in self.path.glob("*") if each not in leftovers and each.suffix != ".partial")
        return self.path.is_file() or any(each.is_file() or any(each.iterdir()) for each in entries)

    def results(self) -> list[Path]:
        """The models and metrics that only training could make again. Step 0's are not among them."""
        untrained = list(self.path.glob("*/*-0.onnx"))
        patterns = ("*.onnx", "*/*.onnx", "*.nn", "*/*.pt", self.metrics_file.name)
        files = (file for pattern in patterns for file in sorted(self.path.glob(pattern)))
        return [file for file in files if not _is_among(file, untrained)]

    def require_nothing_to_lose(self) -> None:
        """Before a run that has no checkpoint is started afresh."""
        if results := self.results():
            raise InputError(
                f"{self.path} has {results[0].name} but no checkpoint, so it cannot be resumed: it would start from "
                "nothing, and overwrite what is there. Nothing was changed. Put its checkpoints folder back (for an "
                "ML-Agents run, each checkpoint.pt). To start again, use --force without --resume, or another --run-id."
            )

    def keep_later_results(self, checkpoint: Checkpoint) -> Path | None:
        """Copy the models and metrics to a new folder, if some are from checkpoints that are gone or damaged."""
        orphans = [file for name in checkpoint.manifest["behaviors"] for file in self._later_models(name, checkpoint)]
        if not orphans:
            return None
        backup = unused_path(self.path / f"before-resume-{time.strftime('%Y%m%d-%H%M%S')}")
        for file in [*orphans, *self.path.glob(self.metrics_file.name)]:
            replace_file(backup / f"{file.name}.bak", patiently(file.read_bytes))
        for file in orphans:
            discard(file)
        return backup

    def _later_models(self, behavior: str, checkpoint: Checkpoint) -> list[Path]:
        numbered = re.compile(rf"{re.escape(self.file_stem(behavior))}-(\d+)\.onnx")
        earlier, later = list[Path](), list[Path]()
        for file in sorted(self.behavior_folder(behavior).glob("*.onnx")):
            if match := numbered.fullmatch(file.name):
                (later if int(match[1]) > checkpoint.step else earlier).append(file)
        newest = self.model(behavior)
        if newest.is_file() and not _is_among(newest, earlier):
            later.append(newest)
        return later

    def move_aside(self) -> Path:
        require_no_training_inside(self.path)
        target = unused_path(self.path.with_name(f"{self.path.name}.old-{time.strftime('%Y%m%d-%H%M%S')}"))
        move(self.path, target)
        return target

    def locked(self) -> contextlib.AbstractContextManager[None]:
        return locked(self.path)


def _is_among(file: Path, others: Iterable[Path]) -> bool:
    """By its contents."""
    return any(patiently(file.read_bytes) == patiently(other.read_bytes) for other in others)


def _is_best_folder(path: Path) -> bool:
    if path.name != "best" or RunFolder(path).config_file.exists():  # A run may have that name too.
        return False
    return bool(RunFolder(path.parent).checkpoints.steps())


def find_checkpoint(path: Path, which: str | int = "latest") -> Checkpoint:
    """The checkpoint at `path`, or the chosen one of the run there. `RUN/best` is that run's best."""
    if _is_best_folder(path):
        path = find_checkpoint(path.parent, "best").path
    if not (path / MANIFEST).exists():
        return RunFolder.existing(path).checkpoints.find(which)
    checkpoint = Checkpoint.open(path)
    if str(which) not in ("latest", str(checkpoint.step)):
        raise InputError(f"{path} is a single checkpoint, so {which!r} cannot be chosen. Give the run's folder.")
    return checkpoint


def initial_weights_path(run: "RunConfig") -> Path:
    """Where `initialize_from` leads: to a run beside this one, or else to a path. `RUN/best` is that checkpoint."""
    name = str(run.initialize_from)
    sibling, path = Path(run.results_dir).expanduser() / name, Path(name).expanduser()
    is_path = path.exists() or Path(f"{path}.zip").exists()
    found = path if is_path and not sibling.exists() else sibling
    best = found.parent if found.suffix == ".onnx" else found
    if _is_best_folder(best):
        return find_checkpoint(best).path
    return found


def source_config(run: "RunConfig") -> State:
    """That of the run which `initialize_from` names, or nothing."""
    return stored_config(initial_weights_path(run)) if run.initialize_from else {}


def stored_config(path: Path) -> State:
    """That of a run or checkpoint of ours, or nothing."""
    try:
        config: State = find_checkpoint(path).manifest["config"]
    except GambolError:  # It is another trainer's, or the error comes later.
        return {}
    return config
