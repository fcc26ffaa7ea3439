"""`gambol list`."""

import argparse

from gambol.cli.printing import print_data
from gambol.config.algorithms import ALGORITHMS
from gambol.config.presets import presets
from gambol.worlds.arenas import ARENAS


def run(arguments: argparse.Namespace) -> None:
    tuned = {algo: [env for env, other in presets() if other == algo] for algo in ALGORITHMS}
    arenas = {name: listing.summary for name, listing in ARENAS.items()}
    print_data({"arenas": arenas, "algorithms": ALGORITHMS, "presets": tuned}, as_json=arguments.json)
