"""`gambol check`."""

import argparse
import logging

from gambol.cli.printing import messages_to_stderr, print_data
from gambol.cli.request import read_request
from gambol.training.environments import check_env_id

log = logging.getLogger(__name__)


def run(arguments: argparse.Namespace) -> None:
    with messages_to_stderr():
        resolved = read_request(arguments).resolve()
        check_env_id(resolved)
        for note in resolved.notes:
            log.info(note)
    print_data(resolved.config.to_data(), as_json=arguments.json)
