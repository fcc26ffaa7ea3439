"""Closing a console window on Windows, which ends its processes as soon as their handlers return."""

import contextlib
import ctypes
import sys
import threading
import time
from collections.abc import Callable, Iterator

_CTRL_CLOSE_EVENT = 2  # Those below it are Ctrl-C and Ctrl-Break, which Python turns into signals.
_GRACE = 20.0  # Seconds. Windows itself allows about five.
_RUNNING: list[object] = []  # Handlers that must not be freed.


@contextlib.contextmanager
def on_console_close(notify: Callable[[], None]) -> Iterator[None]:
    """Call `notify` on another thread, and then keep the process alive for as long as Windows lets it."""
    if sys.platform != "win32":
        yield
        return

    closing = threading.Event()

    def handle(event: int) -> bool:
        if event < _CTRL_CLOSE_EVENT:
            return False
        closing.set()
        notify()
        time.sleep(_GRACE)
        return True

    handler = ctypes.WINFUNCTYPE(ctypes.c_int, ctypes.c_uint)(handle)
    ctypes.windll.kernel32.SetConsoleCtrlHandler(handler, True)
    try:
        yield
    finally:
        if closing.is_set():  # Removing it would wait for it, and the rest of the run has yet to be closed.
            _RUNNING.append(handler)
        else:
            ctypes.windll.kernel32.SetConsoleCtrlHandler(handler, False)
