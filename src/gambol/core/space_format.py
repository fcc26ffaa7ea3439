"""Gymnasium spaces as JSON, so that a saved policy knows them without a pickle."""

from typing import Any

import numpy as np
from gymnasium import spaces

from gambol.core.errors import InputError
from gambol.core.types import Array, State


def describe_space(space: spaces.Space[Any]) -> State:
    if isinstance(space, spaces.Dict):
        # A list of pairs, because the order of the keys is the order of the sensors.
        return {"type": "Dict", "items": [[key, describe_space(part)] for key, part in space.spaces.items()]}
    if isinstance(space, spaces.Tuple):
        return {"type": "Tuple", "items": [describe_space(part) for part in space.spaces]}
    common = {"shape": [int(size) for size in space.shape or ()], "dtype": str(space.dtype)}
    if isinstance(space, spaces.Box):
        return {"type": "Box", **common, "low": _bound(space.low), "high": _bound(space.high)}
    if isinstance(space, spaces.Discrete):
        return {"type": "Discrete", "n": int(space.n), "start": int(space.start)}
    if isinstance(space, spaces.MultiDiscrete):
        return {"type": "MultiDiscrete", **common, "n": space.nvec.tolist(), "start": space.start.tolist()}
    if isinstance(space, spaces.MultiBinary):
        return {"type": "MultiBinary", "n": np.asarray(space.n).tolist()}
    raise InputError(
        f"The space {space} is not supported. Wrap the environment so that it uses only Box, Discrete, "
        "MultiDiscrete, MultiBinary, Dict and Tuple spaces."
    )


def build_space(description: State) -> spaces.Space[Any]:
    match description["type"]:
        case "Dict":
            return spaces.Dict([(key, build_space(part)) for key, part in description["items"]])
        case "Tuple":
            return spaces.Tuple([build_space(part) for part in description["items"]])
        case "Box":
            shape, dtype = tuple(description["shape"]), np.dtype(description["dtype"])
            low, high = (np.full(shape, np.array(description[end], dtype), dtype) for end in ("low", "high"))
            return spaces.Box(low, high, shape, dtype.type)
        case "Discrete":
            return spaces.Discrete(description["n"], start=description["start"])
        case "MultiDiscrete":
            return spaces.MultiDiscrete(description["n"], description["dtype"], start=description["start"])
        case _:
            return spaces.MultiBinary(description["n"])


def _bound(values: Array) -> Any:
    """One value where all agree, as for an image. JSON has no infinity, so that is written as text."""
    if values.size and (values == values.flat[0]).all():
        values = np.asarray(values.flat[0])
    boxed = values.astype(object)
    boxed[values == np.inf] = "inf"
    boxed[values == -np.inf] = "-inf"
    return boxed.tolist()
