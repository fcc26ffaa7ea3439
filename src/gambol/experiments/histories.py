"""Finding runs and reading their curves: Gambol's, and the TensorBoard logs of ML-Agents and Stable-Baselines3."""

import contextlib
import json
import logging
import math
import os
import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gambol.config.layers import dotted, flatten
from gambol.config.yaml_reader import read_yaml
from gambol.core.errors import InputError
from gambol.core.types import Array, State
from gambol.metrics.summaries import EVALUATION_RETURN, GROUP_RETURN, RETURN
from gambol.storage.record import FINISHED, RECORD, read_record
from gambol.storage.run_folder import RunFolder

log = logging.getLogger(__name__)

GAMBOL, MLAGENTS, SB3 = "Gambol", "ML-Agents", "SB3"
_EVENTS = "events.out.tfevents.*"
_FROM_SB3 = {
    "rollout/ep_rew_mean": RETURN,
    "rollout/ep_len_mean": "Environment/Episode Length",
    "rollout/success_rate": "Environment/Success Rate",
    "eval/mean_reward": EVALUATION_RETURN,
    "eval/success_rate": "Evaluation/Success Rate",
}
# These say where or how often a run was written down, and not what it was.
_INCIDENTAL = (
    *(
        "seed",
        "run.id",
        "run.results_dir",
        "tags",
        "tracking",
        "checkpoints.",
        "env.id",
        "env.factory",
        "unity.base_port",
    ),
    *("checkpoint_settings.", "env_settings.seed", "env_settings.base_port", "env_settings.env_path", "debug"),
)

_Rows = dict[str, list[State]]  # By behaviour. Each row has `step`, `seconds` and metrics.


class Curve(NamedTuple):
    """All [N], in order of step."""

    steps: Array
    seconds: Array
    values: Array


@dataclass
class History:
    """One run. `curves` and `scores` are by behaviour, which SB3 does not name."""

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
            skipped = ["trials"] * ("tune.json" in files)
            children[:] = sorted(each for each in children if ".old-" not in each and each not in skipped)
    return list(found.values())


def read_history(path: Path, metric: str | None) -> History:
    """With no `metric`, the curve is the agent's return and its group's together."""
    record, folder = read_record(path), RunFolder(path)
    if record or folder.metrics_file.is_file():
        trainer, rows = GAMBOL, _our_rows(folder.metrics_file)
        for name, earlier in _mlagents_rows(path).items():  # From before it was taken over.
            spent = earlier[-1]["seconds"]
            rows[name] = earlier + [row | {"seconds": row["seconds"] + spent} for row in rows[name]]
    elif any(path.glob(_EVENTS)):
        events = _event_rows(path)
        trainer = (
            SB3 if any(key.startswith(("rollout/", "time/", "train/")) for row in events for key in row) else MLAGENTS
        )
        rows = {"" if trainer == SB3 else path.resolve().name: events}
    else:
        trainer = MLAGENTS
        rows = {each.name: _event_rows(each) for each in sorted({file.parent for file in path.glob(f"*/{_EVENTS}")})}
    config = record.get("config") or {}
    if not config and folder.config_file.is_file():
        with contextlib.suppress(InputError):
            config = read_yaml(folder.config_file, repeats=True).data
    settings = {dotted(key): value for key, value in flatten(config if isinstance(config, dict) else {})}
    return History(
        path,
        trainer,
        {name: curve for name, each in rows.items() if (curve := _curve(each, metric))},
        {key for each in rows.values() for row in each for key in row} - {"behavior", "step", "seconds"},
        {key: value for key, value in settings.items() if not key.startswith(_INCIDENTAL)},
        record,
        next((seed for key in ("seed", "env_settings.seed") if (seed := settings.get(key)) not in (None, -1)), None),
    )


def _curve(rows: list[State], metric: str | None) -> Curve | None:
    """Where a log goes back to an earlier step, after a resume, its later entries count."""
    key, points = metric or RETURN, list[tuple[float, float, float]]()
    for row in rows:
        if isinstance(value := row.get(key), int | float) and math.isfinite(value):
            while points and points[-1][0] >= row["step"]:
                points.pop()
            points.append((row["step"], row["seconds"], value + (0 if metric else row.get(GROUP_RETURN, 0))))
    return Curve(*np.array(points).T) if points else None


def _our_rows(file: Path) -> _Rows:
    rows: _Rows = defaultdict(list)
    for line in file.read_bytes().splitlines() if file.is_file() else ():
        with contextlib.suppress(ValueError, KeyError, TypeError):  # A run that was killed may leave half a line.
            row = json.loads(line)
            rows[row["behavior"]].append(row | {"step": int(row["step"]), "seconds": float(row["seconds"])})
    return rows


def _mlagents_rows(run: Path) -> _Rows:
    folders = sorted({file.parent for file in run.glob(f"*/{_EVENTS}") if file.suffix != ".gambol"})
    return {each.name: rows for each in folders if (rows := _event_rows(each, with_ours=False))}


def _records(file: Path) -> Iterator[bytes]:
    """Each is a length, its checksum, the data and its checksum."""
    data, start = file.read_bytes(), 0
    while start + 12 <= len(data) and (end := start + 12 + struct.unpack_from("<Q", data, start)[0]) + 4 <= len(data):
        yield data[start + 12 : end]
        start = end + 4


def _event_rows(folder: Path, *, with_ours: bool = True) -> list[State]:
    """The time between two files is a pause in training, and does not count."""
    from google.protobuf.message import DecodeError
    from tensorboard.compat.proto.event_pb2 import Event

    rows: list[State] = []
    for file in sorted(each for each in folder.glob(_EVENTS) if with_ours or each.suffix != ".gambol"):
        earlier, began = rows[-1]["seconds"] if rows else 0.0, None
        try:
            for event in map(Event.FromString, _records(file)):
                began = event.wall_time if began is None else began
                for value in event.summary.value:
                    if value.HasField("simple_value"):
                        if not rows or rows[-1]["step"] != event.step:
                            rows.append({"step": event.step, "seconds": earlier + event.wall_time - began})
                        rows[-1] |= dict.fromkeys((value.tag, _FROM_SB3.get(value.tag, value.tag)), value.simple_value)
        except DecodeError:
            log.warning(f"{file} is damaged, so only its beginning is used.")
    return rows
