"""Only the editor imports a project's assets and finds its classes, and a game does not start without them."""

import hashlib
import logging
import os
import time
from collections.abc import Callable
from pathlib import Path

import filelock

from gambol.core.errors import InputError, WorldError
from gambol.envs.programs import Process

log = logging.getLogger(__name__)

_LONGEST_IMPORT = 1800  # Seconds.


def _fingerprint(project: Path) -> bytes:
    """Of every file's name, date and size. The newest date would miss one that was moved, deleted or copied in."""
    entries = []
    for folder, inner, files in os.walk(project):
        if {".gdignore", "configuration.yaml"} & set(files):  # Godot's own mark, and that of a run.
            inner.clear()
            continue
        inner[:] = [name for name in inner if not name.startswith(".")]
        for file in (Path(folder, name) for name in files if not name.startswith(".")):
            status = file.lstat()
            entries.append((file.relative_to(project).as_posix(), status.st_mtime_ns, status.st_size))
    return hashlib.sha256(repr(sorted(entries)).encode()).digest()


def import_project(engine: Path, project: Path, logs: Path, while_waiting: Callable[[], None]) -> None:
    """Unless nothing has changed since the last time. Runs that start together take turns."""
    stamp = project / ".godot" / "gambol-imported"
    try:
        stamp.parent.mkdir(exist_ok=True)
        with filelock.FileLock(stamp.with_suffix(".lock")):
            if stamp.exists() and stamp.read_bytes() == _fingerprint(project):
                return
            log.info(f"Godot is importing {project}.")
            _run_editor(engine, project, logs, while_waiting)
            stamp.write_bytes(_fingerprint(project))
    except OSError as error:
        raise InputError(f"Godot must write to {stamp.parent}, and cannot: {error.strerror}. Use a copy.") from None


def _run_editor(engine: Path, project: Path, logs: Path, while_waiting: Callable[[], None]) -> None:
    process = Process(engine, ["--headless", "--path", str(project), "--import"], logs / "Godot-import.log")
    deadline = time.monotonic() + _LONGEST_IMPORT
    try:
        process.end_with_us()
        while process.exit_code is None and time.monotonic() < deadline:
            while_waiting()
            time.sleep(0.05)
        if process.exit_code != 0:
            raise WorldError(f"Godot could not import {project}. It must be version 4.3 or later. {process.report()}")
    finally:
        process.stop(0)
