"""Exporting a policy, and checking under onnxruntime that the file acts as the policy does."""

import math
from typing import cast

import numpy as np
import onnx

from gambol.core.errors import GambolError
from gambol.core.steps import Actions
from gambol.core.types import Array
from gambol.exporters.onnx_graph import build_model
from gambol.exporters.unity_rules import unity_problems
from gambol.policy.agent_memory import AgentMemory
from gambol.policy.onnx_model import open_session
from gambol.policy.onnx_policy import OnnxPolicy
from gambol.policy.policy import Decision, Policy

_PROBES = 32
_TOLERANCE = 1e-3


class ExportError(GambolError):
    """The ONNX model could not be made, or does not match the policy."""


def export_policy(policy: Policy) -> bytes:
    """The checked contents of an ONNX file."""
    if isinstance(policy, OnnxPolicy):
        return policy.data
    policy = policy.without_critic_only()
    try:
        model = build_model(policy)
        onnx.checker.check_model(model)
        data: bytes = model.SerializeToString()
        problems = [] if policy.config.encoder else unity_problems(model, policy.spec)
        mismatch = find_mismatch(policy, data) or "; ".join(problems)
    except Exception as error:
        if policy.config.encoder:
            cure = "Check that torch can export your encoder: write x.shape[0], for example, and not len(x)"
        else:
            cure = "`gambol doctor` checks the install. If it finds nothing, please report this"
        raise ExportError(f"Exporting {policy.name!r} to ONNX failed with {error!r}. {cure}.") from error
    if mismatch:
        raise ExportError(f"The ONNX model of {policy.name!r} was not written, because {mismatch}. Please report this.")
    return data


def find_mismatch(policy: Policy, data: bytes) -> str | None:
    """How the model differs from the policy, over a few steps of observations like those that the policy has seen."""
    session = open_session(data)
    agent_memory = AgentMemory(policy.view)
    rng = np.random.default_rng(0)
    names = [output.name for output in session.get_outputs()]
    slots = np.arange(_PROBES)
    size = sum(each.size for each in policy.view.carried.values())
    carried = np.zeros((_PROBES, 1, size), np.float32)
    for age in range(3 if size else 1):
        observations, mask = _probes(policy, rng)
        feed = {f"obs_{index}": _as_floats(values) for index, values in enumerate(observations)}
        if mask.size:
            feed["action_masks"] = mask.astype(np.float32)
        if size:
            feed["recurrent_in"] = carried
        outputs = dict(zip(names, session.run(None, feed), strict=True))
        if policy.codec.mask_sensors:
            mask = cast(Array, policy.codec.observed_mask(observations, mask))
        seen = agent_memory.see(observations, slots, np.full(_PROBES, age))
        decision = policy.decide(seen, mask, None)
        if problem := _compare(policy, decision, mask, outputs):
            return problem
        # With the model's own choices, since rounding may have settled a near tie the other way.
        chosen = decision.actions.discrete
        if mask.size:
            chosen = outputs["deterministic_discrete_actions"] - policy.codec.starts
        agent_memory.remember(slots, seen, Actions(decision.actions.continuous, chosen), decision.memory)
        carried = outputs.get("recurrent_out", carried)
    return None


def _as_floats(values: Array) -> Array:
    return values / np.float32(255) if values.dtype == np.uint8 else values


def _compare(policy: Policy, decision: Decision, mask: Array, outputs: dict[str, Array]) -> str | None:
    actions = policy.spec.actions
    if actions.continuous:
        gap = np.abs(outputs["deterministic_continuous_actions"] - decision.actions.continuous)
        size = policy.scale.scale * (1 + np.abs(decision.record["mean"])) + np.abs(policy.scale.offset) * _TOLERANCE
        if not (gap <= _TOLERANCE * size + 0.5 * policy.codec.whole).all():
            return f"its continuous actions differ from the policy's by up to {gap.max():.3g}"
    for branch, choices in enumerate(actions.branch_slices):
        logits = np.where(mask, decision.record["logits"], -np.inf)[:, choices]
        rows = np.arange(_PROBES)
        start = policy.codec.starts[branch]
        likeliest = logits[rows, outputs["deterministic_discrete_actions"][:, branch] - start]
        sampled = logits[rows, outputs["discrete_actions"][:, branch] - start]
        best = logits.max(axis=1)
        # Rounding may settle a near tie either way.
        if not (best - likeliest <= _TOLERANCE * (1 + np.abs(best))).all() or np.isinf(sampled).any():
            return f"its choices in branch {branch} differ from the policy's"
    return None


def _probes(policy: Policy, rng: np.random.Generator) -> tuple[list[Array], Array]:
    observations = []
    for index, sensor in enumerate(policy.spec.sensors):
        shape = (_PROBES, *sensor.shape)
        values: Array = rng.integers(256, size=shape) if sensor.kind == "image" else rng.standard_normal(shape)
        if moments := policy.normalizers.get(index):
            values[-1] *= 2 * policy.config.normalize_limit  # So that the clip is tried too.
            values = moments.shift[-sensor.size :] + moments.spread[-sensor.size :] * values
        seen = policy.view.sensors[index]
        if seen.kind == "entities":
            absent = rng.random((_PROBES, seen.shape[0], 1)) >= 0.7
            values = np.where(absent, 0, values.reshape(_PROBES, *seen.shape)).reshape(shape)
        observations.append(values.astype(sensor.dtype))
    mask = rng.random((_PROBES, policy.spec.actions.choices)) < 0.7
    for choices in policy.spec.actions.branch_slices:
        mask[np.arange(_PROBES), rng.integers(choices.start, choices.stop, _PROBES)] = True
    # A mask among the observations is made the stricter of the two, so that the model must obey it.
    start = 0
    for index in policy.codec.mask_sensors:
        holder = policy.codec.sensors[index]
        width = math.prod(holder.shape)
        observations[index] = holder.encode(mask[:, start : start + width].astype(np.int64))
        start += width
    if policy.codec.mask_sensors:
        mask |= rng.random(mask.shape) < 0.5
    return observations, mask
