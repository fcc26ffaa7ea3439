"""Checks on a world's output, made before anything learns from it."""

import math

import numpy as np

from gambol.core.errors import WorldError
from gambol.core.specs import ActionSpec, BehaviorSpec
from gambol.core.steps import Rows, Steps
from gambol.core.types import Array

_FEW = 32  # Python adds up this many numbers sooner than NumPy checks them.


def all_true(flags: Array) -> bool:
    """For the small bool arrays of one tick, this is many times quicker than `all`."""
    return 0 not in flags.tobytes()


def all_finite(values: Array) -> bool:
    if values.size <= _FEW and math.isfinite(sum(values.ravel().tolist())):
        return True
    return 0 not in np.isfinite(values).tobytes()


def check_steps(behavior: str, spec: BehaviorSpec, steps: Steps) -> None:
    """Reject wrong shapes, NaN, infinity, and masks that leave an agent no choice."""
    if len(steps.ended.ids):
        _check_rows(behavior, spec, steps.ended)
    if len(steps.deciding.ids):
        _check_rows(behavior, spec, steps.deciding)
    if steps.deciding.mask is not None and (stuck := find_stuck(spec.actions, steps.deciding.mask)):
        row, branch = stuck
        raise WorldError(
            f"Behavior {behavior!r}: agent {steps.deciding.ids[row]} has all {spec.actions.branches[branch]} "
            f"actions of branch {branch} masked. Check that the mask is not inverted, or add a do-nothing "
            "action that is always allowed."
        )


def find_stuck(actions: ActionSpec, mask: Array) -> tuple[int, int] | None:
    """A (row, branch) of a [B, choices] mask in which nothing is allowed."""
    for branch, choices in enumerate(actions.branch_slices):
        free = mask[:, choices].any(axis=1)
        if not free.all():
            return int(free.argmin()), branch
    return None


def _check_rows(behavior: str, spec: BehaviorSpec, rows: Rows) -> None:
    for sensor, values in zip(spec.sensors, rows.observations, strict=True):
        if values.shape != (len(rows.ids), *sensor.shape):
            raise WorldError(
                f"Behavior {behavior!r}: observation {sensor.name!r} has shape {values.shape} for "
                f"{len(rows)} agents, but each was declared as {sensor.shape}. Make the two agree."
            )
        # A world that hands over tensors has checked them.
        if sensor.kind != "image" and isinstance(values, np.ndarray) and not all_finite(values):
            raise _not_finite(behavior, f"observation {sensor.name!r}", rows.ids, values)
    if not all_finite(rows.reward):
        raise _not_finite(behavior, "the reward", rows.ids, rows.reward)
    if rows.group_reward is not None and not all_finite(rows.group_reward):
        raise _not_finite(behavior, "the group reward", rows.ids, rows.group_reward)


def _not_finite(behavior: str, what: str, ids: Array, values: Array) -> WorldError:
    row, *index = np.argwhere(~np.isfinite(values))[0].tolist()
    value = values[(row, *index)]
    return WorldError(
        f"Behavior {behavior!r}: {what} of agent {ids[row]} is {'NaN' if np.isnan(value) else 'infinite'}"
        f"{f' at index {index}' if index else ''}. Nothing was learned from it. Look in the environment for "
        "a division by zero or unstable physics, or clamp the value."
    )


def find_forbidden(actions: ActionSpec, chosen: Array, mask: Array) -> bool:
    """Whether any of the [B, branches] choices does not exist, or is not allowed by the [B, choices] mask."""
    if ((chosen < 0) | (chosen >= actions.branches)).any():
        return True
    starts = np.array([choices.start for choices in actions.branch_slices], np.int64)
    return not np.take_along_axis(mask, chosen.astype(np.int64) + starts, axis=1).all()
