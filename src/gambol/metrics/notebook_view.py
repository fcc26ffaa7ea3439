"""The view of a run in progress in a notebook, which has no terminal to draw in."""

import html
import sys
from typing import Any

from gambol.metrics.status import Status


def in_notebook() -> bool:
    """Jupyter, Colab and VS Code all run an IPython kernel."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


class NotebookView:
    """One output that is written over. It needs no widgets, so it also shows in a saved notebook."""

    def __init__(self) -> None:
        self._output: Any = None

    def show(self, status: Status) -> None:
        bundle = {"text/html": _as_html(status), "text/plain": _as_text(status)}
        if self._output is None:
            self._output = sys.modules["IPython"].display.display(bundle, raw=True, display_id=True)
        else:
            self._output.update(bundle, raw=True)


def _lines(status: Status) -> list[str]:
    lines = []
    for each in status.behaviors:
        score = "no episode yet" if each.score is None else f"{each.measure} {each.score:,.2f}"
        lines.append(f"{each.name}: {each.steps:,} / {each.limit:,}, {score}")
    return lines


def _pace(status: Status) -> str:
    return f"{status.steps_per_second:,.0f} steps/s, ETA {status.time_left}"


def _as_text(status: Status) -> str:
    return "\n".join([*_lines(status), _pace(status)])


def _as_html(status: Status) -> str:
    bars = [f'<progress value="{each.steps}" max="{each.limit}"></progress>' for each in status.behaviors]
    rows = [f"<div>{bar} {html.escape(line)}</div>" for bar, line in zip(bars, _lines(status), strict=True)]
    return "".join([*rows, f"<div>{_pace(status)}</div>"])
