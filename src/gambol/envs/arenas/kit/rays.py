"""The ray sensor, with the layout of ML-Agents' ray perception."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gambol.core.specs import SensorSpec
from gambol.core.types import Array


class Discs(NamedTuple):
    """Round things for `Rays` to see: K of them for each of B viewers.

    A disc that holds the viewer, such as its own body, is not seen.

    Attributes:
        centres: Their (x, z) places, as [B, K, 2], or as [K, 2] if all viewers have the same.
        radii: Their radii, in any shape that broadcasts to [B, K].
        tags: What kind of thing each is, counted from 0, in any shape that broadcasts to [B, K].
    """

    centres: Array
    radii: Array | float
    tags: Array | int


class Boxes(NamedTuple):
    """Rectangles that line up with the axes, for `Rays` to see: K of them for each of B viewers.

    Seen from inside, a box is its walls, so one box makes a room.

    Attributes:
        centres: Their (x, z) places, as [B, K, 2], or as [K, 2] if all viewers have the same.
        halves: Half their sides along x and z, in any shape that broadcasts to [B, K, 2].
        tags: What kind of thing each is, counted from 0, in any shape that broadcasts to [B, K].
    """

    centres: Array
    halves: Array
    tags: Array | int


class Rays:
    """A sensor that casts a fan of rays along the ground, with the layout of ML-Agents' ray perception.

    The first ray points straight ahead, and the rest go right and left in turn, further out each time. Each gives
    `tags + 2` numbers: a one-hot of the tag of the first thing that it hits, 1 if it hits nothing, and the distance
    as a share of its length.

    Args:
        per_side: The rays on each side of the middle one, so that there are `2 * per_side + 1`.
        degrees: The angle between the middle ray and the outermost.
        length: How far a ray reaches.
        tags: How many kinds of thing it tells apart.

    Attributes:
        angles: [rays] each ray's angle, in radians to the right of straight ahead.
        length: How far a ray reaches.
    """

    def __init__(self, per_side: int, degrees: float, length: float, tags: int) -> None:
        order = np.arange(2 * per_side + 1)
        sides = np.where(order % 2, 1, -1)
        self.angles = np.radians(degrees / max(per_side, 1) * ((order + 1) // 2) * sides).astype(np.float32)
        self.length = length
        self._tags = tags
        self._codes = np.eye(tags + 1, tags + 2, dtype=np.float32)

    def spec(self, name: str) -> SensorSpec:
        """Describe the sensor, for a `BehaviorSpec`.

        Args:
            name: What to call it.

        Returns:
            A vector sensor of the size that `cast` gives.
        """
        return SensorSpec(name, (len(self.angles) * (self._tags + 2),))

    def trace(self, origins: Array, headings: Array, things: Sequence[Discs | Boxes]) -> tuple[Array, Array]:
        """Find what each ray hits, in a form that suits a scripted player.

        Args:
            origins: [B, 2] the viewers' (x, z) places.
            headings: [B] the ways that they face, in radians clockwise from +z.
            things: What there is to see.

        Returns:
            The [B, rays] tags and the [B, rays] distances. A miss has the tag `tags`, and the distance `length`.
        """
        angles = headings.astype(np.float32)[:, None] + self.angles
        across, along = np.sin(angles)[..., None], np.cos(angles)[..., None]
        distances = [np.full((*angles.shape, 1), self.length, np.float32)]
        tags = [np.full((len(origins), 1), self._tags)]
        for thing in things:
            offsets = (thing.centres - origins[:, None]).astype(np.float32)[:, None]
            shape = (len(offsets), offsets.shape[2])  # [B, K]
            if isinstance(thing, Discs):
                distances.append(_to_discs(across, along, offsets, np.broadcast_to(thing.radii, shape)))
            else:
                distances.append(_to_boxes(across, along, offsets, np.broadcast_to(thing.halves, (*shape, 2))))
            tags.append(np.broadcast_to(thing.tags, shape))
        every = np.concatenate(distances, axis=2)
        first = every.argmin(axis=2)
        first_tags = np.take_along_axis(np.concatenate(tags, axis=1), first, 1)
        first_distances = np.take_along_axis(every, first[..., None], 2)[..., 0]
        return first_tags, first_distances

    def cast(self, origins: Array, headings: Array, things: Sequence[Discs | Boxes]) -> Array:
        """Find what each ray hits, as an observation for `Task.observe`.

        Args:
            origins: [B, 2] the viewers' (x, z) places.
            headings: [B] the ways that they face, in radians clockwise from +z.
            things: What there is to see.

        Returns:
            [B, rays * (tags + 2)] float32, with each ray's numbers together.
        """
        tags, distances = self.trace(origins, headings, things)
        seen: Array = self._codes[tags]
        seen[..., -1] = distances / self.length
        return seen.reshape(len(origins), -1)


def _to_discs(across: Array, along: Array, offsets: Array, radii: Array) -> Array:
    """[B, rays, K]. A disc that holds the origin, such as the viewer's own body, is not seen."""
    x, z = offsets[..., 0], offsets[..., 1]
    nearest = across * x + along * z
    slack = nearest * nearest + (radii[:, None].astype(np.float32) ** 2 - x * x - z * z)
    entry = nearest - np.sqrt(np.maximum(slack, 0))
    return np.where((slack > 0) & (entry > 0), entry, np.float32(np.inf))


def _to_boxes(across: Array, along: Array, offsets: Array, halves: Array) -> Array:
    """[B, rays, K], by the slab method."""
    entries, exits = [], []
    for axis, direction in enumerate((across, along)):
        inverse = 1 / np.where(direction == 0, np.float32(1e-9), direction)
        middle = offsets[..., axis] * inverse
        reach = halves[:, None, :, axis].astype(np.float32) * np.abs(inverse)
        entries.append(middle - reach)
        exits.append(middle + reach)
    entry = np.maximum(*entries)
    leaving = np.minimum(*exits)
    hit = (entry < leaving) & (leaving > 0)
    distance = np.where(entry > 0, entry, leaving)  # From inside, the ray hits the far side.
    return np.where(hit, distance, np.float32(np.inf))
