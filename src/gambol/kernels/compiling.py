"""Compiling each kernel when it is first needed, and keeping the result for this user's later runs."""

import contextlib
import functools
import hashlib
import logging
import os
import shutil
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import filelock
import numba
import platformdirs
from numba import types
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc
from numba.core.runtime import rtsys
from numba.extending import register_jitable

from gambol.kernels import cpu
from gambol.kernels.arguments import unpack
from gambol.layers import operations

log = logging.getLogger(__name__)

Kernel = Callable[..., Any]
Function = TypeVar("Function", bound=Kernel)

# Without its runtime Numba cannot allocate. NumPy's error model lets a division by zero give NaN, and not raise.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}
_ONE_THREAD = threading.Lock()  # Numba's settings are global.
_PATIENCE = 60  # Seconds to wait for another run, which may have been suspended.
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


def _digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:12]


@functools.cache
def cache_folder() -> Path:
    """Its name covers what Numba would not notice: the source of other files than the entry's, and its own settings."""
    sources = [*sorted(Path(__file__).parent.rglob("*.py")), Path(operations.__file__)]
    config = numba.config
    settings = repr(
        (int(config.OPT), config.LOOP_VECTORIZE, config.SLP_VECTORIZE, config.BOUNDSCHECK, cpu.LANES, cpu.REGISTERS)
    ).encode()
    home = os.environ.get("GAMBOL_CACHE") or platformdirs.user_cache_dir("gambol", appauthor=False)
    return Path(home) / f"kernels-{numba.__version__}-{_digest([settings, *map(Path.read_bytes, sources)])}"


@functools.cache
def compiled(function: Kernel, kinds: str) -> Any:
    """A C function that calls the kernel with arguments of these kinds, and gives 1 if that returned True."""
    # On another thread, since a KeyboardInterrupt inside LLVM's callbacks is lost, and breaks the compiler.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(_load_or_compile, function, kinds).result()


def _load_or_compile(function: Kernel, kinds: str) -> Any:
    def entry(cells: Any) -> bool:
        return bool(function(*unpack(cells, kinds)))

    # It names the symbol and the files. Those stay short, for Windows.
    entry.__qualname__ = f"k{_digest([f'{function.__module__}.{function.__name__} {kinds}'.encode()])}"
    try:
        with _caching_in(cache_folder() / entry.__qualname__):
            result = CFunc(entry, (_ENTRY.args, _ENTRY.return_type), {}, dict(_OPTIONS))
            result._cache = _QuickCache(entry)  # type: ignore[attr-defined]
            result.compile()
    except OSError as error:
        _say_once(
            logging.WARNING,
            f"Compiled kernels cannot be kept in {cache_folder()} ({error.strerror or 'it is locked'}), so "
            "they take some seconds to compile. To keep them, set GAMBOL_CACHE to a folder that you can write to.",
        )
        return numba.cfunc(_ENTRY, **_OPTIONS)(entry)
    if not result.cache_hits:
        _say_once(logging.INFO, "Compiling kernels for this CPU. That takes some seconds, and only the first time.")
    return result


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Numba's own first imports its whole compiler, and SciPy. That takes longer than loading every kernel."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        return self._load_overload(signature, context)


@contextlib.contextmanager
def _caching_in(folder: Path) -> Iterator[None]:
    """The lock makes a second run wait for the first one's result. A user's own Numba code keeps its cache."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with _ONE_THREAD, filelock.FileLock(folder.with_suffix(".lock"), _PATIENCE):
        # Numba would run damaged code, so what it finds must be what it left.
        if folder.exists() and not _checksum_marker(folder).exists():
            shutil.rmtree(folder)
        usual = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = str(folder)
        try:
            yield
        finally:
            numba.config.CACHE_DIR = usual
        _checksum_marker(folder).touch()


def _checksum_marker(folder: Path) -> Path:
    """An empty file, named after the contents of Numba's files."""
    return folder / _digest(map(Path.read_bytes, sorted(folder.rglob("*.nb?"))))


@functools.cache
def _say_once(level: int, message: str) -> None:
    log.log(level, message)
