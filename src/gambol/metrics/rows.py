"""Reading `metrics.jsonl`."""

import contextlib
import json
from collections import defaultdict
from pathlib import Path

import numpy as np

from gambol.core.types import Array, State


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


def as_columns(rows: list[State]) -> dict[str, Array]:
    """A behaviour's rows of one step, such as a summary and an evaluation, become one."""
    joined: dict[tuple[str, int], State] = {}
    for row in rows:
        joined.setdefault((row["behavior"], row["step"]), {}).update(row)
    ordered = [joined[key] for key in sorted(joined)]
    names = dict.fromkeys(["behavior", "step", "seconds", *(name for row in ordered for name in row)])
    return {name: np.array([row.get(name, np.nan) for row in ordered]) for name in names}
