"""Compiling each kernel when it is first needed, and keeping the result for this user's later runs."""

import contextlib
import functools
import hashlib
import logging
import os
import pickle
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import filelock
import numba
import platformdirs
from numba import types
from numba.extending import register_jitable

from gambol.kernels.arguments import unpack
from gambol.kernels.cpu import VECTOR_SET

log = logging.getLogger(__name__)

Kernel = Callable[..., Any]
Function = TypeVar("Function", bound=Kernel)

# Without its runtime Numba cannot allocate. NumPy's error model lets a division by zero give NaN, and not raise.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}
_ONE_THREAD = threading.Lock()  # Numba's settings are global.
_ENTRY = types.int64(types.CPointer(types.int64))


def kernel(function: Function) -> Function:
    """For a function that a program or another kernel calls. Its arithmetic is done exactly as it is written."""
    register_jitable(fastmath=False, **_OPTIONS)(function)
    return function


def inline(function: Function) -> Function:
    """For a small function in a hot loop, which could not be vectorised around a call."""
    register_jitable(fastmath=False, forceinline=True, **_OPTIONS)(function)
    return function


def reduction(function: Function) -> Function:
    """For a sum, whose terms may be regrouped into vectors. No flag lets the compiler assume that they are finite."""
    register_jitable(fastmath={"reassoc", "contract"}, **_OPTIONS)(function)
    return function


@functools.cache
def cache_folder() -> Path:
    """Numba notices a change only in an entry's own file, so the name depends on every kernel's source."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    home = os.environ.get("GAMBOL_CACHE") or platformdirs.user_cache_dir("gambol", appauthor=False)
    return Path(home) / f"kernels-{numba.__version__}-{VECTOR_SET}-{hashlib.sha256(sources).hexdigest()[:10]}"


@functools.cache
def compiled(function: Kernel, kinds: str) -> Any:
    """A C function that calls the kernel with arguments of these kinds, and gives 1 if that returned True."""

    def entry(cells: Any) -> bool:
        return bool(function(*unpack(cells, kinds)))

    entry.__qualname__ = function.__name__  # It names the files.
    folder = cache_folder()
    try:
        with _caching_in(folder, function.__name__):
            try:
                result = numba.cfunc(_ENTRY, cache=True, **_OPTIONS)(entry)
            except (EOFError, pickle.UnpicklingError):  # A power cut can leave a file short.
                for path in folder.glob(f"*/*.{function.__name__}-*"):
                    path.unlink()
                result = numba.cfunc(_ENTRY, cache=True, **_OPTIONS)(entry)
    except OSError as error:
        _say_once(
            logging.WARNING,
            f"Compiled kernels cannot be kept in {folder} ({error.strerror}), so every run takes some seconds to "
            "compile them. To keep them, set GAMBOL_CACHE to a folder that you can write to.",
        )
        return numba.cfunc(_ENTRY, **_OPTIONS)(entry)
    if not result.cache_hits:
        _say_once(logging.INFO, "Compiling kernels for this CPU. That takes some seconds, and only the first time.")
    return result


@contextlib.contextmanager
def _caching_in(folder: Path, name: str) -> Iterator[None]:
    """The lock makes a second run wait for the first one's result. A user's own Numba code keeps its cache."""
    folder.mkdir(parents=True, exist_ok=True)
    with _ONE_THREAD, filelock.FileLock(folder / f"{name}.lock"):
        usual = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = str(folder)
        try:
            yield
        finally:
            numba.config.CACHE_DIR = usual


@functools.cache
def _say_once(level: int, message: str) -> None:
    log.log(level, message)
