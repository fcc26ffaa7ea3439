"""One action-value network of an ensemble, in each of its forms. Its weights' names start with its own."""

from itertools import pairwise

import numpy as np

from gambol.config.network import NetworkConfig
from gambol.layers.dense import init_hidden_layers, init_layer_norm, init_linears
from gambol.layers.initializer import Initializer
from gambol.layers.operations import CriticOps, Value

_WIDENING = 4  # Inside a residual block.


def q_network(ops: CriticOps[Value], x: Value, name: str, config: NetworkConfig) -> Value:
    """[B, outputs], from [B, features + continuous actions]."""
    if config.critic_form == "residual":
        x = residual_layers(ops, x, name, config)
    elif config.critic_form == "batch_renorm":
        x = batch_renorm_layers(ops, x, name, config)
    elif config.critic_form == "batch_norm":
        x = batch_norm_layers(ops, x, name, config)
    elif config.critic_form == "layer_norm":
        x = layer_norm_layers(ops, x, name, config)
    else:
        x = plain_layers(ops, x, name, config)
    return ops.linear(x, f"{name}.head")


def _dense(ops: CriticOps[Value], x: Value, name: str, config: NetworkConfig, activation: str) -> Value:
    """A linear layer, with any dropout before its activation."""
    if not config.critic_dropout:
        return ops.linear(x, name, activation)
    x = ops.dropout(ops.linear(x, name), config.critic_dropout)
    return x if activation == "none" else ops.activation(x, activation)


def plain_layers(ops: CriticOps[Value], x: Value, name: str, config: NetworkConfig) -> Value:
    for index in range(len(config.critic_widths)):
        x = _dense(ops, x, f"{name}.hidden.{index}", config, config.activation)
    return x


def layer_norm_layers(ops: CriticOps[Value], x: Value, name: str, config: NetworkConfig) -> Value:
    """With dropout, these are DroQ's (Hiraoka et al. 2022)."""
    for index in range(len(config.critic_widths)):
        x = _dense(ops, x, f"{name}.hidden.{index}", config, "none")
        x = ops.activation(ops.layer_norm(x, f"{name}.norm.{index}"), config.activation)
    return x


def batch_renorm_layers(ops: CriticOps[Value], x: Value, name: str, config: NetworkConfig) -> Value:
    """CrossQ's (Bhatt et al. 2024)."""
    x = ops.batch_renorm(x, f"{name}.input_norm")
    for index in range(len(config.critic_widths)):
        x = _dense(ops, x, f"{name}.hidden.{index}", config, config.activation)
        x = ops.batch_renorm(x, f"{name}.norm.{index}")
    return x


def batch_norm_layers(ops: CriticOps[Value], x: Value, name: str, config: NetworkConfig) -> Value:
    """XQC's (Palenicek et al. 2025). Each norm comes before its activation, so a weight's length has no effect."""
    x = ops.batch_renorm(x, f"{name}.input_norm")
    for index in range(len(config.critic_widths)):
        x = _dense(ops, x, f"{name}.hidden.{index}", config, "none")
        x = ops.activation(ops.batch_renorm(x, f"{name}.norm.{index}"), config.activation)
    return x


def residual_layers(ops: CriticOps[Value], x: Value, name: str, config: NetworkConfig) -> Value:
    """SimBa's (Lee et al. 2024), with a block for each of the critic's widths."""
    x = ops.linear(x, f"{name}.embedding")
    for index in range(len(config.critic_widths)):
        normalized = ops.layer_norm(x, f"{name}.norm.{index}")
        wide = _dense(ops, normalized, f"{name}.block.{index}.widen", config, config.activation)
        x = ops.add(x, ops.linear(wide, f"{name}.block.{index}.narrow"))
    return ops.layer_norm(x, f"{name}.output_norm")


def init_q_network(init: Initializer, name: str, inputs: int, outputs: int, config: NetworkConfig) -> None:
    sizes = [inputs, *config.critic_widths]
    if config.critic_form == "residual":
        _init_residual_layers(init, name, sizes, config.init)
    elif config.critic_form == "plain" and not config.critic_dropout:
        init_hidden_layers(init, f"{name}.hidden", sizes, config.init)
    else:
        for index, pair in enumerate(pairwise(sizes)):
            init_linears(init, [f"{name}.hidden.{index}"], pair, config.init)
    if config.critic_has_batch_statistics:
        init_batch_renorm(init, f"{name}.input_norm", inputs)
    for index, width in enumerate(config.critic_widths):
        if config.critic_has_batch_statistics:
            init_batch_renorm(init, f"{name}.norm.{index}", width)
        elif config.critic_form != "plain":
            init_layer_norm(init, f"{name}.norm.{index}", width)
    if config.critic_form == "residual":
        init_layer_norm(init, f"{name}.output_norm", sizes[-1])
    scheme = "xavier" if config.init == "normal" else config.init
    init.add_linear(f"{name}.head", init.matrix((outputs, sizes[-1]), scheme))


def _init_residual_layers(init: Initializer, name: str, sizes: list[int], scheme: str) -> None:
    init_linears(init, [f"{name}.embedding"], sizes[:2], scheme)
    for index, width in enumerate(sizes[1:]):
        init_linears(init, [f"{name}.block.{index}.widen"], (width, _WIDENING * width), scheme)
        init_linears(init, [f"{name}.block.{index}.narrow"], (_WIDENING * width, width), scheme)


def init_batch_renorm(init: Initializer, name: str, width: int) -> None:
    init_layer_norm(init, name, width)
    init.add_statistic(f"{name}.mean", np.zeros(width, np.float32))
    init.add_statistic(f"{name}.variance", np.ones(width, np.float32))
    init.add_statistic(f"{name}.steps", np.zeros((), np.int64))
