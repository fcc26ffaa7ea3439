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
    """A full disk costs it some lines, and is left for the next checkpoint to report."""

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


def plain_output(*, quiet: bool) -> contextlib.AbstractContextManager[None]:
    """Print lines, unless the program has set up logging for itself."""
    if _ROOT.hasHandlers():
        return contextlib.nullcontext()
    return logging_to(logging.StreamHandler(sys.stderr), logging.WARNING if quiet else logging.INFO)
