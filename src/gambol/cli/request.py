"""From parsed flags to a request for a config."""

import argparse
from pathlib import Path

from gambol.cli.arguments import SETTING_FLAGS
from gambol.config.layers import assignment_layer, setting_layer
from gambol.config.resolve import Request
from gambol.config.yaml_reader import parse_scalar


def read_request(arguments: argparse.Namespace) -> Request:
    layers = []
    for flag in SETTING_FLAGS:
        if (text := getattr(arguments, flag.key)) is not None:
            layers.append(setting_layer(flag.key, parse_scalar(text) if flag.metavar == "N" else text, flag.name))
    layers += map(assignment_layer, arguments.set)
    return Request.read(None if arguments.config is None else Path(arguments.config).expanduser(), layers)
