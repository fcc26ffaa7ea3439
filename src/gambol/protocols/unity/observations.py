"""Decoding one sensor's observations, in each layout that Unity's packages send."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from gambol.core.specs import SensorSpec
from gambol.core.types import Array
from gambol.protocols.unity.messages import Floats, Malformed, parse
from gambol.protocols.unity.png import decode_png, png_size

MAX_SENSOR_VALUES = 1 << 24
_SPATIAL, _GOAL = 2, 1


class Dialect(NamedTuple):
    """What decides the layout of rank-3 data: the package's version, and the user's override."""

    package: tuple[int, ...]
    float_order: Literal["auto", "hwc", "chw"] = "auto"


def _shape_is_channels_last(first: Any, dialect: Dialect) -> bool:
    shape, properties = tuple(first.shape), list(first.axis_properties)
    if len(properties) == 3 and (properties[0] == _SPATIAL) != (properties[2] == _SPATIAL):
        return bool(properties[0] == _SPATIAL)
    if first.compression and (shape[:2] == (size := png_size(first.png))) != (shape[1:] == size):
        return shape[:2] == size
    return dialect.package < (3,)


def packed_floats(values: Array) -> list[bytes]:
    """Each row of [B, ...] as the `floats` of an observation."""
    rows = np.ascontiguousarray(values, "<f4").reshape(len(values), math.prod(values.shape[1:]))
    prefix = _prefix(rows.shape[1])
    return [prefix + row.tobytes() for row in rows]


def _prefix(count: int) -> bytes:
    """What comes before `count` packed floats: the field's tag, and their length as a varint."""
    prefix, length = bytearray(b"\x0a" if count else b""), 4 * count
    while length:
        length, low = divmod(length, 128)
        prefix.append(low | (128 if length else 0))
    return bytes(prefix)


class SensorDecoder:
    """Set up from a sensor's first observation. Images and grids come out with channels first."""

    def __init__(self, first: Any, dialect: Dialect) -> None:
        shape = self._declared = tuple(first.shape)
        if not 1 <= len(shape) <= 3 or min(shape) < (len(shape) > 1):
            raise Malformed(f"its shape {list(shape[:9])} is not that of a vector, a list of entities or an image")
        if math.prod(shape) > MAX_SENSOR_VALUES:
            raise Malformed(f"its shape {list(shape)} is over the limit of {MAX_SENSOR_VALUES:,} values")
        if first.compression not in (0, 1) or (first.compression and len(shape) != 3):
            raise Malformed(f"compression {first.compression} is not possible for the shape {list(shape)}")
        kind: Any = ("vector", "entities", "image" if first.compression else "grid")[len(shape) - 1]
        self._floats_last = False
        if len(shape) == 3:
            channels_last = _shape_is_channels_last(first, dialect)
            shape = (shape[2], *shape[:2]) if channels_last else shape
            # Packages 3.0 to 4.0.0 declare channels first, but write them last.
            automatic = channels_last or dialect.package <= (4, 0, 0)
            self._floats_last = automatic if dialect.float_order == "auto" else dialect.float_order == "hwc"
        self.spec = SensorSpec(first.name, shape, kind, goal=first.type == _GOAL)
        self._prefix = _prefix(self.spec.size)

    def decode(self, observations: Sequence[Any]) -> Array:
        """[B, *spec.shape]."""
        shape = self.spec.shape
        if len(shape) > 1 and any(tuple(each.shape) != self._declared for each in observations):
            raise Malformed(f"its shape was {list(self._declared)}, and has changed")
        if self.spec.kind == "image":
            return np.stack([decode_png(each.png, shape, list(each.channel_mapping)) for each in observations])
        values = self._floats([each.floats for each in observations])
        if self._floats_last:
            return np.ascontiguousarray(values.reshape(-1, *shape[1:], shape[0]).transpose(0, 3, 1, 2))
        return values.reshape(len(observations), *shape)

    def _floats(self, blobs: list[bytes]) -> Array:
        prefix, size = self._prefix, self.spec.size
        skip = len(prefix)
        packed = [blob[skip:] for blob in blobs if len(blob) == skip + 4 * size and blob.startswith(prefix)]
        if len(packed) == len(blobs):
            return np.frombuffer(bytearray().join(packed), "<f4").reshape(len(blobs), size)
        lists = [parse(Floats, blob).values for blob in blobs]
        for values in lists:
            if len(values) != size:
                raise Malformed(f"it has {len(values)} values, but its shape {list(self._declared)} needs {size}")
        return np.array(lists, np.float32)
