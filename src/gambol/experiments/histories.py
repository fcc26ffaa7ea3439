"""Finding runs and reading their curves: Gambol's, and the TensorBoard logs of ML-Agents and Stable-Baselines3."""

import contextlib
import logging
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gambol.config.layers import dotted, flatten
from gambol.config.yaml_reader import read_yaml
from gambol.core.errors import InputError
from gambol.core.types import Array, State
from gambol.metrics.rows import read_rows
from gambol.metrics.summaries import EVALUATION_RETURN, RETURN, SUCCESS_RATE, total_return
from gambol.storage.record import DIVERGED, FAILED, FINISHED, RECORD, read_record
from gambol.storage.run_folder import RunFolder

log = logging.getLogger(__name__)

GAMBOL, MLAGENTS, SB3 = "Gambol", "ML-Agents", "SB3"
_EVENTS = "events.out.tfevents.*"
_FROM_SB3 = {
    "rollout/ep_rew_mean": RETURN,
    "rollout/ep_len_mean": "Environment/Episode Length",
    "rollout/success_rate": SUCCESS_RATE,
    "eval/mean_reward": EVALUATION_RETURN,
    "eval/success_rate": "Evaluation/Success Rate",
}
# Settings that may differ between seeds of the same experiment.
_INCIDENTAL = (
    "seed",
    "run.id",
    "run.results_dir",
    "tags",
    "tracking",
    "checkpoints.",
    "export_to",
    "export_format",
    "godot.executable",
    "godot.port",
    "diagnosis.",
    "env.id",
    "env.factory",
    "unity.base_port",
    "checkpoint_settings.",
    "env_settings.seed",
    "env_settings.base_port",
    "env_settings.env_path",
    "debug",
)

_Rows = dict[str, list[State]]  # By behaviour. Each row has `step`, `seconds` and metrics.


class Curve(NamedTuple):
    """All [N], in order of step."""

    steps: Array
    seconds: Array
    values: Array


@dataclass
class History:
    """One run. `curves` is by behaviour, which SB3 does not name."""

    path: Path
    trainer: str
    curves: dict[str, Curve]
    metrics: set[str]
    settings: State = field(default_factory=dict)
    record: State = field(default_factory=dict)
    seed: int | None = None

    @property
    def status(self) -> str:
        return str(self.record.get("status", FINISHED))

    @property
    def is_lost(self) -> bool:
        """It failed or diverged, and so has no score."""
        return self.status in (FAILED, DIVERGED)

    @property
    def env(self) -> str:
        env = self.record.get("config", {}).get("env", {})
        return str(env.get("id") or env.get("factory") or "")


def find_runs(paths: Sequence[Path]) -> list[Path]:
    """In the order given. Runs that `--force` moved aside, and a study's trials, count only if they are named."""
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.is_dir():
            raise InputError(f"There is no folder {path}. Give runs, or folders that hold some.")
        for folder, children, files in os.walk(path):
            here = Path(folder)
            ours = "metrics.jsonl" in files or (here / RECORD).is_file()
            logged = any(each.startswith("events.out.tfevents.") for each in files)
            if ours or logged or ("configuration.yaml" in files and any(here.glob(f"*/{_EVENTS}"))):
                found.setdefault(here.resolve(), here)
                children.clear()
            if "tune.json" in files and "trials" in children:
                children.remove("trials")
            children[:] = sorted(each for each in children if ".old-" not in each)
    return list(found.values())


def read_history(path: Path, metric: str | None) -> History:
    """With no `metric`, the curve is the agent's return and its group's together."""
    record = read_record(path)
    folder = RunFolder(path)
    trainer, rows = _read_rows(folder, record)
    config = record.get("config") or {}
    if not config and folder.config_file.is_file():
        with contextlib.suppress(InputError):
            config = read_yaml(folder.config_file, repeats=True).data
    if not isinstance(config, dict):
        config = {}
    settings = {dotted(key): value for key, value in flatten(config)}
    curves = {}
    metrics: set[str] = set()
    for behavior, own_rows in rows.items():
        metrics.update(*own_rows)
        if curve := _curve(own_rows, metric):
            curves[behavior] = curve
    metrics -= {"behavior", "step", "seconds"}
    compared = {key: value for key, value in settings.items() if not key.startswith(_INCIDENTAL)}
    return History(path, trainer, curves, metrics, compared, record, _seed(settings))


