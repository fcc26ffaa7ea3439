"""Reading `metrics.jsonl`."""

import contextlib
import json
from collections import defaultdict
from pathlib import Path

from gambol.core.types import State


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
