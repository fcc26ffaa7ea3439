"""`gambol list`."""

import argparse

from gambol.cli.printing import print_data
from gambol.config.algorithms import ALGORITHMS
from gambol.config.presets import presets
from gambol.envs.arenas import ARENAS


def run(arguments: argparse.Namespace) -> None:
    tuned = {algo: [env for env, other in presets() if other == algo] for algo in ALGORITHMS}
    algorithms = {name: algorithm.summary for name, algorithm in ALGORITHMS.items()}
    print_data({"arenas": ARENAS, "algorithms": algorithms, "presets": tuned}, as_json=arguments.json)
