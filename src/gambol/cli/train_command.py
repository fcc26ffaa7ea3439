"""`gambol train`."""

import argparse
import logging
import sys

from gambol.cli.request import read_request
from gambol.metrics.console import console_output
from gambol.metrics.live_view import LiveView
from gambol.training.configuring import configure


def run(arguments: argparse.Namespace) -> None:
    request = read_request(arguments)
    asked = request.run()
    arguments.debug |= asked.debug
    if not asked.resume:
        configure(request)  # A mistake in the config is reported before the wait for torch.
    from gambol.training.session import Options, run_training

    view = LiveView() if sys.stdout.isatty() and not asked.inference else None
    options = Options(arguments.stop_at, on_status=view.show if view else None)
    with console_output(view or logging.StreamHandler(sys.stdout), logging.DEBUG if arguments.debug else logging.INFO):
        run_training(request, options)
