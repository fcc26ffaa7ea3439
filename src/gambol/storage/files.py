"""Writing files so that a crash, or a program that holds them open, loses nothing."""

import contextlib
import errno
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
_LONGEST_FOLDER_ON_WINDOWS = 248  # Unless long paths are turned on. A file's path may have 259.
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


def replace_file(path: Path, data: bytes, *, synced: bool = True) -> None:
    """Readers see the old contents or the new, never a part. Unless it is `synced`, a power cut may lose it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    aside = path.with_name(f".{path.name}.partial")
    try:
        if synced:
            write_synced(aside, data)
        else:
            patiently(lambda: aside.write_bytes(data))
        move(aside, path)
    finally:
        discard(aside)


def beside(path: Path) -> Path:
    """Where a file goes while another program holds the old one open."""
    return path.with_stem(f"{path.stem} (new)")


def replace_or_write_beside(path: Path, write: Callable[[Path], None], is_ours: Callable[[bytes], bool]) -> Path:
    """Returns where it went. Once the file itself is written, an earlier one beside it goes, if that `is_ours`."""
    other = beside(path)
    try:
        if other.exists() and path.exists():
            path.replace(path)  # On Windows this fails at once if it is still held, which spares the retries.
        write(path)
    except PermissionError:
        if not path.is_file():
            raise
        write(other)
        log.warning(f"{path} is open in another program, or read-only, so it is out of date. The new one is {other}")
        return other
    with contextlib.suppress(OSError):
        if is_ours(other.read_bytes()):
            other.unlink()
    return path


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


def cure_for(error: OSError) -> str:
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return "Free some space on the disk."
    if isinstance(error, PermissionError):
        return "Close any program that has it open, and check that you may write there."
    length = len(str(Path(str(error.filename)).absolute()))
    if error.errno == errno.ENAMETOOLONG or (os.name == "nt" and length >= _LONGEST_FOLDER_ON_WINDOWS):
        windows = ", or turn on long paths in Windows" * (os.name == "nt")
        return f"The path has {length} characters. Use a shorter one, with shorter names in it{windows}."
    return "Check the path, and that you may write there."


def unwritable(path: Path, error: OSError) -> GambolError:
    return GambolError(
        f"{path} could not be written: {error.strerror}. {cure_for(error)} Earlier checkpoints are intact, and "
        "--resume goes on from the last."
    )


def write_for_user(
    target: Path, data: bytes, replaceable: Callable[[bytes], bool] = lambda _: False, *, or_beside: bool = False
) -> Path:
    """To a place that the user named. What was there is kept as a `.bak`, unless it is `replaceable`.

    `or_beside` is for a file that a game's editor may hold, or that could not be made again. Returns where it went.
    """

    def write(path: Path) -> None:
        old = patiently(path.read_bytes) if path.is_file() else b""
        backup = unused_path(path.with_name(f"{path.name}.bak"))
        keeps = bool(old) and old != data and not replaceable(old)
        if keeps:
            replace_file(backup, old)
        try:
            replace_file(path, data)
        except OSError:
            discard(backup)
            raise
        if keeps:
            log.warning(f"{path} existed, and is kept as {backup.name}.")

    try:
        if or_beside:
            return replace_or_write_beside(target, write, lambda old: old == data)
        write(target)
        return target
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}. {cure_for(error)}") from None
