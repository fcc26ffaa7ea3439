"""Arrays, and the trees in which state is saved."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# What `state()` returns and `restore()` takes: dicts and lists of JSON values, NumPy arrays and chunks.
State: TypeAlias = dict[str, Any]


@dataclass
class Chunk:
    """A large part of a state tree that will never change, so that every checkpoint can share one file of it.

    Attributes:
        read: gives its contents, or raises `DamagedError`.
        digest: its checksum, which storage fills in once the chunk has been written.
    """

    read: Callable[[], State] = field(compare=False)
    digest: str | None = None


def on_host(values: Any) -> Array:
    """A NumPy array as it is, or the values of a torch tensor on any device."""
    array: Array = values if isinstance(values, np.ndarray) else values.numpy(force=True)
    return array
