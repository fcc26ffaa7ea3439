"""Showing networks, normalisers and optimisers to kernels, as NumPy views of the same memory."""

from collections.abc import Sequence

import numpy as np
from torch import nn

from gambol.core.specs import columns_of
from gambol.core.types import Array
from gambol.kernels.arguments import Variable
from gambol.kernels.graph import Graph, Value, Weight
from gambol.kernels.minibatches import gather, standardize
from gambol.kernels.operations import KernelOps
from gambol.kernels.optimizers import OptimizerArrays
from gambol.kernels.shapes import concat
from gambol.networks.optimizer import Optimizer
from gambol.policy.policy import Policy


def ops_for(
    graph: Graph,
    network: nn.Module,
    rng: np.random.Generator | None = None,
    *,
    trained: bool = False,
    learning: bool = False,
) -> KernelOps:
    """For a pass through the network, whose weights get a gradient if it is `trained`."""
    weights = {name: Weight(each.numpy()) for name, each in network.named_buffers()}
    for name, each in network.named_parameters():
        gradient = each.grad.numpy() if trained and each.grad is not None else None
        weights[name] = Weight(each.data.numpy(), gradient)
    return KernelOps(graph, weights, rng, learning=learning)


def gather_inputs(graph: Graph, policy: Policy, tables: Sequence[Array], rows: Array, size: int | Variable) -> Value:
    """As `Policy.flat` would give, for these rows of each sensor's table."""
    sensors = policy.view.sensors
    inputs = graph.zeros(policy.view.size, size, len(rows))
    parts = np.split(inputs.data, np.cumsum([sensor.size for sensor in sensors])[:-1])
    for index, part in enumerate(parts):
        graph.call(gather, tables[index].reshape(len(tables[index]), len(part)), rows, part, size)
        if index in policy.normalizers:
            moments = policy.normalizers[index]
            graph.call(standardize, part, moments.shift, moments.spread, np.float32(policy.config.normalize_limit))
        elif sensors[index].dtype == np.uint8:
            shift, spread = np.zeros(len(part), np.float32), np.full(len(part), 255, np.float32)
            graph.call(standardize, part, shift, spread, np.float32(1))
    return inputs


def for_actor(graph: Graph, policy: Policy, inputs: Value) -> Value:
    """The share of all the sensors' inputs that the actor sees."""
    view = policy.view
    if not view.critic_only:
        return inputs
    return concat(graph, [inputs.detached(rows) for rows in columns_of(view.sensors, view.for_actor)])


def arrays_of(optimizer: Optimizer) -> OptimizerArrays:
    vectors = (optimizer.weights, optimizer.gradient, optimizer.mean, optimizer.square)
    return OptimizerArrays(*(each.numpy() for each in vectors), optimizer.steps)  # type: ignore[call-arg]
