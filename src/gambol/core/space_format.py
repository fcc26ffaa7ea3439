"""Gymnasium spaces as JSON, so that a saved policy knows them without a pickle."""

from typing import Any

import numpy as np
from gymnasium import spaces

from gambol.core.errors import InputError
from gambol.core.types import Array, State


def is_plain_key(key: Any) -> bool:
    """Whether a Dict's key comes back from JSON as an equal one."""
    if isinstance(key, tuple):
        return all(map(is_plain_key, key))
    return isinstance(key, str | int | float | np.integer | np.floating | np.bool_ | None)


def describe_key(key: Any) -> Any:
    """A tuple becomes a list, which no key can be. What JSON cannot hold becomes text."""
    if not is_plain_key(key):
        return str(key)
    if isinstance(key, tuple):
        return [describe_key(part) for part in key]
    return key.item() if isinstance(key, np.generic) else key


def _build_key(description: Any) -> Any:
    return tuple(map(_build_key, description)) if isinstance(description, list) else description


def describe_space(space: spaces.Space[Any]) -> State:
    if isinstance(space, spaces.Dict):
        # A list of pairs, because the order of the keys is the order of the sensors.
        return {"type": "Dict", "items": [[describe_key(key), describe_space(part)] for key, part in space.items()]}
    if isinstance(space, spaces.Tuple):
        return {"type": "Tuple", "items": [describe_space(part) for part in space.spaces]}
    common = {"shape": [int(size) for size in space.shape or ()], "dtype": str(space.dtype)}
    if isinstance(space, spaces.Box):
        return {"type": "Box", **common, "low": _bound(space.low), "high": _bound(space.high)}
    if isinstance(space, spaces.Discrete):
        dtype = {} if space.dtype == np.int64 else {"dtype": str(space.dtype)}  # Gymnasium 1.1 has no such argument.
        return {"type": "Discrete", "n": int(space.n), "start": int(space.start), **dtype}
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
            return spaces.Dict([(_build_key(key), build_space(part)) for key, part in description["items"]])
        case "Tuple":
            return spaces.Tuple([build_space(part) for part in description["items"]])
        case "Box":
            shape, dtype = tuple(description["shape"]), np.dtype(description["dtype"])
            low, high = (np.full(shape, np.array(description[end], dtype), dtype) for end in ("low", "high"))
            return spaces.Box(low, high, shape, dtype.type)
        case "Discrete":
            return spaces.Discrete(**{key: description[key] for key in ("n", "start", "dtype") if key in description})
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
