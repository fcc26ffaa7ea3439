"""`gambol check`."""

import argparse
import logging
from pathlib import Path

from gambol.cli.printing import messages_to_stderr, print_data
from gambol.cli.request import read_request
from gambol.training.configuring import configure, review

log = logging.getLogger(__name__)


def run(arguments: argparse.Namespace) -> None:
    with messages_to_stderr():
        resolved = configure(read_request(arguments))
        review(resolved)
        for settings in resolved.config.behavior_settings:
            parts = (settings.learner, settings.cloning, settings.rewards.gail)
            for path in sorted({getattr(part, "demo_path", None) or "." for part in parts}):
                if ":" not in path[2:] and not Path(path).expanduser().exists():
                    log.warning(f"There is no recording {path}. It is looked for from the working directory.")
    print_data(resolved.config.to_data(), as_json=arguments.json)
