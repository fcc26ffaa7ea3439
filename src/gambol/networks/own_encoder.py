"""Making a user's own encoder."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from gambol.config.network import NetworkConfig
from gambol.core.errors import InputError
from gambol.core.imports import import_object
from gambol.core.specs import SensorSpec


def make_own_encoder(
    sensors: Sequence[SensorSpec], config: NetworkConfig, rng: np.random.Generator
) -> tuple[nn.Module, int]:
    """The module, and its output's width. It stays in evaluation mode, to act the same in training and after it."""
    maker = import_object(str(config.encoder))
    shapes = [sensor.shape for sensor in sensors]
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(rng.integers(2**31)))
            module: nn.Module = maker(shapes, **config.encoder_kwargs).eval()
            with torch.no_grad():
                shape = tuple(module(*(torch.zeros(2, *each) for each in shapes)).shape)
    except Exception as error:
        raise InputError(
            f"The encoder {config.encoder} failed with {error!r}. It must be an nn.Module that is made from "
            f"the list of shapes {shapes}, and takes a batch of each. --debug shows where."
        ) from error
    if len(shape) != 2 or shape[0] != 2:
        raise InputError(f"The encoder {config.encoder} gave the shape {shape} for 2 rows. It must give [rows, n].")
    return module, shape[1]
