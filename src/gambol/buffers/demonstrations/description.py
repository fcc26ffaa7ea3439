"""The JSON in which Gambol's `.npz` says whose steps it holds, and what their sensors and actions are."""

import json
from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from gambol.core.spaces import Codec
from gambol.core.specs import BehaviorSpec
from gambol.core.steps import Actions
from gambol.core.types import Array, State

MAX_CHOICES = 1 << 24  # Over all branches.


class Description(BaseModel):
    """The fields of `Demonstrations` that are not arrays."""

    name: str
    spec: BehaviorSpec
    declared: bool


def write_description(name: str, spec: BehaviorSpec, *, declared: bool) -> Array:
    return np.array(json.dumps({"name": name, "spec": spec.to_state(), "declared": declared}))


def read_description(text: Array, observations: Sequence[Array], actions: Actions) -> Description:
    """Raises ValueError unless it describes these [T, ...] arrays."""
    try:
        description = Description.model_validate(json.loads(str(text)))
    except (ValueError, RecursionError):
        raise ValueError("`gambol`, which describes them, is damaged") from None
    spec = description.spec
    if [(each.shape, each.dtype) for each in spec.sensors] != [(each.shape[1:], each.dtype) for each in observations]:
        raise ValueError("they differ from the sensors that it declares")
    widths = (actions.continuous.shape[1], actions.continuous.shape[1], actions.discrete.shape[1])
    if (len(spec.actions.low), len(spec.actions.high), len(spec.actions.branches)) != widths:
        raise ValueError("they differ from the actions that it declares")
    if min(spec.actions.branches, default=1) < 1 or spec.actions.choices > MAX_CHOICES:
        raise ValueError(f"each branch needs a choice, and the limit is {MAX_CHOICES:,} in all")
    if spec.spaces is not None and not _fits_spaces(spec, spec.spaces):
        raise ValueError("they differ from the spaces that it declares")
    return description


def _fits_spaces(spec: BehaviorSpec, spaces: State) -> bool:
    sizes = [sensor.size for sensor in spec.sensors]
    try:
        # Building a space allocates what it declares, so its size is checked first.
        if _size(spaces["observation"]) > sum(sizes):
            return False
        if _size(spaces["action"]) > spec.actions.continuous + spec.actions.choices:
            return False
        built = Codec.of(spec).spec
    except Exception:  # Gymnasium and NumPy raise many kinds for arguments that make no sense.
        return False
    return [sensor.size for sensor in built.sensors] == sizes and built.actions.branches == spec.actions.branches


def _size(space: State) -> float:
    """The values in a described space, with choices as one-hot."""
    match space["type"]:
        case "Dict":
            return sum(_size(part) for _, part in space["items"])
        case "Tuple":
            return sum(map(_size, space["items"]))
        case "Discrete" | "MultiDiscrete":
            return float(np.abs(space["n"], dtype=float).sum())
        case "Box":
            return float(np.abs(space["shape"], dtype=float).prod())
        case _:
            return float(np.abs(space["n"], dtype=float).prod())
