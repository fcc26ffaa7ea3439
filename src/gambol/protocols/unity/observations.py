"""Decoding one sensor's observations, in each layout that Unity's packages send."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from gambol.core.specs import SensorSpec
from gambol.core.types import Array
from gambol.protocols.unity.messages import Floats, Malformed, parse
from gambol.protocols.unity.png import ChannelMapping, decode_png, png_size

MAX_SENSOR_VALUES = 1 << 24
MAX_IMAGE_CHANNELS = 1 << 14
_SPATIAL, _GOAL = 2, 1


class Dialect(NamedTuple):
    """What decides the layout of rank-3 data: the package's version, and the user's override."""

    package: tuple[int, ...]
    float_order: Literal["auto", "hwc", "chw"] = "auto"


def _shape_is_channels_last(first: Any, dialect: Dialect) -> bool:
    shape = tuple(first.shape)
    properties = list(first.axis_properties)
    if len(properties) == 3 and (properties[0] == _SPATIAL) != (properties[2] == _SPATIAL):
        return bool(properties[0] == _SPATIAL)
    if first.compression:
        size = png_size(first.png)
        fits_channels_last = shape[:2] == size
        fits_channels_first = shape[1:] == size
        if fits_channels_last != fits_channels_first:
            return fits_channels_last
    return dialect.package < (3,)


def packed_floats(values: Array) -> list[bytes]:
    """Each row of [B, ...] as the `floats` of an observation."""
    rows = np.ascontiguousarray(values, "<f4").reshape(len(values), math.prod(values.shape[1:]))
    prefix = _prefix(rows.shape[1])
    return [prefix + row.tobytes() for row in rows]


def _prefix(count: int) -> bytes:
    """What comes before `count` packed floats: the field's tag, and their length as a varint."""
    if not count:
        return b""
    prefix = bytearray(b"\x0a")
    length = 4 * count
    while length:
        length, byte = divmod(length, 128)
        if length:
            byte |= 128  # More bytes follow.
        prefix.append(byte)
    return bytes(prefix)


class SensorDecoder:
    """Set up from a sensor's first observation. Images and grids come out with channels first."""

    def __init__(self, first: Any, dialect: Dialect) -> None:
        self._declared = list(first.shape)
        shape = tuple(first.shape)
        smallest_side = 1 if len(shape) > 1 else 0  # Only a vector may be empty.
        if not 1 <= len(shape) <= 3 or min(shape) < smallest_side:
            raise Malformed(f"its shape {list(shape[:9])} is not that of a vector, a list of entities or an image")
        if math.prod(shape) > MAX_SENSOR_VALUES:
            raise Malformed(f"its shape {list(shape)} is over the limit of {MAX_SENSOR_VALUES:,} values")
        if first.compression not in (0, 1) or (first.compression and len(shape) != 3):
            raise Malformed(f"compression {first.compression} is not possible for the shape {list(shape)}")
        kind: Any = {1: "vector", 2: "entities", 3: "grid"}[len(shape)]
        if first.compression:
            kind = "image"
        self._floats_last = False
        if len(shape) == 3:
            channels_last = _shape_is_channels_last(first, dialect)
            if channels_last:
                shape = (shape[2], *shape[:2])
            if dialect.float_order == "auto":
                # Packages 3.0 to 4.0.0 declare channels first, but write them last.
                self._floats_last = channels_last or dialect.package <= (4, 0, 0)
            else:
                self._floats_last = dialect.float_order == "hwc"
        if first.compression and shape[0] > MAX_IMAGE_CHANNELS:
            raise Malformed(f"its {shape[0]:,} channels are over the limit of {MAX_IMAGE_CHANNELS:,} for PNG")
        self.spec = SensorSpec(first.name, shape, kind, goal=first.type == _GOAL)
        self._size = self.spec.size
        self._prefix = _prefix(self._size)
        self._mapping: ChannelMapping | None = None

    def decode(self, observations: Sequence[Any]) -> Array:
        """[B, *spec.shape]."""
        shape = self.spec.shape
        if len(shape) > 1 and any(each.shape[:] != self._declared for each in observations):
            raise Malformed(f"its shape was {self._declared}, and has changed")
        if self.spec.kind == "image":
            return self._images(observations)
        values = self._floats([each.floats for each in observations])
        if self._floats_last:
            return np.ascontiguousarray(values.reshape(-1, *shape[1:], shape[0]).transpose(0, 3, 1, 2))
        return values.reshape(len(observations), *shape)

    def _images(self, observations: Sequence[Any]) -> Array:
        images = np.empty((len(observations), *self.spec.shape), np.uint8)
        for observation, image in zip(observations, images, strict=True):
            targets = observation.channel_mapping[:]
            if self._mapping is None or targets != self._mapping.declared:
                self._mapping = ChannelMapping(targets, len(image))
            decode_png(observation.png, self._mapping, image)
        return images

    def _floats(self, blobs: list[bytes]) -> Array:
        """The values of all, in one flat array or in rows."""
        prefix = self._prefix
        size = self._size
        if set(map(len, blobs)) == {len(prefix) + 4 * size}:
            packed = bytearray().join([blob.removeprefix(prefix) for blob in blobs])
            if len(packed) == 4 * size * len(blobs):  # Each had the prefix.
                return np.frombuffer(packed, "<f4")
        lists = [parse(Floats, blob).values for blob in blobs]
        for values in lists:
            if len(values) != size:
                raise Malformed(f"it has {len(values)} values, but its shape {self._declared} needs {size}")
        return np.array(lists, np.float32)
