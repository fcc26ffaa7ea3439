"""`gambol train`."""

import argparse
import logging
import sys

from gambol.cli.live_view import LiveView
from gambol.cli.request import read_request
from gambol.training.output import logging_to


def run(arguments: argparse.Namespace) -> None:
    request = read_request(arguments)
    if not arguments.resume:
        request.resolve()  # A mistake in the config is reported before the wait for torch.
    from gambol.training.session import Options, run_training

    view = LiveView() if sys.stdout.isatty() else None
    options = Options(arguments.resume, arguments.force, arguments.stop_at, on_status=view.show if view else None)
    with logging_to(view or logging.StreamHandler(sys.stdout)):
        run_training(request, options)
