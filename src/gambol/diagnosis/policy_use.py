"""What a policy attends to, and how it uses its actions, over the recent steps that a run keeps as examples."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gambol.core.ranges import name_indices
from gambol.core.specs import ActionSpec
from gambol.core.types import Array
from gambol.networks.distributions import log_softmax
from gambol.policy.policy import Policy

_MOST_GROUPS = 64  # Of a vector's slots. A longer one is tried in blocks.
_BINS, _MOST_BARS = 9, 40


class Attention(NamedTuple):
    """How far the actions move when one input is swapped for another step's, from 0 to about 1.

    Attributes:
        slots: the same for each slot, or block of slots, of a vector.
    """

    sensor: str
    whole: float
    slots: dict[str, float]


class Usage(NamedTuple):
    """The share of steps for each choice of a branch, or for each part of a continuous action's range."""

    action: str
    shares: dict[str, float]


def _behaviour(policy: Policy, observations: Sequence[Array]) -> list[Array]:
    """[B, k] for each action. The distance between two rows, summed and halved, lies between 0 and 1."""
    decision = policy.decide(observations, None, None)
    unit = (decision.actions.continuous - policy.view.unit_scale.offset) / policy.view.unit_scale.divisor
    parts = list(unit.T[:, :, None])
    for choices, chosen in zip(policy.spec.actions.branch_slices, decision.actions.discrete.T, strict=True):
        logits = decision.record["logits"][:, choices]
        is_greedy = policy.config.sigma == "none"
        parts.append(
            1.0 * (chosen[:, None] == np.arange(logits.shape[1])) if is_greedy else np.exp(log_softmax(logits))
        )
    return parts


def attention(policy: Policy, observations: Sequence[Array]) -> list[Attention]:
    """Permutation importance (Breiman 2001), on the actions. `observations` are the view's."""
    usual = _behaviour(policy, observations)
    order = np.random.default_rng(0).permutation(len(observations[0]))

    def change(index: int, columns: Array | slice) -> float:
        swapped = observations[index].copy()
        swapped[:, columns] = observations[index][order][:, columns]
        changed = _behaviour(policy, [*observations[:index], swapped, *observations[index + 1 :]])
        return float(
            np.mean([np.abs(one - other).sum(1).mean() / 2 for one, other in zip(usual, changed, strict=True)])
        )

    results = []
    for index, sensor in enumerate(policy.view.spec.sensors):
        if index in policy.view.critic_only:
            continue
        slots = {}
        if sensor.kind == "vector" and index < len(policy.spec.sensors) and sensor.size:
            frames = np.arange(sensor.size).reshape(policy.view.frames[index], -1)
            for block in np.array_split(frames, min(frames.shape[1], _MOST_GROUPS), axis=1):
                slots[name_indices("slot", block[0].tolist())] = change(index, block.ravel())
        results.append(Attention(sensor.name or f"obs_{index}", change(index, slice(None)), slots))
    return results


def usage(spec: ActionSpec, continuous: Array, discrete: Array) -> list[Usage]:
    """Of [B, n] and [B, branches] actions."""
    results = []
    for index, values in enumerate(continuous.T):
        low, high = (spec.low[index], spec.high[index]) if spec.is_bounded else (values.min(), values.max())
        counts, edges = np.histogram(values.astype(np.float64).clip(low, high), _BINS, (low, high))
        middles = np.round((edges[:-1] + edges[1:]) / 2, 9) + 0.0
        shares = {f"{middle:.2g}": count / len(values) for middle, count in zip(middles, counts, strict=True)}
        results.append(Usage(f"Continuous action {index}", shares))
    for index, (chosen, size) in enumerate(zip(discrete.T, spec.branches, strict=True)):
        counts = np.bincount(chosen, minlength=size)
        commonest = sorted(np.argsort(-counts, kind="stable")[:_MOST_BARS].tolist())
        results.append(Usage(f"Branch {index}", {str(choice): counts[choice] / len(chosen) for choice in commonest}))
    return results