def _seed(settings: State) -> int | None:
    for key in ("seed", "env_settings.seed"):
        seed: int | None = settings.get(key)
        if seed not in (None, -1):
            return seed
    return None


def _read_rows(folder: RunFolder, record: State) -> tuple[str, _Rows]:
    """The trainer that wrote a run, and its metrics."""
    path = folder.path
    if record or folder.metrics_file.is_file():
        rows = read_rows(folder.metrics_file)
        for name, earlier in _mlagents_rows(path).items():  # From before it was taken over.
            spent = earlier[-1]["seconds"]
            rows[name] = earlier + [row | {"seconds": row["seconds"] + spent} for row in rows[name]]
        return GAMBOL, rows
    if any(path.glob(_EVENTS)):
        events = _event_rows(path)
        if any(key.startswith(("rollout/", "time/", "train/")) for row in events for key in row):
            return SB3, {"": events}
        return MLAGENTS, {path.resolve().name: events}
    behaviors = sorted({file.parent for file in path.glob(f"*/{_EVENTS}")})
    return MLAGENTS, {each.name: _event_rows(each) for each in behaviors}


def _curve(rows: list[State], metric: str | None) -> Curve | None:
    """Where a log goes back to an earlier step, after a resume, its later entries count."""
    points: list[tuple[float, float, float]] = []
    for row in rows:
        value = row.get(metric or RETURN)
        if not isinstance(value, int | float) or not math.isfinite(value):
            continue
        if not metric:
            value = total_return(row)
        while points and points[-1][0] >= row["step"]:
            points.pop()
        points.append((row["step"], row["seconds"], value))
    return Curve(*np.array(points).T) if points else None


def _mlagents_rows(run: Path) -> _Rows:
    folders = sorted({file.parent for file in run.glob(f"*/{_EVENTS}") if file.suffix != ".gambol"})
    found = {each.name: _event_rows(each, with_ours=False) for each in folders}
    return {name: rows for name, rows in found.items() if rows}


def _events(file: Path) -> Iterator[Any]:
    """The events up to the first damaged one. A last event that is cut short is normal, and draws no warning."""
    # TensorBoard's EventFileLoader wraps this reader, but hides damage and imports TensorFlow where that is installed.
    from google.protobuf.message import DecodeError
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.compat.tensorflow_stub.errors import DataLossError, OutOfRangeError
    from tensorboard.compat.tensorflow_stub.pywrap_tensorflow import PyRecordReader_New

    reader = PyRecordReader_New(os.fsencode(file))  # It does not keep the file open.
    try:
        while True:
            reader.GetNext()
            yield Event.FromString(reader.record())
    except OutOfRangeError:
        return
    except (DataLossError, DecodeError) as error:
        if "has truncated record" not in str(error):
            log.warning(f"{file} is damaged, so only its beginning is used.")


def _event_rows(folder: Path, *, with_ours: bool = True) -> list[State]:
    """The time between two files is a pause in training, and does not count."""
    rows: list[State] = []
    for file in sorted(folder.glob(_EVENTS)):
        if file.suffix == ".gambol" and not with_ours:
            continue
        earlier = rows[-1]["seconds"] if rows else 0.0
        began = None
        for event in _events(file):
            if began is None:
                began = event.wall_time
            for value in event.summary.value:
                if not value.HasField("simple_value"):
                    continue
                if not rows or rows[-1]["step"] != event.step:
                    rows.append({"step": event.step, "seconds": earlier + event.wall_time - began})
                rows[-1][value.tag] = value.simple_value
                if value.tag in _FROM_SB3:
                    rows[-1][_FROM_SB3[value.tag]] = value.simple_value
    return rows
