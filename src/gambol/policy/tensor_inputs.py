"""From stored observations to what a torch network is fed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gambol.core.types import Array
from gambol.networks.inputs import Inputs, SensorInputs, lay_out
from gambol.networks.weights import to_tensor
from gambol.policy.preprocessing import Preprocessor


def _as_floats(preprocessor: Preprocessor, index: int, values: Any) -> Tensor:
    """One sensor's tensor, as `Preprocessor.normalized` and the scaling of pixels would leave it."""
    floats: Tensor = values.float().div_(255) if values.dtype == torch.uint8 else values
    if index not in preprocessor.normalizers:
        return floats
    moments = preprocessor.normalizers[index]
    shift, spread = to_tensor(np.stack([moments.shift, moments.spread]), floats.device)
    return floats.sub(shift).div_(spread).clamp_(-preprocessor.limit, preprocessor.limit)


def tensor_inputs(
    preprocessor: Preprocessor,
    observations: Sequence[Array],
    device: torch.device,
    first: Array | None = None,
    *,
    plain: bool,
) -> Inputs:
    """`first` is [R] bool: the rows that start a sequence. A `plain` network takes all sensors side by side."""
    if all(map(torch.is_tensor, observations)):
        seen = [_as_floats(preprocessor, index, values) for index, values in enumerate(observations)]
        return torch.cat([each.flatten(1) for each in seen], 1) if plain else SensorInputs(tuple(seen))
    if plain:
        return to_tensor(preprocessor.flat(observations), device)
    parts = []
    for values in preprocessor.normalized(observations):
        if torch.is_tensor(values) or values.dtype == np.uint8:  # Pixels are bytes until here.
            pixels = values if torch.is_tensor(values) or device.type == "cpu" else to_tensor(values, device)
            parts.append(torch.as_tensor(pixels).float().div_(255))
        else:
            parts.append(to_tensor(values, device))
    if not preprocessor.has_memory:
        return SensorInputs(tuple(parts))
    if first is None:
        return SensorInputs(tuple(parts), to_tensor(observations[-1], device))
    places, length = lay_out(first)
    return SensorInputs(tuple(parts), to_tensor(observations[-1][first], device), to_tensor(places, device), length)
