"""`gambol tune`."""

import argparse
from pathlib import Path

from gambol.cli.compare_command import print_comparison
from gambol.cli.request import read_request
from gambol.experiments.comparison import compare
from gambol.experiments.sweep_view import watching
from gambol.experiments.tune import AS_GIVEN, tune


def run(arguments: argparse.Namespace) -> None:
    keys = ("trials", "seeds", "episodes", "finalists", "final_seeds", "behavior")
    counts = {key: getattr(arguments, key) for key in keys}
    space = arguments.space and Path(arguments.space).expanduser()
    with watching() as view:
        tuned = tune(read_request(arguments), space, counts, arguments.jobs, view.show)
    print()
    print_comparison(compare(tuned.finals))
    print("No trial beat the config as it was given." if tuned.winner == AS_GIVEN else f"The winner is {tuned.winner}.")
    print(f'To train it: gambol train "{tuned.config}"')
