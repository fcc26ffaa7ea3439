"""A module's weights as plain arrays."""

import torch
from torch import nn

from gambol.core.types import State


def weights_of(module: nn.Module) -> State:
    return {name: tensor.cpu().numpy().copy() for name, tensor in module.state_dict().items()}


def load_weights(module: nn.Module, weights: State) -> None:
    """Copy in place, so that optimisers keep their hold on the parameters."""
    module.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
