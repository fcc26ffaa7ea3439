"""Between plain arrays, and tensors or a module's weights."""

import torch
from torch import nn

from gambol.core.errors import InputError
from gambol.core.types import Array, State


def to_tensor(values: Array | torch.Tensor, device: torch.device) -> torch.Tensor:
    """Always a copy: torch's matrix products can round differently with the alignment of NumPy's memory."""
    return torch.as_tensor(values).to(device, copy=True)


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
