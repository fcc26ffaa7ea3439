"""Type aliases."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# What `state()` returns and `restore()` takes: dicts and lists of JSON values and NumPy arrays.
State: TypeAlias = dict[str, Any]
