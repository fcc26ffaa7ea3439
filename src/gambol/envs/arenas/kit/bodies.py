"""Bodies on the ground: discs, and boxes that line up with the axes. Leading axes broadcast throughout."""

import numpy as np

from gambol.core.types import Array


def facing(heading: Array) -> Array:
    """[..., 2] unit vectors for [...] headings, in radians clockwise from +z."""
    return np.stack([np.sin(heading), np.cos(heading)], axis=-1)


def to_world(local: Array, heading: Array) -> Array:
    """[..., 2] vectors (right, forward) as (x, z)."""
    sin, cos = np.sin(heading), np.cos(heading)
    return np.stack([local[..., 0] * cos + local[..., 1] * sin, local[..., 1] * cos - local[..., 0] * sin], axis=-1)


def to_local(vectors: Array, heading: Array) -> Array:
    return to_world(vectors, -heading)


def bearing(vectors: Array, heading: Array) -> Array:
    """[...] how far to turn right, between -pi and pi, to face along [..., 2] vectors."""
    local = to_local(vectors, heading)
    angles: Array = np.arctan2(local[..., 0], local[..., 1])
    return angles


def length(vectors: Array) -> Array:
    lengths: Array = np.sqrt(np.einsum("...i,...i", vectors, vectors))
    return lengths


def keep_within(places: Array, reach: Array | float, room: Array) -> Array:
    """[..., 2] centres, moved to keep bodies of this half-size in a room of [2] half-sides about the origin."""
    kept: Array = np.minimum(np.maximum(places, reach - room), room - reach)
    return kept


def out_of_box(places: Array, radius: float, centres: Array, halves: Array) -> Array:
    """[..., 2] the shortest move along an axis that takes each disc out of its box. Zero where they do not touch."""
    offset = places - centres
    depth = halves + radius - np.abs(offset)
    shallowest = (depth <= depth[..., ::-1]) & (depth.min(axis=-1, keepdims=True) > 0)
    return np.where(shallowest, np.copysign(depth, offset), 0.0)


def apart(places: Array, radius: Array | float) -> Array:
    """[..., K, 2] the moves that separate K equal discs, each giving way by half."""
    gaps = places[..., :, None, :] - places[..., None, :, :]
    distances = length(gaps) + 1e-9
    overlap = np.maximum(2 * np.asarray(radius)[..., None, None] - distances, 0)
    moves: Array = (gaps * (overlap / distances / 2)[..., None]).sum(axis=-2)
    return moves


def shove(places: Array, radius: float, blocks: Array, halves: Array, room: Array) -> tuple[Array, Array]:
    """Discs and their blocks, after each disc has pushed its block as far as the room allows."""
    blocks = keep_within(blocks - out_of_box(places, radius, blocks, halves), halves, room)
    return places + out_of_box(places, radius, blocks, halves), blocks


def of_the_others(values: Array) -> Array:
    """From [A, K, n] for K agents, to [A, K, K - 1, n]: for each, the values of the rest, in turn."""
    count = values.shape[1]
    others: Array = values[:, (np.arange(count)[:, None] + np.arange(1, count)) % count]
    return others
