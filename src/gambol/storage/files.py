"""Writing files so that a crash, or a program that holds them open, loses nothing."""

import contextlib
import logging
import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from gambol.core.errors import GambolError, InputError

log = logging.getLogger(__name__)

Result = TypeVar("Result")
_WAITS = (0.02, 0.05, 0.1, 0.2, 0.4, 0.8, 1.5, 2.0)


def patiently(action: Callable[[], Result]) -> Result:
    """Retry for five seconds. On Windows, virus scanners, indexers and Unity hold new files briefly."""
    for wait in _WAITS:
        try:
            return action()
        except PermissionError:
            time.sleep(wait)
    return action()


def write_synced(path: Path, data: bytes) -> None:
    with patiently(lambda: path.open("wb")) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def sync_folder(path: Path) -> None:
    """Make renames in a folder durable, where the system has a way to."""
    with contextlib.suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def move(source: Path, target: Path) -> None:
    patiently(lambda: source.replace(target))


def replace_file(path: Path, data: bytes) -> None:
    """Readers see the old contents or the new, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    aside = path.with_name(f".{path.name}.partial")
    try:
        write_synced(aside, data)
        move(aside, path)
    finally:
        discard(aside)


def replace_quickly(path: Path, data: bytes) -> None:
    """The same without waiting for the disk, for a file that the run could do without after a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    aside = path.with_name(f".{path.name}.partial")
    try:
        patiently(lambda: aside.write_bytes(data))
        patiently(lambda: aside.replace(path))
    finally:
        discard(aside)


def discard(path: Path) -> None:
    """Delete what is no longer needed. If something holds it, it stays for a later attempt."""
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with contextlib.suppress(OSError):
            path.unlink()


def unused_path(path: Path) -> Path:
    """`path`, or else the first of `path-2`, `path-3` and so on that does not exist."""
    candidate, number = path, 1
    while candidate.exists():
        number += 1
        candidate = path.with_name(f"{path.name}-{number}")
    return candidate


def unwritable(path: Path, error: OSError) -> GambolError:
    return GambolError(
        f"{path} could not be written: {error.strerror}. Earlier checkpoints are intact. Free some space or fix the "
        "folder's permissions, then use --resume."
    )


def write_for_user(target: Path, data: bytes, replaceable: Callable[[bytes], bool] = lambda _: False) -> Path:
    """To a place that the user named. What was there is kept as a `.bak`, unless it is `replaceable`."""
    try:
        old = patiently(target.read_bytes) if target.is_file() else b""
        if old and old != data and not replaceable(old):
            backup = unused_path(target.with_name(f"{target.name}.bak"))
            replace_file(backup, old)
            log.warning(f"{target} existed, and is kept as {backup.name}.")
        replace_file(target, data)
    except OSError as error:
        raise InputError(
            f"Cannot write {target}: {error.strerror}. Name a file in a folder that you can write to."
        ) from None
    return target
