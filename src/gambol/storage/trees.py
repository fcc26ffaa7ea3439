"""A state tree as one safetensors file: arrays as tensors, and the rest as JSON in its header."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
import safetensors.numpy

from gambol.core.types import Array, Chunk, State

_ARRAY, _CHUNK = "__array__", "__chunk__"


def pack(state: State, store: Callable[[Chunk], str] | None = None) -> bytes:
    """`store` keeps each chunk elsewhere, and returns its digest."""
    arrays: dict[str, Array] = {}

    def strip(value: Any, path: str) -> Any:
        if isinstance(value, np.ndarray):
            name = path if path not in arrays else f"{path}#{len(arrays)}"
            arrays[name] = np.require(value, requirements="C")
            return {_ARRAY: name}
        if isinstance(value, Chunk) and store:
            return {_CHUNK: store(value)}
        if isinstance(value, dict):
            return {key: strip(item, f"{path}/{key}".lstrip("/")) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [strip(item, f"{path}/{index}") for index, item in enumerate(value)]
        return value.item() if isinstance(value, np.generic) else value

    tree = json.dumps(strip(state, ""))
    return safetensors.numpy.save(arrays, metadata={"tree": tree})


def find_unstorable(value: Any) -> str | None:
    """The first thing in a tree that would not come back as it is."""
    if isinstance(value, dict):
        odd = [f"the key {key!r}, which is not text" for key in value if not isinstance(key, str)]
        return odd[0] if odd else find_unstorable(list(value.values()))
    if isinstance(value, list | tuple):
        return next(filter(None, map(find_unstorable, value)), None)
    numeric = isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf"
    return None if numeric or isinstance(value, str | int | float | None) else f"a {type(value).__name__}"


def unpack(data: bytes, find: Callable[[str], Chunk] | None = None) -> State:
    arrays = safetensors.numpy.load(data)
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])

    def fill(node: dict[str, Any]) -> Any:
        if find and node.keys() == {_CHUNK}:
            return find(node[_CHUNK])
        return np.require(arrays[node[_ARRAY]], requirements="W") if node.keys() == {_ARRAY} else node

    state: State = json.loads(header["__metadata__"]["tree"], object_hook=fill)
    return state
