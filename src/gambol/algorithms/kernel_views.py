"""Showing torch's networks and optimisers to kernels, as NumPy views of the same memory."""

import numpy as np
from torch import nn

from gambol.kernels.graph import Graph, Weight
from gambol.kernels.operations import KernelOps
from gambol.kernels.optimizers import OptimizerArrays
from gambol.networks.optimizer import Optimizer


def ops_for(
    graph: Graph, network: nn.Module, rng: np.random.Generator, *, trained: bool = False, learning: bool = False
) -> KernelOps:
    """For a pass through the network, whose weights get a gradient if it is `trained`."""
    weights = {name: Weight(each.numpy()) for name, each in network.named_buffers()}
    for name, each in network.named_parameters():
        gradient = each.grad.numpy() if trained and each.grad is not None else None
        weights[name] = Weight(each.data.numpy(), gradient)
    return KernelOps(graph, weights, rng, learning=learning)


def arrays_of(optimizer: Optimizer) -> OptimizerArrays:
    vectors = (optimizer.weights, optimizer.gradient, optimizer.mean, optimizer.square)
    return OptimizerArrays(*(each.numpy() for each in vectors), optimizer.steps)  # type: ignore[call-arg]
