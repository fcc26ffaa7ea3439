"""Target networks."""

import copy
from typing import Any, Generic, TypeVar

import torch
from torch import nn

from gambol.core.types import State
from gambol.networks.optimizer import Optimizer
from gambol.networks.weights import load_weights, weights_of

Network = TypeVar("Network", bound=nn.Module)


class Target(Generic[Network]):
    """A copy of a network that trails it.

    Attributes:
        weight_pairs, buffer_pairs: each of its own tensors, with the network's.
    """

    def __init__(self, network: Network, optimizer: Optimizer | None = None) -> None:
        """An `optimizer` that holds exactly that network's parameters lets it move them all as one vector."""
        self.network = copy.deepcopy(network).requires_grad_(False)
        self.weight_pairs: list[tuple[torch.Tensor, torch.Tensor]]
        if optimizer is None:
            self.weight_pairs = list(zip(self.network.parameters(), network.parameters(), strict=True))
        else:
            weights = optimizer.weights.clone()
            self.weight_pairs = [(weights, optimizer.weights)]
            for name, parameter in self.network.named_parameters():
                parameter.data, parameter.grad = optimizer.view(weights, name), None
        self.buffer_pairs = list(zip(self.network.buffers(), network.buffers(), strict=True))

    def __call__(self, *inputs: Any) -> Any:
        """The copy's outputs, which carry no gradient."""
        with torch.no_grad():
            return self.network(*inputs)

    def follow(self, share: float) -> None:
        """Move this share of the way to the network's weights."""
        for own, theirs in self.weight_pairs:
            own.data.lerp_(theirs.data, share)
        for own, theirs in self.buffer_pairs:
            own.copy_(theirs)

    def state(self) -> State:
        return weights_of(self.network)

    def restore(self, state: State) -> None:
        load_weights(self.network, state)
