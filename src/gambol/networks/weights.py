"""Between plain arrays, and tensors or a module's weights."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from gambol.core.errors import InputError
from gambol.core.types import Array, State


def to_tensor(values: Array | torch.Tensor, device: torch.device) -> torch.Tensor:
    """Always a copy: torch's matrix products can round differently with the alignment of NumPy's memory.

    CUDA copies ordinary memory before it returns, so there is no need to wait for it. MPS does not.
    """
    is_safe = device.type == "cuda" and isinstance(values, np.ndarray)  # A simulator's tensor may be pinned.
    return torch.as_tensor(values).to(device, copy=True, non_blocking=is_safe)


def to_arrays(*tensors: torch.Tensor) -> list[Array]:
    """They have one type. A GPU is waited for once, however many there are."""
    if tensors[0].is_cpu:
        return [each.numpy(force=True) for each in tensors]
    joined = torch.cat([each.detach().flatten() for each in tensors]).numpy(force=True)
    parts = np.split(joined, np.cumsum([each.numel() for each in tensors[:-1]], dtype=int))
    return [part.reshape(each.shape) for part, each in zip(parts, tensors, strict=True)]


def load_vector(parameters: Sequence[torch.Tensor], vector: torch.Tensor) -> None:
    """Copy its parts into them in place, where torch's `vector_to_parameters` would replace their storage."""
    parts = vector.split_with_sizes([each.numel() for each in parameters])
    for parameter, part in zip(parameters, parts, strict=True):
        parameter.data.copy_(part.view_as(parameter))


def weights_of(module: nn.Module) -> State:
    return {name: tensor.cpu().numpy().copy() for name, tensor in module.state_dict().items()}


def load_weights(module: nn.Module, weights: State) -> None:
    """Copy in place, so that optimisers keep their hold on the parameters."""
    try:
        module.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
    except RuntimeError as error:
        raise InputError(
            f"The saved weights do not fit the network: {' '.join(str(error).split()[:60])} If your encoder has "
            "changed, change it back, or start a new run with --initialize-from."
        ) from error
