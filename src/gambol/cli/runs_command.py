"""`gambol runs`."""

import argparse
import time
from dataclasses import asdict
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from gambol.cli.printing import messages_to_stderr, print_data
from gambol.core.errors import InputError
from gambol.experiments.listing import Listed, list_runs

_UNITS = (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1))


def run(arguments: argparse.Namespace) -> None:
    if arguments.folder and arguments.results_dir:
        raise InputError("FOLDER and --results-dir are the same thing. Give one of them.")
    named = arguments.folder or arguments.results_dir
    folder = Path(named or "results").expanduser()
    with messages_to_stderr():
        runs = list_runs(folder) if named or folder.is_dir() else []
    now = time.time()
    if arguments.json:
        rows = [asdict(each) | {"score": each.score, "age_seconds": round(now - each.modified)} for each in runs]
        print_data({"runs": rows}, as_json=True)
    elif runs:
        _print_table(runs, now)
    else:
        print(f"There are no runs in {folder}.")


def _print_table(runs: list[Listed], now: float) -> None:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 400  # A log has no edge to fold at.
    headings = ("Run", "Task", "Algorithm", "Steps", "Score", "State", "Age")
    table = Table(*(Column(each, overflow="fold") for each in headings), box=box.SIMPLE_HEAD, show_edge=False)
    for each in runs:
        scores = ", ".join(f"{name} " * (len(each.scores) > 1) + f"{score:.4g}" for name, score in each.scores.items())
        table.add_row(
            *map(Text, (each.run, each.task, each.algo, each.progress, scores, each.state, _age(now - each.modified)))
        )
    console.print(table)


def _age(seconds: float) -> str:
    unit, length = next((each for each in _UNITS if seconds >= 2 * each[1]), _UNITS[-1])
    return f"{max(seconds, 0) // length:.0f} {unit}"
