"""From stored observations to what a torch network is fed."""

from collections.abc import Sequence

import numpy as np
import torch

from gambol.core.types import Array
from gambol.networks.inputs import Inputs, SensorInputs, lay_out
from gambol.networks.weights import to_tensor
from gambol.policy.preprocessing import Preprocessor


def tensor_inputs(
    preprocessor: Preprocessor,
    observations: Sequence[Array],
    device: torch.device,
    first: Array | None = None,
    *,
    plain: bool,
) -> Inputs:
    """`first` is [R] bool: the rows that start a sequence. A `plain` network takes all sensors side by side."""
    if plain:
        return to_tensor(preprocessor.flat(observations), device)
    parts = []
    for values in preprocessor.normalized(observations):
        if torch.is_tensor(values) or values.dtype == np.uint8:  # Pixels are bytes until here.
            parts.append(torch.as_tensor(values, device=device).float().div_(255))
        else:
            parts.append(to_tensor(values, device))
    if not preprocessor.has_memory:
        return SensorInputs(tuple(parts))
    if first is None:
        return SensorInputs(tuple(parts), to_tensor(observations[-1], device))
    places, length = lay_out(first)
    return SensorInputs(tuple(parts), to_tensor(observations[-1][first], device), to_tensor(places, device), length)
