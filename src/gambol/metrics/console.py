"""Where Gambol's messages go."""

import contextlib
import logging
import sys
from collections.abc import Iterator

SUMMARY_LOGGER = "gambol.summary"
_ROOT = logging.getLogger("gambol")


class PlainFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return f"[{record.levelname}] {record.getMessage()}"


class LogFile(logging.FileHandler):
    """Drops lines when the disk is full. The next checkpoint reports that error."""

    def handleError(self, record: logging.LogRecord) -> None:
        if not isinstance(sys.exception(), OSError):
            super().handleError(record)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            super().close()


@contextlib.contextmanager
def logging_to(handler: logging.Handler, level: int = logging.INFO) -> Iterator[None]:
    before = _ROOT.level
    handler.setLevel(level)
    handler.setFormatter(handler.formatter or PlainFormatter())
    _ROOT.addHandler(handler)
    _ROOT.setLevel(min(level, _ROOT.getEffectiveLevel()))
    try:
        yield
    finally:
        _ROOT.setLevel(before)
        _ROOT.removeHandler(handler)
        handler.close()


@contextlib.contextmanager
def console_output(handler: logging.Handler, level: int = logging.INFO) -> Iterator[None]:
    """Log only through this handler, even if an environment's module sets up `logging` when it is imported."""
    before = _ROOT.propagate
    _ROOT.propagate = False
    try:
        with logging_to(handler, level):
            yield
    finally:
        _ROOT.propagate = before


class _ProgramOrConsole(logging.StreamHandler):  # type: ignore[type-arg]
    """Hands each line to the program's own handlers if it has any by then, and otherwise prints it."""

    def emit(self, record: logging.LogRecord) -> None:
        if logging.root.handlers:
            logging.root.callHandlers(record)
        else:
            super().emit(record)


def plain_output(*, quiet: bool, summaries: bool = True) -> contextlib.AbstractContextManager[None]:
    """For a call from Python. Does nothing if the program has configured Gambol's logger itself."""
    if _ROOT.handlers or not _ROOT.propagate:
        return contextlib.nullcontext()
    level = logging.WARNING if quiet else min(logging.INFO, _ROOT.getEffectiveLevel())
    handler = _ProgramOrConsole(sys.stderr)
    handler.addFilter(lambda record: summaries or record.name != SUMMARY_LOGGER)
    return console_output(handler, level)
