"""Reading `metrics.jsonl`."""

import contextlib
import json
import os
from collections import defaultdict
from pathlib import Path

import numpy as np

from gambol.core.types import Array, State

_TAIL = 16_384  # Bytes.


def read_rows(file: Path) -> dict[str, list[State]]:
    """By behaviour. Each row has `step`, `seconds` and metrics."""
    rows: dict[str, list[State]] = defaultdict(list)
    if not file.is_file():
        return rows
    for line in file.read_bytes().splitlines():
        with contextlib.suppress(ValueError, KeyError, TypeError):  # A run that was killed may leave half a line.
            row = json.loads(line)
            rows[row["behavior"]].append(row | {"step": int(row["step"]), "seconds": float(row["seconds"])})
    return rows


def latest_metrics(file: Path) -> dict[str, State]:
    """Each behaviour's newest values. Only the end of the file is read."""
    latest: dict[str, State] = {}
    with contextlib.suppress(OSError, ValueError), file.open("rb") as stream:
        start = stream.seek(max(stream.seek(0, os.SEEK_END) - _TAIL, 0))
        whole_lines = stream.read().split(b"\n")[bool(start) : -1]
        for row in map(json.loads, whole_lines):
            latest.setdefault(row["behavior"], {}).update(row)
    return latest


def as_columns(rows: list[State]) -> dict[str, Array]:
    """A behaviour's rows of one step, such as a summary and an evaluation, become one."""
    joined: dict[tuple[str, int], State] = {}
    for row in rows:
        joined.setdefault((row["behavior"], row["step"]), {}).update(row)
    ordered = [joined[key] for key in sorted(joined)]
    names = dict.fromkeys(["behavior", "step", "seconds", *(name for row in ordered for name in row)])
    return {name: np.array([row.get(name, np.nan) for row in ordered]) for name in names}
