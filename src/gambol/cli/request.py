"""From parsed flags to a request for a config."""

import argparse
from pathlib import Path

from gambol.cli.flags import MLAGENTS_FLAGS, SETTING_FLAGS, TRAIN_FLAGS
from gambol.config.layers import Layer, assignment_layer, setting_layer
from gambol.config.resolve import Request, read_config
from gambol.config.yaml_reader import parse_scalar


def flag_layers(arguments: argparse.Namespace) -> list[Layer]:
    layers = []
    for flag in (*SETTING_FLAGS, *TRAIN_FLAGS, *MLAGENTS_FLAGS):
        if (given := getattr(arguments, flag.name, None)) is None:
            continue
        value = parse_scalar(given) if flag.takes == "N" else given
        value = {} if flag.key == "tracking" else value  # Which keeps any project that is set already.
        if flag.key is None:
            layers.append(Layer(warnings=[f"{flag.name} has no effect, as in ML-Agents."]))
        else:
            layers.append(setting_layer(flag.key, None if flag.none_at_minus_one and value == -1 else value, flag.name))
    # A seed of -1 asks for none, and so leaves a resumed run its own.
    return [layer for layer in layers if layer.data != {"seed": None}]


def read_request(arguments: argparse.Namespace) -> Request:
    layers = [*flag_layers(arguments), *map(assignment_layer, arguments.set)]
    legacy = {"curriculum": arguments.curriculum, "parameter_randomization": arguments.sampler}
    sections = {key: Path(file).expanduser() for key, file in legacy.items() if file}
    if arguments.config is None and not sections:
        return Request([], layers)
    return Request(
        read_config({} if arguments.config is None else Path(arguments.config).expanduser(), layers, sections), layers
    )
