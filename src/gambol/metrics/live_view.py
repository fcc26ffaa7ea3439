"""The terminal view of a run in progress."""

import logging
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from gambol.metrics.console import SUMMARY_LOGGER
from gambol.metrics.status import Status

_SPARK_WIDTH = 16


def sparkline(values: Sequence[float], levels: str = "▁▂▃▄▅▆▇█") -> str:
    """The whole history, averaged down to fit."""
    if not values:
        return ""
    means = np.array([part.mean() for part in np.array_split(np.array(values), min(len(values), _SPARK_WIDTH))])
    heights = (means - means.min()) / (np.ptp(means) or 1.0)
    return "".join(levels[round(height * (len(levels) - 1))] for height in heights)


class TerminalView(logging.Handler):
    """Draws in place, and lets messages scroll above that."""

    def __init__(self, console: Console | None = None) -> None:
        super().__init__()
        self._console = console or Console(highlight=False)
        self._live = Live(console=self._console, auto_refresh=False)

    def emit(self, record: logging.LogRecord) -> None:
        style = "yellow" if record.levelno >= logging.WARNING else ""
        self._console.print(Text(record.getMessage(), style), soft_wrap=True)

    def _draw(self, picture: Group) -> None:
        self._live.start()
        self._live.update(picture, refresh=True)

    def close(self) -> None:
        self._live.stop()
        super().close()


class LiveView(TerminalView):
    """A run's status, which takes the place of its summaries."""

    def __init__(self, console: Console | None = None) -> None:
        super().__init__(console)
        self._returns: defaultdict[str, list[float]] = defaultdict(list)

    def emit(self, record: logging.LogRecord) -> None:
        if record.name != SUMMARY_LOGGER or self._console.is_dumb_terminal:
            super().emit(record)

    def show(self, status: Status) -> None:
        self._draw(self.render(status))

    def render(self, status: Status) -> Group:
        table = Table.grid(padding=(0, 1))
        taken = max((len(f"{each.name}{each.limit:,}{each.limit:,}") for each in status.behaviors), default=0)
        for behavior in status.behaviors:
            history = self._returns[behavior.name]
            if behavior.score is not None:
                history.append(behavior.score)
            spark = sparkline(history, "_.-=*#") if self._console.options.ascii_only else sparkline(history)
            table.add_row(
                Text(behavior.name, "bold"),
                ProgressBar(
                    behavior.limit, behavior.steps, width=max(self._console.width - taken - _SPARK_WIDTH - 24, 4)
                ),
                f"{behavior.steps:,} / {behavior.limit:,}",
                f"{behavior.measure} {history[-1]:,.2f}" if history else "no episode yet",
                Text(spark, "green"),
            )
        split = ", ".join(f"{part} {share:.0%}" for part, share in status.shares.items())
        return Group(table, Text(f"{status.steps_per_second:,.0f} steps/s  ETA {status.time_left}\n{split}", "dim"))
