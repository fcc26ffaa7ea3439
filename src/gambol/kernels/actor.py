"""An actor's or a value network's pass, down to the parameters of the action distribution."""

from collections.abc import Sequence
from typing import NamedTuple

from gambol.config.network import NetworkConfig
from gambol.kernels.activations import clamp
from gambol.kernels.graph import Value
from gambol.kernels.operations import KernelOps
from gambol.kernels.shapes import split
from gambol.kernels.spreads import fixed_log_std, gsde_log_std


class Heads(NamedTuple):
    """n, n and `choices` features. A policy that never samples has no `log_std`."""

    mean: Value
    log_std: Value
    logits: Value


def heads(
    ops: KernelOps, features: Value, widths: Sequence[int], config: NetworkConfig, *, through_noise: bool = True
) -> Heads:
    """With `through_noise`, the features get a gradient from the gSDE noise that they make, too."""
    graph = ops.graph
    mean, log_std, logits = split(graph, ops.linear(features, "head"), widths)
    if not len(mean):
        return Heads(mean, log_std, logits)
    if config.sigma == "state":
        log_std = clamp(graph, log_std, *config.log_std_bounds)
    elif config.sigma == "fixed":
        log_std = fixed_log_std(graph, ops.weights["log_std"], mean)
    elif config.sigma == "gsde":
        noisy = features if through_noise else features.detached()
        log_std = gsde_log_std(graph, noisy, ops.weights["log_std"], len(mean), expln=config.gsde_expln)
    if config.mean_limit:
        mean = clamp(graph, mean, -config.mean_limit, config.mean_limit)
    return Heads(mean, log_std, logits)
