"""A state tree as one safetensors file: arrays as tensors, and the rest as JSON in its header."""

import errno
import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from gambol.core.types import Array, Chunk, State
from gambol.storage.files import patiently

_ARRAY, _CHUNK = "__array__", "__chunk__"


def _strip(value: Any, path: str, arrays: dict[str, Array], store: Callable[[Chunk], str] | None) -> Any:
    """The tree with names in place of its arrays, which go into `arrays`."""
    if isinstance(value, np.ndarray):
        name = path if path not in arrays else f"{path}#{len(arrays)}"
        arrays[name] = np.require(value, requirements="C")
        return {_ARRAY: name}
    if isinstance(value, Chunk) and store:
        return {_CHUNK: store(value)}
    if isinstance(value, dict):
        return {key: _strip(item, f"{path}/{key}".lstrip("/"), arrays, store) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strip(item, f"{path}/{index}", arrays, store) for index, item in enumerate(value)]
    return value.item() if isinstance(value, np.generic) else value


def _split(state: State, store: Callable[[Chunk], str] | None) -> tuple[dict[str, Array], dict[str, str]]:
    """The arrays, and the rest as the file's metadata."""
    arrays: dict[str, Array] = {}
    tree = json.dumps(_strip(state, "", arrays, store))
    return arrays, {"tree": tree}


def pack(state: State) -> bytes:
    return safetensors.numpy.save(*_split(state, None))


def write_tree(path: Path, state: State, store: Callable[[Chunk], str]) -> None:
    """With no copy in memory, since it may hold a rollout of images. `store` keeps a chunk, and returns its digest."""
    arrays, metadata = _split(state, store)
    with patiently(lambda: path.open("wb")):  # For the system's own error, if the folder cannot be written.
        mode = path.stat().st_mode
    try:
        safetensors.numpy.save_file(arrays, path, metadata)
    except safetensors.SafetensorError as error:
        raise OSError(errno.EIO, str(error)) from error
    path.chmod(mode)  # Some versions make it private.
    with patiently(lambda: path.open("ab")) as file:
        os.fsync(file.fileno())


def find_unstorable(value: Any) -> str | None:
    """The first thing in a tree that would not come back as it is."""
    if isinstance(value, dict):
        odd = [f"the key {key!r}, which is not text" for key in value if not isinstance(key, str)]
        return odd[0] if odd else find_unstorable(list(value.values()))
    if isinstance(value, list | tuple):
        return next(filter(None, map(find_unstorable, value)), None)
    numeric = isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf"
    return None if numeric or isinstance(value, str | int | float | None) else f"a {type(value).__name__}"


def _join(tree: str, arrays: Mapping[str, Array], find: Callable[[str], Chunk] | None) -> State:
    def fill(node: dict[str, Any]) -> Any:
        if find and node.keys() == {_CHUNK}:
            return find(node[_CHUNK])
        return np.require(arrays[node[_ARRAY]], requirements="W") if node.keys() == {_ARRAY} else node

    state: State = json.loads(tree, object_hook=fill)
    return state


def unpack(data: bytes) -> State:
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    return _join(header["__metadata__"]["tree"], safetensors.numpy.load(data), None)


def read_tree(path: Path, find: Callable[[str], Chunk]) -> State:
    with safetensors.safe_open(path, "numpy") as file:
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (it is no dict)
        return _join(file.metadata()["tree"], arrays, find)
