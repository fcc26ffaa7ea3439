"""Printing results, with messages kept out of their way."""

import contextlib
import json
import logging
import sys
from collections.abc import Iterator
from typing import Any

from gambol.metrics.console import console_output


def print_data(data: Any, *, as_json: bool) -> None:
    if as_json:
        print(json.dumps(json.loads(json.dumps(data), parse_constant=lambda _: None), indent=2))  # JSON has no NaN.
    else:
        from gambol.config.yaml_reader import dump_yaml

        print(dump_yaml(data), end="")


@contextlib.contextmanager
def messages_to_stderr() -> Iterator[None]:
    """Ours, and whatever an environment prints, so that standard output holds only the result."""
    with console_output(logging.StreamHandler(sys.stderr)), contextlib.redirect_stdout(sys.stderr):
        yield
