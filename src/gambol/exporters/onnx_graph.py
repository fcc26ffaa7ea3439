"""A policy as an ONNX graph, with its normaliser, masks and action scaling inside."""

import json
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import onnx
from onnx import TensorProto

from gambol.core.types import Array, State
from gambol.exporters.heads import Heads, Layer, heads_of
from gambol.exporters.onnx_builder import BATCH, GraphBuilder
from gambol.exporters.onnx_module import embed_module
from gambol.exporters.onnx_ops import Node, OnnxOps, gemm
from gambol.layers.operations import FORBIDDEN
from gambol.policy.agent_memory import View
from gambol.policy.policy import Policy

MODEL_VERSION = 3  # What Unity's packages from 2.0 on expect.
_OF_THE_ENV = ("id", "kwargs", "wrappers", "action_repeat", "pictures", "observations", "agents", "num_envs", "seeding")


def build_model(policy: Policy) -> onnx.ModelProto:
    graph = GraphBuilder()
    view = policy.view
    actions = policy.spec.actions
    observations = [graph.input(f"obs_{index}", sensor.shape) for index, sensor in enumerate(policy.spec.sensors)]
    masks = graph.input("action_masks", [actions.choices]) if actions.branches else ""
    if policy.codec.mask_sensors:
        masks = graph.op("Mul", masks, observed_mask(graph, policy, observations))
    size = sum(each.size for each in view.carried.values())
    carried = {}
    if size:
        packed = graph.reshape(graph.input("recurrent_in", [1, size]), size)
        carried = _unpack(graph, view, packed)
    parts = seen(graph, policy, observations, carried)
    weights = policy.weights()
    features, memory = body(graph, policy, weights, parts, carried.get("memory"))
    graph.constant_output("version_number", [MODEL_VERSION])
    graph.constant_output("memory_size", [size])
    # A layer for each head, since slicing is a risk in Barracuda's rearranged tensors.
    heads = heads_of(policy, weights)
    continuous = None
    if actions.continuous:
        continuous = _continuous(graph, policy, features, heads, weights["log_std"])
    chosen = []
    if actions.branches:
        chosen = _discrete(graph, policy, masked_logits(graph, policy, features, masks, heads.logits))
    if memory:
        carried["memory"] = memory
    if "previous action" in carried:
        carried["previous action"] = _as_input(graph, view, continuous, chosen)
    if size:
        graph.output("recurrent_out", graph.reshape(graph.concat([*carried.values()]), 1, size), [BATCH, 1, size])
    return graph.model({"gambol": json.dumps(_metadata(policy))})


def body(
    graph: GraphBuilder, policy: Policy, weights: State, parts: list[str], memory: str | None
) -> tuple[str, str | None]:
    """The features and the LSTM's next state, from one value for each of the view's sensors."""

    def embed(inputs: Sequence[Node], name: str) -> Node:
        return embed_module(graph, policy.actor.get_submodule(name), inputs, policy.config.encoder_kwargs)

    view = policy.view
    nodes = [Node(part, sensor.shape) for part, sensor in zip(parts, view.sensors, strict=True)]
    state = Node(memory, view.carried["memory"].shape) if memory else None
    features, state = policy.body.apply(OnnxOps(graph, weights, embed), nodes, state)
    return features.name, state.name if state else None


def _metadata(policy: Policy) -> dict[str, object]:
    inputs = {f"obs_{index}": sensor.describe() for index, sensor in enumerate(policy.codec.sensors)}
    for index in policy.codec.mask_sensors:
        inputs[f"obs_{index}"]["is_mask"] = True
    return {
        "behavior": policy.name,
        **policy.origin,
        "sensors": [asdict(sensor) for sensor in policy.spec.sensors],
        "inputs": inputs,
        "spaces": policy.spec.spaces,
        "env": {key: policy.trained_in.get(key) for key in _OF_THE_ENV},
        "parameters": policy.parameters,
    }


def observed_mask(graph: GraphBuilder, policy: Policy, observations: list[str]) -> str:
    parts = []
    for index in policy.codec.mask_sensors:
        values = observations[index]
        sensor = policy.codec.sensors[index]
        if sensor.one_hot:
            seconds = np.eye(sensor.spec.size)[1::2]
            values = gemm(graph, values, seconds, np.zeros(len(seconds)))
        parts.append(graph.op("Sub", graph.constant([1]), graph.below(graph.op("Abs", values), 1e-30)))
    return graph.concat(parts)


def _unpack(graph: GraphBuilder, view: View, packed: str) -> dict[str, str]:
    parts = {}
    start = 0
    for name, each in view.carried.items():
        if each.size:
            parts[name] = graph.columns(packed, start, start + each.size)
        start += each.size
    return parts


def seen(graph: GraphBuilder, policy: Policy, observations: list[str], carried: dict[str, str]) -> list[str]:
    """The view's sensors, normalised. Advances the frame stacks in `carried` by one frame."""
    parts = []
    sensors = zip(observations, policy.spec.sensors, policy.view.sensors, strict=False)
    for index, (values, sensor, stacked) in enumerate(sensors):
        if earlier := carried.get(str(index)):
            values = graph.concat([earlier, graph.reshape(values, sensor.size)])
            carried[str(index)] = graph.columns(values, sensor.size, stacked.size)
        if len(stacked.shape) > 1 and stacked.shape != sensor.shape:
            values = graph.reshape(values, *stacked.shape)
        moments = policy.normalizers.get(index)
        if moments and sensor.size:
            centred = graph.op("Sub", values, graph.constant(moments.shift))
            limit = policy.config.normalize_limit
            values = graph.op("Clip", graph.op("Div", centred, graph.constant(moments.spread)), min=-limit, max=limit)
        parts.append(values)
    if "previous action" in carried:
        parts.append(carried["previous action"])
    return parts


