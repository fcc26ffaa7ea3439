"""Checks on a world's output, made before anything learns from it."""

import numpy as np

from gambol.core.errors import WorldError
from gambol.core.specs import ActionSpec, BehaviorSpec
from gambol.core.steps import Rows, Steps
from gambol.core.types import Array


def check_steps(behavior: str, spec: BehaviorSpec, steps: Steps) -> None:
    """Reject wrong shapes, NaN, infinity, and masks that leave an agent no choice."""
    for rows in (steps.ended, steps.deciding):
        if len(rows):
            _check_rows(behavior, spec, rows)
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
        if values.shape != (len(rows), *sensor.shape):
            raise WorldError(
                f"Behavior {behavior!r}: observation {sensor.name!r} has shape {values.shape} for "
                f"{len(rows)} agents, but each was declared as {sensor.shape}. Make the two agree."
            )
        if sensor.kind != "image" and not _is_finite(values):
            raise _not_finite(behavior, f"observation {sensor.name!r}", rows.ids, values)
    for name, rewards in (("the reward", rows.reward), ("the group reward", rows.group_reward)):
        if rewards is not None and not _is_finite(rewards):
            raise _not_finite(behavior, name, rows.ids, rewards)


def _is_finite(values: Array) -> bool:
    return b"\0" not in np.isfinite(values).tobytes()  # On every tick, and quicker than `all`.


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
