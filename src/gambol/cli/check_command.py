"""`gambol check`."""

import argparse
import logging

from gambol.cli.printing import messages_to_stderr, print_data
from gambol.cli.request import read_request
from gambol.training.configuring import configure, review
from gambol.training.readiness import describe_gaps

log = logging.getLogger(__name__)


def run(arguments: argparse.Namespace) -> None:
    with messages_to_stderr():
        resolved = configure(read_request(arguments))
        review(resolved)
        for gap in describe_gaps(resolved.config):
            log.warning(f"{gap} `gambol train` will refuse it.")
    print_data(resolved.config.to_data(), as_json=arguments.json)