def _as_input(graph: GraphBuilder, view: View, continuous: str | None, chosen: list[str]) -> str:
    """The deterministic action, as `AgentMemory` keeps it."""
    scale = view.unit_scale
    parts = []
    if continuous:
        centred = graph.op("Sub", continuous, graph.constant(scale.offset))
        parts.append(graph.op("Div", centred, graph.constant(scale.divisor)))
    for choice, size in zip(chosen, view.spec.actions.branches, strict=True):
        gaps = graph.op("Sub", graph.op("Cast", choice, to=TensorProto.FLOAT), graph.constant([np.arange(size)]))
        parts.append(graph.below(graph.op("Mul", gaps, gaps), 0.5))
    return graph.concat(parts)


def _spread(graph: GraphBuilder, policy: Policy, features: str, layer: Layer, log_std: Array) -> str:
    if policy.head.sigma == "state":
        low, high = policy.config.log_std_bounds
        return graph.op("Exp", graph.op("Clip", gemm(graph, features, *layer), min=low, max=high))
    if policy.head.sigma == "gsde":  # One step's noise. Unity has nowhere to keep a draw.
        return graph.op("Sqrt", gemm(graph, graph.op("Mul", features, features), *layer))
    return graph.constant(np.exp(log_std[0]))


def scaled(graph: GraphBuilder, policy: Policy, samples: str) -> str:
    scale = policy.scale
    if policy.config.squash:
        samples = graph.op("Tanh", samples)
    values = graph.op("Mul", samples, graph.constant(scale.scale))
    if scale.offset.any():
        values = graph.op("Add", values, graph.constant(scale.offset))
    if len(set(scale.low)) == len(set(scale.high)) == 1:
        return graph.op("Clip", values, min=float(scale.low[0]), max=float(scale.high[0]))
    return graph.op("Min", graph.op("Max", values, graph.constant(scale.low)), graph.constant(scale.high))


def _rounded(graph: GraphBuilder, policy: Policy, actions: str) -> str:
    """Round the integer-valued actions. Opset 9 has no Round."""
    whole = policy.codec.whole
    if not whole.any():
        return actions
    nearest = graph.op("Floor", graph.scalar("Add", actions, 0.5))
    parts = (graph.op("Mul", nearest, graph.constant(whole)), graph.op("Mul", actions, graph.constant(~whole)))
    return graph.op("Add", *parts)


def deterministic_mean(graph: GraphBuilder, policy: Policy, features: str, layer: Layer) -> str:
    mean, limit = gemm(graph, features, *layer), policy.config.mean_limit
    return graph.op("Clip", mean, min=-limit, max=limit) if limit else mean


def _copy(graph: GraphBuilder, values: str) -> str:
    """The same values, for a second output. Sentis 2.1 merges equal outputs, and its import then fails."""
    return graph.op("Neg", graph.op("Neg", values))


def _continuous(graph: GraphBuilder, policy: Policy, features: str, heads: Heads, log_std: Array) -> str:
    """Returns the deterministic action."""
    size = policy.spec.actions.continuous
    mean = deterministic_mean(graph, policy, features, heads.mean)
    if policy.head.sigma == "none":
        sample = _copy(graph, mean)
    else:
        draws = graph.op("RandomNormalLike", mean)
        noise = graph.op("Mul", draws, _spread(graph, policy, features, heads.spread, log_std))
        sample = graph.op("Add", mean, noise)
    graph.output("continuous_actions", _rounded(graph, policy, scaled(graph, policy, sample)), [BATCH, size])
    graph.constant_output("continuous_action_output_shape", [size])
    deterministic = scaled(graph, policy, mean)
    graph.output("deterministic_continuous_actions", _rounded(graph, policy, deterministic), [BATCH, size])
    return deterministic


def masked_logits(graph: GraphBuilder, policy: Policy, features: str, masks: str | None, layer: Layer) -> list[str]:
    """One value for each branch."""
    (weight, bias), branches = layer, []
    for choices in policy.spec.actions.branch_slices:
        logits = gemm(graph, features, weight[choices], bias[choices])
        if masks:
            mask = graph.columns(masks, choices.start, choices.stop)
            penalty = graph.op("Mul", graph.op("Sub", mask, graph.constant([1])), graph.constant([-FORBIDDEN]))
            logits = graph.op("Add", graph.op("Mul", logits, mask), penalty)
        branches.append(logits)
    return branches


def _discrete(graph: GraphBuilder, policy: Policy, branches: list[str]) -> list[str]:
    """Returns each branch's likeliest choice."""
    actions = policy.spec.actions
    sampled, likeliest = [], []
    for logits in branches:
        likeliest.append(graph.op("ArgMax", logits, axis=1, keepdims=1))
        if policy.config.sigma == "none":
            sampled.append(graph.op("ArgMax", _copy(graph, logits), axis=1, keepdims=1))
        else:
            log_probs = graph.op("Log", graph.op("Softmax", logits, axis=1))
            sampled.append(graph.op("Multinomial", log_probs, dtype=TensorProto.INT64, sample_size=1))

    def emit(name: str, branches: list[str]) -> None:
        chosen = graph.concat(branches)
        if policy.codec.starts.any():
            chosen = graph.op("Add", chosen, graph.constant(policy.codec.starts, np.int64))
        graph.output(name, chosen, [BATCH, len(actions.branches)], TensorProto.INT64)

    emit("discrete_actions", sampled)
    graph.constant_output("discrete_action_output_shape", [list(actions.branches)])
    emit("deterministic_discrete_actions", likeliest)
    return likeliest
