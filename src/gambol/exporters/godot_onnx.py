"""A policy as the ONNX file that the .NET runner of Godot RL Agents takes.

It feeds each key of `get_obs` as [1, n] and a constant `state_ins`, and reads every action from one `output`.
"""

import json

import numpy as np
import onnx
from gymnasium import spaces

from gambol.core.sensors import name_of
from gambol.core.spaces import leaves
from gambol.exporters.gdscript.ops import Inexpressible
from gambol.exporters.heads import heads_of
from gambol.exporters.onnx_builder import BATCH, GraphBuilder
from gambol.exporters.onnx_graph import body, deterministic_mean, masked_logits, observed_mask, scaled, seen
from gambol.policy.policy import Policy

_STATE_IN, _STATE_OUT, _OUTPUT = "state_ins", "state_outs", "output"


def _require_expressible(policy: Policy) -> None:
    config, actions = policy.config, policy.spec.actions
    for key in ("memory", "previous_action"):
        if getattr(config, key):
            raise Inexpressible(f"network.{key}, since its runner carries nothing between steps")
    if policy.view.carried:
        raise Inexpressible("network.stack, since its runner carries nothing between steps")
    for sensor in policy.codec.sensors:
        if sensor.one_hot or len(sensor.spec.shape) == 3:
            raise Inexpressible(f"the observation {sensor.spec.name!r}, since its runner passes only lists of numbers")
        if sensor.spec.name in (_STATE_IN, _STATE_OUT, _OUTPUT):
            raise Inexpressible(f"an observation with the name {sensor.spec.name!r}")
    if max(map(abs, (*actions.low, *actions.high)), default=0) > 1 or policy.codec.starts.any():
        raise Inexpressible("actions outside -1 to 1, or choices that do not count from 0")


def export_for_plug_in(policy: Policy) -> bytes:
    _require_expressible(policy)
    graph, actions, weights = GraphBuilder(), policy.spec.actions, policy.weights()
    inputs = [
        graph.input(name_of(each.path) if each.path else "obs", [each.spec.size]) for each in policy.codec.sensors
    ]
    state = graph.input(_STATE_IN, [])
    features = body(graph, policy, weights, seen(graph, policy, inputs, {}), None)[0]
    heads = heads_of(policy, weights)
    continuous, branches = "", []
    if actions.continuous:
        continuous = scaled(graph, policy, deterministic_mean(graph, policy, features, heads.mean))
    if actions.branches:
        mask = observed_mask(graph, policy, inputs) if policy.codec.mask_sensors else None
        branches = masked_logits(graph, policy, features, mask, heads.logits)
    parts, start = [], 0
    for _, space in leaves(policy.codec.action_space):
        if not isinstance(space, spaces.Box):
            parts += [branches.pop(0) for _ in range(int(np.prod(space.shape or ())))]
            continue
        # Beside any discrete action, the runner skips a spread after each mean.
        parts += [graph.columns(continuous, start, start + space.low.size)] * (2 if actions.branches else 1)
        start += space.low.size
    width = actions.choices + actions.continuous * (2 if actions.branches else 1)
    graph.output(_OUTPUT, graph.concat(parts), [BATCH, width])
    graph.output(_STATE_OUT, state, [BATCH])
    model = graph.model({"gambol": json.dumps({"behavior": policy.name, **policy.origin})})
    onnx.checker.check_model(model)
    data: bytes = model.SerializeToString()
    return data
