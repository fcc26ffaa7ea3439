"""Turning Ctrl-C and termination signals into a stop at the next tick boundary."""

import contextlib
import signal
import threading
import time
from collections.abc import Iterator
from types import FrameType

from gambol.training.console_close import on_console_close

# One key press can arrive twice, when a launcher passes it on.
_SAME_PRESS = 1.0


def _signals_to_defer() -> list[signal.Signals]:
    if threading.current_thread() is not threading.main_thread():  # Only the main thread may set handlers.
        return []
    numbers = []
    for name in ("SIGINT", "SIGTERM", "SIGBREAK", "SIGHUP"):
        if not hasattr(signal, name):
            continue
        number = getattr(signal, name)
        under_nohup = name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN
        if not under_nohup:
            numbers.append(number)
    return numbers


class Interrupts:
    def __init__(self) -> None:
        self.received: int | None = None
        self._when = 0.0

    def __bool__(self) -> bool:
        return self.received is not None

    @contextlib.contextmanager
    def deferred(self) -> Iterator[None]:
        """Note signals instead of acting on them, then act on leaving. A second one acts at once."""
        previous = {number: signal.signal(number, self._note) for number in _signals_to_defer()}
        try:
            with on_console_close(lambda: self._note_first(signal.SIGTERM)):
                yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, signal.SIG_DFL if handler is None else handler)
        self.raise_if_received()

    def _note_first(self, number: int) -> None:
        if self.received is None:
            self.received, self._when = number, time.monotonic()

    def _note(self, number: int, _: FrameType | None) -> None:
        self._note_first(number)
        if time.monotonic() - self._when > _SAME_PRESS:
            self._when = time.monotonic()
            self.raise_if_received()

    def raise_if_received(self) -> None:
        if self.received in (signal.SIGINT, getattr(signal, "SIGBREAK", signal.SIGINT)):
            raise KeyboardInterrupt
        if self.received is not None:
            raise SystemExit(128 + self.received)
