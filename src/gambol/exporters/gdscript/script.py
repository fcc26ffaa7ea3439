"""The script: constants that describe the policy, its network in the layers' operations, and `runtime.gd`."""

from collections.abc import Iterator
from importlib.resources import files

import numpy as np
from gymnasium import spaces

from gambol.core.sensors import MASK_KEY, KeyPath, categories, name_of
from gambol.core.spaces import leaves
from gambol.core.types import State
from gambol.exporters.gdscript.ops import ACTIVATIONS, GdScriptOps, Inexpressible, literal
from gambol.exporters.heads import Heads, heads_of
from gambol.policy.policy import Policy

ORIGIN_LINE = "const ORIGIN := "
_HEADING = """\
extends RefCounted
## A policy that Gambol trained. Make one for each agent, call act() for each decision, and reset() for each episode.
## `gambol export --format gdscript` wrote this file, and will write over any change to it.
"""
_ACTIVATION = """
func _{name}(x: PackedFloat32Array) -> PackedFloat32Array:
\tvar y := x.duplicate()
\tfor i in y.size():
\t\tvar v: float = y[i]
\t\ty[i] = {expression}
\treturn y
"""


def export_script(policy: Policy) -> bytes:
    for sensor in policy.view.sensors:
        if len(sensor.shape) == 3:
            raise Inexpressible(f"the picture {sensor.name!r}")
    weights = policy.weights()
    ops = GdScriptOps(weights)
    _forward(ops, policy, weights)
    constants = [f"const {name} := {literal(value)}" for name, value in _description(policy).items()]
    arrays = [
        f"const {name} := [\n" + "".join(f'\t"{each}",\n' for each in values) + "]"
        for name, values in (("_VECTORS", ops.vectors), ("_MATRICES", ops.matrices))
    ]
    forward = "\nfunc _forward(seen: Array) -> Array:\n" + "".join(f"\t{line}\n" for line in ops.lines)
    activations = [_ACTIVATION.format(name=name, expression=ACTIVATIONS[name]) for name in sorted(ops.activations)]
    runtime = files(__package__).joinpath("runtime.gd").read_text("utf-8")
    return "\n".join([_HEADING, *constants, "", runtime, forward, *activations, "", *arrays, ""]).encode()


def _key(path: KeyPath, alone: str) -> str:
    return name_of(path) if path else alone


def _description(policy: Policy) -> State:
    codec = policy.codec
    sensors = []
    for sensor in codec.sensors:
        described: State = {"key": _key(sensor.path, "obs"), "size": sensor.spec.size}
        if sensor.one_hot:
            described["choices"], described["starts"] = (each.tolist() for each in categories(sensor.space))
        sensors.append(described)
    return {
        "ORIGIN": {"behavior": policy.name, **policy.origin},
        "DECISION_PERIOD": policy.origin.get("decision_period", 0),
        "ACTION_REPEAT": policy.trained_in.get("action_repeat") or 1,
        "SENSORS": sensors,
        "ACTIONS": list(_actions(policy)),
        "_MASKS": [sensors[index]["key"] for index in codec.mask_sensors] or [MASK_KEY],
        "_BRANCHES": policy.spec.actions.branches,
        "_CARRIED": [each.size for each in policy.view.carried.values()],
        "_SAMPLES": policy.config.sigma != "none",
    }


def _actions(policy: Policy) -> Iterator[State]:
    for path, space in leaves(policy.codec.action_space):
        described: State = {"key": _key(path, "action")}
        if isinstance(space, spaces.Box):
            yield described | {"size": space.low.size, "is_whole": space.low.dtype.kind != "f"}
        else:
            choices, starts = (each.tolist() for each in categories(space))
            yield described | {"choices": choices, "starts": starts, "is_single": isinstance(space, spaces.Discrete)}


def _forward(ops: GdScriptOps, policy: Policy, weights: State) -> None:
    """The body of a function that returns the continuous actions and the choices."""
    view, actions = policy.view, policy.spec.actions
    carried = {name: f"_carried[{index}]" for index, name in enumerate(view.carried)}
    memory = ops.let(carried["memory"]) if "memory" in carried else None
    features, memory = policy.body.apply(ops, _seen(ops, policy, carried), memory)
    if memory:
        ops.lines.append(f"{carried['memory']} = {memory}")
    heads = heads_of(policy, weights)
    nothing = "PackedFloat32Array()"
    continuous = _continuous(ops, policy, features, heads, weights) if actions.continuous else nothing
    logits = ops.affine(features, *heads.logits) if actions.choices else nothing
    ops.lines.append(f"var chosen := _choose({logits})")
    if "previous action" in carried:
        scale = view.unit_scale
        unit = ops.call("standardized", continuous, ops.vector(scale.offset), ops.vector(scale.divisor), np.inf)
        ops.lines.append(f"{carried['previous action']} = {unit} + _one_hot(chosen, _BRANCHES)")
    ops.lines.append(f"return [{continuous}, chosen]")


def _seen(ops: GdScriptOps, policy: Policy, carried: dict[str, str]) -> list[str]:
    """The view's sensors, normalised. It advances each stack by one frame."""
    parts = []
    for index, sensor in enumerate(policy.spec.sensors):
        values = ops.let(f"seen[{index}]")
        if earlier := carried.get(str(index)):
            values = ops.concat([earlier, values])
            ops.lines.append(f"{earlier} = {values}.slice({sensor.size})")
        if moments := policy.normalizers.get(index):
            shift, spread = ops.vector(moments.shift), ops.vector(moments.spread)
            values = ops.call("standardized", values, shift, spread, policy.config.normalize_limit)
        parts.append(values)
    if "previous action" in carried:
        parts.append(ops.let(carried["previous action"]))
    return parts


def _continuous(ops: GdScriptOps, policy: Policy, features: str, heads: Heads, weights: State) -> str:
    config, scale = policy.config, policy.scale

    def within(x: str, low: object, high: object) -> str:
        bounds = (np.broadcast_to(np.asarray(each, np.float32), scale.low.shape) for each in (low, high))
        return ops.call("clamped", x, *map(ops.vector, bounds))

    sample = ops.affine(features, *heads.mean)
    if config.mean_limit:
        sample = within(sample, -config.mean_limit, config.mean_limit)
    if policy.head.sigma != "none":
        if policy.head.sigma == "state":
            spread = ops.activation(within(ops.affine(features, *heads.spread), *config.log_std_bounds), "exp")
        elif policy.head.sigma == "gsde":
            spread = ops.activation(ops.affine(ops.activation(features, "square"), *heads.spread), "root")
        else:
            spread = ops.vector(np.exp(weights["log_std"][0]))
        sample = ops.call("with_noise", sample, spread)
    if config.squash:
        sample = ops.activation(sample, "tanh")
    return within(
        ops.call("rescaled", sample, ops.vector(scale.scale), ops.vector(scale.offset)), scale.low, scale.high
    )
