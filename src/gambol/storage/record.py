"""`run_logs/record.json`: where a run came from, and how it ended. Nothing in training depends on it."""

import contextlib
import functools
import importlib.metadata
import json
import logging
import platform
import subprocess
import sys
from pathlib import Path
from typing import Any

from gambol.core.types import State
from gambol.core.version import VERSION
from gambol.storage.files import replace_file

log = logging.getLogger(__name__)

RECORD = Path("run_logs", "record.json")
RUNNING, STOPPED, FINISHED, FAILED, DIVERGED = "running", "stopped", "finished", "failed", "diverged"
_LIBRARIES = ("torch", "numpy", "gymnasium", "pettingzoo", "onnx", "onnxruntime", "grpcio", "mujoco", "ray", "optuna")


@functools.cache
def _versions() -> dict[str, str]:
    versions = {"gambol": VERSION, "python": platform.python_version()}
    for name in _LIBRARIES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    return versions


def _git() -> State | None:
    """The commit of the working directory, if it is in a repository."""
    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "--untracked-files=no"]
    try:
        lines = subprocess.run(command, capture_output=True, check=True, timeout=10).stdout.splitlines()
    except (OSError, subprocess.SubprocessError):
        return None
    return {"commit": lines[0].split()[-1].decode(), "dirty": any(not line.startswith(b"#") for line in lines)}


def provenance() -> State:
    return {"command": sys.argv, "git": _git(), "libraries": _versions(), "system": platform.platform()}


def read_record(run: Path) -> State:
    """Empty if there is none that can be read."""
    try:
        record = json.loads((run / RECORD).read_bytes())
    except (OSError, ValueError):
        return {}
    return record if isinstance(record, dict) else {}


def update_record(run: Path, **fields: Any) -> None:
    try:
        replace_file(run / RECORD, json.dumps({"format": 1} | read_record(run) | fields, indent=1).encode())
    except OSError as error:
        log.warning(f"{run / RECORD} was not updated ({error}).")
