"""`gambol sweep`."""

import argparse

from gambol.cli.compare_command import print_comparison
from gambol.cli.request import read_request
from gambol.experiments.comparison import compare
from gambol.experiments.sweep import sweep
from gambol.experiments.sweep_view import watching
from gambol.storage.record import FINISHED


def run(arguments: argparse.Namespace) -> int:
    counts = {"seeds": arguments.seeds, "episodes": arguments.episodes, "jobs": arguments.jobs}
    with watching() as view:
        home, outcomes = sweep(read_request(arguments), arguments.vary, view.show, **counts)
    print()
    print_comparison(compare(list(outcomes)))
    print(f'For the curves: gambol compare "{home}" --out report.html')
    return int(any(each.status != FINISHED for each in outcomes.values()))
