"""Actions in the forms that learners keep them in, with continuous values between -1 and 1."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from gambol.core.specs import ActionSpec
from gambol.core.steps import Actions
from gambol.core.types import Array
from gambol.networks.distributions import choose

if TYPE_CHECKING:
    from gambol.policy.policy import Policy


def best_allowed(spec: ActionSpec, scores: Array, mask: Array | None) -> Array:
    """[B, branches] choices, from [B, choices] scores that are at least 0 and below 1."""
    return choose(spec, scores if mask is None else scores + mask, None)


def random_actions(spec: ActionSpec, count: int, mask: Array | None, rng: np.random.Generator) -> Actions:
    """Uniform over the allowed choices, and between -1 and 1."""
    chosen = best_allowed(spec, rng.random((count, spec.choices)), mask)
    return Actions(rng.uniform(-1, 1, (count, spec.continuous)).astype(np.float32), chosen)


def unit_actions(decisions: Mapping[str, Array], policy: "Policy") -> Actions:
    """What the world received for these recorded decisions, with continuous values between -1 and 1."""
    received = Actions(policy.sampler.in_task_units(decisions["samples"]), decisions["chosen"])
    return policy.in_unit_range(received)


def flat_actions(actions: Actions, spec: ActionSpec) -> Array:
    """[B, n + choices], with each choice as a one-hot."""
    chosen = [each[:, None] == np.arange(size) for each, size in zip(actions.discrete.T, spec.branches, strict=True)]
    return np.concatenate([actions.continuous, *chosen], axis=1, dtype=np.float32)
