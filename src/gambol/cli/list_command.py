"""`gambol list`."""

import argparse

from gambol.cli.printing import print_data
from gambol.config.algorithms import ALGORITHMS
from gambol.config.engines import ENGINES
from gambol.config.presets import presets_of
from gambol.config.rewards import REWARD_SIGNALS
from gambol.core.errors import InputError
from gambol.envs.arenas import ARENAS


def run(arguments: argparse.Namespace) -> None:
    names = ALGORITHMS.names()
    listing = {
        "arenas": ARENAS,
        "algorithms": {name: _summary(name) for name in names},
        "presets": {name: list(presets_of(name)) for name in names},
        "reward_signals": REWARD_SIGNALS.names(),
        "engines": ENGINES.names(),
    }
    print_data(listing, as_json=arguments.json)


def _summary(name: str) -> str:
    try:
        return ALGORITHMS.find(name).summary
    except InputError as error:  # One broken package must not hide the others.
        return str(error)
