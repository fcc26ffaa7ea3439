"""`history/<step>.safetensors`: the policies alone, at levels of skill that lie between the checkpoints."""

import json
import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import SafetensorError

from gambol.core.types import State
from gambol.storage.files import discard, patiently, replace_file
from gambol.storage.migrations import FORMAT, migrate
from gambol.storage.trees import pack, unpack

log = logging.getLogger(__name__)


class Snapshot(NamedTuple):
    """`scores` and `policies` are by behaviour. A score is the recent training return, or the rating in self-play."""

    step: int
    scores: dict[str, float | None]
    policies: State


class Snapshots:
    def __init__(self, path: Path) -> None:
        self._path = path

    def _file(self, step: int) -> Path:
        return self._path / f"{step}.safetensors"

    def steps(self) -> list[int]:
        return sorted(int(file.stem) for file in self._path.glob("*.safetensors") if file.stem.isdecimal())

    def write(self, snapshot: Snapshot) -> None:
        replace_file(self._file(snapshot.step), pack({"format": FORMAT, **snapshot._asdict()}), synced=False)

    def read(self, step: int) -> Snapshot | None:
        """None if it is damaged, as a power cut may leave it."""
        try:
            stored = unpack(patiently(self._file(step).read_bytes))
            return Snapshot(step, stored["scores"], migrate("policies", stored["policies"], stored["format"]))
        except (SafetensorError, json.JSONDecodeError, UnicodeDecodeError, KeyError):
            log.warning(f"{self._file(step)} is damaged, and is passed over.")
            return None

    def discard(self, step: int) -> None:
        discard(self._file(step))


def least_missed(scores: dict[int, float]) -> int:
    """Of three steps or more, the one whose loss leaves the smallest gap in score. Never the first or the last."""
    steps, values = np.array(list(scores)), np.array(list(scores.values()))
    order = np.argsort(values, kind="stable")
    padded = np.concatenate([[-np.inf], values[order], [np.inf]])
    gaps = np.empty(len(steps))
    gaps[order] = padded[2:] - padded[:-2]
    return int(steps[1:-1][gaps[1:-1].argmin()])
