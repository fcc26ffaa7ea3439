"""One process at a time may train a run. The system drops a lock when its process dies."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import filelock

from gambol.core.errors import InputError


def _lock_file(run: Path) -> Path:
    """It lies beside the folder, which may be moved, and is the same by whichever link the folder is reached."""
    real = run.resolve()
    return real.with_name(f".{real.name}.lock")


@contextlib.contextmanager
def locked(run: Path) -> Iterator[None]:
    file = _lock_file(run)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(file)
        lock.acquire(timeout=0.2)  # `gambol runs` holds it for a moment, to see whether it is free.
    except filelock.Timeout:
        raise InputError(f"Another process is training {run}. Stop it, or use another --run-id.") from None
    except OSError as error:
        raise InputError(f"Cannot write to {file.parent}: {error.strerror}. Use another --results-dir.") from None
    try:
        yield
    finally:
        lock.release()


def is_locked(run: Path) -> bool:
    if not _lock_file(run).exists():
        return False
    try:
        with filelock.FileLock(_lock_file(run), timeout=0):
            return False
    except filelock.Timeout:
        return True
    except OSError:  # The folder is read-only.
        return False


def require_no_training_inside(folder: Path) -> None:
    """Before a folder is moved."""
    for parent, children, _ in os.walk(folder):
        for child in children:
            run = Path(parent, child)
            if run.resolve() != folder.resolve() and is_locked(run):
                raise InputError(
                    f"Another process is training {run}, so {folder} cannot be moved aside. Stop it, or use another "
                    "--run-id."
                )
