"""Ordinary Python, NumPy and torch values as JSON values and arrays, and back again."""

from collections import deque
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

from gambol.core.types import Array, State
from gambol.networks.weights import load_weights, weights_of

Weights: TypeAlias = nn.Module | Tensor

_MOST_SEARCHED = 4096  # A longer container holds data.
_SEQUENCES: dict[str, Any] = {"list": list, "tuple": tuple, "set": set}


def find_weights(name: str, value: Any) -> Iterator[tuple[str, Weights]]:
    """The modules and trainable tensors in a value, however deep in lists and dicts, each with its dotted name."""
    if isinstance(value, nn.Module) or (isinstance(value, Tensor) and value.is_leaf and value.requires_grad):
        yield name, value
    elif isinstance(value, dict | list | tuple) and len(value) <= _MOST_SEARCHED:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from find_weights(f"{name}.{key}", item)


def capture(value: Any) -> Any:
    """A copy that a checkpoint can hold. Raises `TypeError` for a value that it cannot."""
    if isinstance(value, np.generic):
        return {"number": capture(np.asarray(value))}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return value.copy()
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if isinstance(value, Tensor):
        return {"tensor": value.numpy(force=True).copy()}
    if isinstance(value, dict):
        return {"dict": [[capture(key), capture(item)] for key, item in value.items()]}
    if isinstance(value, deque):
        return {"deque": [value.maxlen, [capture(item) for item in value]]}
    for name, kind in _SEQUENCES.items():
        if isinstance(value, kind):
            return {name: [capture(item) for item in value]}
    return {"object": _state_of(value)}


def _state_of(value: Any) -> Any:
    if isinstance(value, nn.Module):
        return weights_of(value)
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    if isinstance(value, torch.Generator):
        return value.get_state().numpy()
    if hasattr(value, "state_dict"):  # torch's optimisers and schedules.
        return capture(value.state_dict())
    if hasattr(value, "state") and hasattr(value, "restore"):
        return capture(value.state())
    raise TypeError(f"a {type(value).__name__}")


def restored(saved: Any, current: Any) -> Any:
    """The value that was captured. Objects, arrays and containers that are `current` are refilled in place."""
    if isinstance(saved, np.ndarray):
        return _array(saved, current)
    if not isinstance(saved, dict):
        return saved
    ((kind, content),) = saved.items()
    if kind == "number":
        return content[()]
    if kind == "bytes":
        return bytes.fromhex(content)
    if kind == "tensor":
        return _tensor(torch.tensor(content), current)
    if kind == "dict":
        return _dict(content, current)
    if kind == "deque":
        length, items = content
        return deque([restored(item, None) for item in items], length)
    if kind in _SEQUENCES:
        return _sequence(_SEQUENCES[kind], content, current)
    _restore_object(content, current)
    return current


def _array(saved: Array, current: Any) -> Array:
    """In place, since another attribute may be a view of it."""
    fits = isinstance(current, np.ndarray) and (current.shape, current.dtype) == (saved.shape, saved.dtype)
    if not fits or not current.flags.writeable:
        return saved.copy()
    np.copyto(current, saved)
    array: Array = current
    return array


def _tensor(saved: Tensor, current: Any) -> Tensor:
    if not isinstance(current, Tensor):
        return saved
    if (current.shape, current.dtype) != (saved.shape, saved.dtype):
        return saved.to(current.device)
    current.data.copy_(saved)  # An optimiser or a view may hold it.
    return current


def _dict(pairs: list[Any], current: Any) -> dict[Any, Any]:
    result = current if isinstance(current, dict) else {}  # A Counter stays one.
    before = dict(result)
    result.clear()
    for saved_key, saved_item in pairs:
        key = restored(saved_key, None)
        result[key] = restored(saved_item, before.get(key))
    return result


def _sequence(kind: Any, saved: list[Any], current: Any) -> Any:
    before = dict(enumerate(current)) if isinstance(current, list | tuple) else {}
    items = [restored(item, before.get(index)) for index, item in enumerate(saved)]
    return getattr(current, "_make", kind)(items)  # A named tuple stays one.


def _restore_object(state: State, value: Any) -> None:
    if value is None:
        raise TypeError("an object that `build` does not make")
    if isinstance(value, nn.Module):
        load_weights(value, state)
    elif isinstance(value, np.random.Generator):
        value.bit_generator.state = state
    elif isinstance(value, torch.Generator):
        value.set_state(torch.tensor(state))
    elif hasattr(value, "load_state_dict"):
        value.load_state_dict(restored(state, None))
    else:
        value.restore(restored(state, None))
