"""The live table of an experiment's runs or, where the output is not a terminal, a line as each one ends."""

import contextlib
import logging
import signal
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean

from rich.console import Group
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from gambol.experiments.jobs import WAITING, Job, Outcome
from gambol.metrics.console import console_output
from gambol.metrics.live_view import TerminalView
from gambol.metrics.rows import latest_metrics
from gambol.metrics.summaries import RETURN, total_return
from gambol.storage.record import DIVERGED, FAILED, FINISHED, RUNNING
from gambol.storage.run_folder import RunFolder

_STYLES = {RUNNING: "bold", FINISHED: "green", FAILED: "red", DIVERGED: "red", WAITING: "dim"}


def _score(outcome: Outcome) -> str:
    return "" if outcome.score is None else f"score {outcome.score:.4g}"


class SweepView(TerminalView):
    def __init__(self) -> None:
        super().__init__()
        self._told: set[Path] = set()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._said:  # Every variant draws the same notes.
            self._said.add(message)
            super().emit(record)

    def show(self, jobs: Sequence[Job], outcomes: dict[Path, Outcome]) -> None:
        if self._console.is_terminal and not self._console.is_dumb_terminal:
            self._draw(self.render(jobs, outcomes))
            return
        for path, outcome in outcomes.items():
            if outcome.status not in (WAITING, RUNNING) and path not in self._told:
                self._told.add(path)
                result = outcome.error or _score(outcome)
                self._console.print(
                    Text(f"[{len(self._told)}/{len(jobs)}] {path} {outcome.status}: {result}"), soft_wrap=True
                )

    def render(self, jobs: Sequence[Job], outcomes: dict[Path, Outcome]) -> Group:
        """As many runs as fit, with those that are running or have failed before the others."""
        urgency = {RUNNING: 0, FAILED: 1, DIVERGED: 1, WAITING: 3}
        ranked = sorted(range(len(jobs)), key=lambda index: urgency.get(outcomes[jobs[index].path].status, 2))
        table = Table.grid(padding=(0, 2))
        for job in (jobs[index] for index in sorted(ranked[: max(self._console.height - 4, 1)])):
            outcome = outcomes[job.path]
            latest = latest_metrics(RunFolder(job.path).metrics_file).values() if outcome.status == RUNNING else ()
            steps = job.steps if outcome.status == FINISHED else sum(row["step"] for row in latest)
            returns = [total_return(row) for row in latest if RETURN in row]
            figure = f"return {fmean(returns):.4g}" if returns else _score(outcome)
            status = Text(outcome.status, _STYLES.get(outcome.status, ""))
            table.add_row(
                Text(job.config.run.id.partition("/")[2]), status, ProgressBar(job.steps, steps, width=20), figure
            )
        counts = Counter(each.status for each in outcomes.values())
        return Group(table, Text(", ".join(f"{count} {status}" for status, count in counts.items()), "dim"))


@contextlib.contextmanager
def watching() -> Iterator[SweepView]:
    """Being told to terminate is then the same as Ctrl-C: every run saves."""
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():  # No other may set handlers.
            before = signal.signal(signal.SIGTERM, signal.default_int_handler)
            stack.callback(signal.signal, signal.SIGTERM, before)
        view = SweepView()
        stack.enter_context(console_output(view))
        yield view
