"""`gambol compare`."""

import argparse
import logging
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from gambol.cli.printing import messages_to_stderr, print_data
from gambol.experiments import tables
from gambol.experiments.comparison import Comparison, compare
from gambol.experiments.report import check_report, write_report

log = logging.getLogger(__name__)

_MOST_SETTINGS, _MOST_COLUMNS = 20, 6


def run(arguments: argparse.Namespace) -> None:
    with messages_to_stderr():
        if out := arguments.out and Path(arguments.out).expanduser():
            check_report(out)
        paths = [Path(each).expanduser() for each in arguments.paths or ["results"]]
        comparison = compare(paths, arguments.tag, arguments.metric, lower_is_better=arguments.lower_is_better)
    if arguments.json:
        print_data(comparison.to_data(), as_json=True)
    else:
        print_comparison(comparison)
    if out:
        with messages_to_stderr():
            log.info(f"Wrote {' and '.join(map(str, write_report(comparison, out)))}")


def print_comparison(comparison: Comparison) -> None:
    console, settings = Console(highlight=False), tables.settings(comparison)
    if not console.is_terminal:
        console.width = 200  # A log has no edge to fold at.
    small = len(settings) <= _MOST_SETTINGS and len(comparison.groups) <= _MOST_COLUMNS
    for heading, *rows in (tables.summary(comparison), tables.by_task(comparison), *[settings] * small):
        table = Table(*(Column(Text(each), overflow="fold") for each in heading), box=box.SIMPLE_HEAD, show_edge=False)
        for row in rows:
            table.add_row(*map(Text, row))
        if rows:
            console.print(table, "")
    lines = [f"{path} {status}: {why}" for path, status, why in tables.failures(comparison)[1:]]
    lines += [f"{len(settings) - 1} settings differ. --out or --json lists them."] * (not small and len(settings) > 1)
    for line in (*lines, *comparison.findings(), *comparison.notes):
        console.print(Text(line), soft_wrap=True)
