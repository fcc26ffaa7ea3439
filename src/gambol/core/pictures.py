"""Telling pictures and boards from other arrays, and laying them out as [channels, height, width]."""

from typing import Any, Literal, TypeAlias

import numpy as np
from gymnasium import spaces

from gambol.core.types import Array

Layout: TypeAlias = Literal["channels_first", "channels_last"]

_LARGEST_BOUND = 65_535  # A larger one says only that there is none.
# The shortest sides. The less a space says, the larger it must be, or a stack of vectors would pass for a picture.
_BOARD, _OBLONG_OF_FLOATS, _UNBOUNDED = 5, 16, 32


def has_pixels(space: spaces.Space[Any]) -> bool:
    return isinstance(space, spaces.Box) and space.dtype == np.uint8 and bool((space.high == 255).all())


def uint8_layout(space: spaces.Space[Any]) -> Layout | None:
    """Stable-Baselines3's rule: only bytes with three axes are pictures, and their channels are the shorter end."""
    shape = space.shape or ()
    if not has_pixels(space) or len(shape) != 3:
        return None
    return "channels_last" if shape[2] < shape[0] else "channels_first"


def likely_layout(shape: tuple[int, ...]) -> Layout:
    """Two equal axes are the sides. Failing that, the channels are the shorter end."""
    if len(shape) < 3:
        return "channels_first"
    first, middle, last = shape[-3:]
    if first == middle != last:
        return "channels_last"
    return "channels_last" if last < first and middle != last else "channels_first"


def recognize(space: spaces.Space[Any]) -> Layout | None:
    """The layout of a space that looks like a picture or a board, or a stack of them."""
    shape = space.shape or ()
    if isinstance(space, spaces.MultiDiscrete):  # A board, with a plane for each kind of piece.
        is_board = len(shape) == 2 and min(shape) >= _BOARD and np.ptp(space.nvec) == 0
        return "channels_last" if is_board else None
    if not 2 <= len(shape) <= 4 or 0 in shape:
        return None
    layout = likely_layout(shape)
    if has_pixels(space) and len(shape) > 2:
        return layout
    low, high = plane_bounds(space, layout)
    _, height, width = low.shape
    alike = all((bound == bound[:, :1, :1]).all() for bound in (low, high))
    if not alike or max(np.abs(low).max(), np.abs(high).max()) > _LARGEST_BOUND:
        shortest = _UNBOUNDED
    elif len(shape) == 2 and height != width and np.issubdtype(space.dtype, np.floating):
        shortest = _OBLONG_OF_FLOATS
    else:
        shortest = _BOARD
    return layout if min(height, width) >= shortest else None


def plane_bounds(space: spaces.Space[Any], layout: Layout) -> tuple[Array, Array]:
    """The lowest and highest values of a Box or MultiBinary space, each [channels, height, width]."""
    shape = space.shape or ()
    bounds = [space.low, space.high] if isinstance(space, spaces.Box) else [np.zeros(shape), np.ones(shape)]
    low, high = to_planes(np.array(bounds, np.float64), layout)
    return low, high


def plane_divisors(space: spaces.Space[Any], layout: Layout) -> Array:
    """[channels, 1, 1] float32, which bring each bounded plane within -1 and 1."""
    low, high = plane_bounds(space, layout)
    largest = np.maximum(np.abs(low), np.abs(high)).max(axis=(1, 2), keepdims=True)
    return np.where((largest > 1) & (largest <= _LARGEST_BOUND), largest, 1).astype(np.float32)


def to_planes(values: Array, layout: Layout) -> Array:
    """[B, channels, height, width], from [B, ...]. Axes before the picture's own, such as frames, become channels."""
    if layout == "channels_last" and values.ndim > 3:
        values = np.moveaxis(values, -1, -3)
    return values.reshape(len(values), int(np.prod(values.shape[1:-2])), *values.shape[-2:])


def from_planes(planes: Array, shape: tuple[int, ...], layout: Layout) -> Array:
    """[B, *shape], the inverse of `to_planes`."""
    if layout == "channels_first" or len(shape) < 3:
        return planes.reshape(len(planes), *shape)
    *frames, height, width, channels = shape
    return np.moveaxis(planes.reshape(len(planes), *frames, channels, height, width), -3, -1)
