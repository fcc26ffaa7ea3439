"""A policy as an ONNX graph, with its normaliser, masks and action scaling inside."""

import json

import numpy as np
import onnx
import torch
from onnx import TensorProto
from torch import Tensor

from gambol.networks.actor import GSDE_FLOOR, Actor
from gambol.networks.dense import GELU_TERMS, Dense
from gambol.networks.distributions import FORBIDDEN
from gambol.networks.policy import Policy
from gambol.storage.onnx_builder import BATCH, GraphBuilder

MODEL_VERSION = 3  # What Unity's packages from 2.0 on expect.


def build_model(policy: Policy) -> onnx.ModelProto:
    graph = GraphBuilder()
    features = _dense(graph, policy.actor.body, _observations(graph, policy))
    graph.constant_output("version_number", [MODEL_VERSION])
    graph.constant_output("memory_size", [0])
    ((weight, bias),) = policy.actor.head.layers
    # A layer for each head, since slicing is a risk in Barracuda's rearranged tensors.
    mean, log_std, logits = zip(*(torch.split(each, policy.actor.widths) for each in (weight, bias)), strict=True)
    if policy.spec.actions.continuous:
        _continuous(graph, policy, features, mean, log_std)
    if policy.spec.actions.branches:
        _discrete(graph, policy, features, *logits)
    return graph.model({"gambol": json.dumps(_metadata(policy))})


def _metadata(policy: Policy) -> dict[str, object]:
    inputs = {f"obs_{index}": sensor.describe() for index, sensor in enumerate(policy.codec.sensors)}
    environment = {key: policy.trained_in.get(key) for key in ("id", "kwargs", "wrappers")}
    return {"behavior": policy.name, "inputs": inputs, "spaces": policy.spec.spaces, "env": environment}


def _observations(graph: GraphBuilder, policy: Policy) -> str:
    parts = []
    for index, sensor in enumerate(policy.spec.sensors):
        values = graph.input(f"obs_{index}", sensor.shape)
        if not sensor.size:
            continue
        if len(sensor.shape) > 1:
            values = graph.op("Reshape", values, graph.constant([-1, sensor.size], np.int64))
        if moments := policy.normalizers.get(index):
            centred = graph.op("Sub", values, graph.constant(moments.shift))
            limit = policy.config.normalize_limit
            values = graph.op("Clip", graph.op("Div", centred, graph.constant(moments.spread)), min=-limit, max=limit)
        parts.append(values)
    return graph.concat(parts)


def _linear(graph: GraphBuilder, x: str, weight: Tensor, bias: Tensor) -> str:
    constants = (graph.constant(tensor.numpy(force=True)) for tensor in (weight, bias))
    return graph.op("Gemm", x, *constants, alpha=1.0, beta=1.0, transB=1)


def _dense(graph: GraphBuilder, dense: Dense, x: str) -> str:
    for weight, bias in dense.layers:
        x = _linear(graph, x, weight, bias)
        if dense.activation == "swish":
            x = graph.op("Mul", x, graph.op("Sigmoid", x))
        elif dense.activation == "gelu":
            cubic = graph.op("Mul", graph.op("Mul", x, x), graph.constant([GELU_TERMS[1]]))
            gate = graph.op("Tanh", graph.op("Mul", x, graph.op("Add", cubic, graph.constant([GELU_TERMS[0]]))))
            x = graph.op("Mul", graph.op("Mul", x, graph.constant([0.5])), graph.op("Add", gate, graph.constant([1])))
        else:
            x = graph.op(dense.activation.capitalize(), x)
    return x


def _spread(graph: GraphBuilder, actor: Actor, features: str, layer: tuple[Tensor, Tensor]) -> str:
    if actor.sigma == "state":
        low, high = actor.config.log_std_bounds
        return graph.op("Exp", graph.op("Clip", _linear(graph, features, *layer), min=low, max=high))
    if actor.sigma == "gsde":  # One step's noise. Unity has nowhere to keep a draw.
        weight = actor.noise_spreads().square().t().expand(actor.actions.continuous, -1)
        variance = _linear(graph, graph.op("Mul", features, features), weight, torch.full((len(weight),), GSDE_FLOOR))
        return graph.op("Sqrt", variance)
    return graph.constant(actor.log_std[0].exp().numpy(force=True))


def _scaled(graph: GraphBuilder, policy: Policy, samples: str) -> str:
    scale = policy.scale
    values = graph.op(
        "Mul", graph.op("Tanh", samples) if policy.config.squash else samples, graph.constant(scale.scale)
    )
    if scale.offset.any():
        values = graph.op("Add", values, graph.constant(scale.offset))
    if len(set(scale.low)) == len(set(scale.high)) == 1:
        return graph.op("Clip", values, min=float(scale.low[0]), max=float(scale.high[0]))
    return graph.op("Min", graph.op("Max", values, graph.constant(scale.low)), graph.constant(scale.high))


def _continuous(
    graph: GraphBuilder,
    policy: Policy,
    features: str,
    mean_layer: tuple[Tensor, Tensor],
    std_layer: tuple[Tensor, Tensor],
) -> None:
    actor, size = policy.actor, policy.spec.actions.continuous
    sample = mean = _linear(graph, features, *mean_layer)
    if limit := policy.config.mean_limit:
        sample = mean = graph.op("Clip", mean, min=-limit, max=limit)
    if actor.sigma != "none":
        noise = graph.op("Mul", graph.op("RandomNormalLike", mean), _spread(graph, actor, features, std_layer))
        sample = graph.op("Add", mean, noise)
    graph.output("continuous_actions", _scaled(graph, policy, sample), [BATCH, size])
    graph.constant_output("continuous_action_output_shape", [size])
    graph.output("deterministic_continuous_actions", _scaled(graph, policy, mean), [BATCH, size])


def _discrete(graph: GraphBuilder, policy: Policy, features: str, weight: Tensor, bias: Tensor) -> None:
    actions = policy.spec.actions
    if (fold := policy.actor.fold) is not None:
        weight, bias = fold.t() @ weight, bias @ fold
    masks = graph.input("action_masks", [actions.choices])
    sampled, likeliest = [], []
    for choices in actions.branch_slices:
        mask = graph.op("Slice", masks, axes=[1], starts=[choices.start], ends=[choices.stop])
        kept = graph.op("Mul", _linear(graph, features, weight[choices], bias[choices]), mask)
        penalty = graph.op("Mul", graph.op("Sub", mask, graph.constant([1])), graph.constant([-FORBIDDEN]))
        logits = graph.op("Add", kept, penalty)
        likeliest.append(graph.op("ArgMax", logits, axis=1, keepdims=1))
        if policy.config.sigma != "none":
            log_probs = graph.op("Log", graph.op("Softmax", logits, axis=1))
            sampled.append(graph.op("Multinomial", log_probs, dtype=TensorProto.INT64, sample_size=1))

    def emit(name: str, branches: list[str]) -> None:
        chosen = graph.concat(branches)
        if policy.codec.starts.any():
            chosen = graph.op("Add", chosen, graph.constant(policy.codec.starts, np.int64))
        graph.output(name, chosen, [BATCH, len(actions.branches)], TensorProto.INT64)

    emit("discrete_actions", sampled or likeliest)
    graph.constant_output("discrete_action_output_shape", [list(actions.branches)])
    emit("deterministic_discrete_actions", likeliest)
