"""Directions and collisions for bodies on the ground: discs, and boxes that line up with the axes.

A place or a vector on the ground is (x, z). A heading is in radians, clockwise from +z as seen from above. In shapes,
`...` stands for any leading axes, such as areas and agents, and those broadcast. No function changes its arguments.
"""

import numpy as np

from gambol.core.types import Array


def facing(heading: Array) -> Array:
    """The direction of each heading.

    Args:
        heading: [...] headings.

    Returns:
        [..., 2] unit vectors.
    """
    return np.stack([np.sin(heading), np.cos(heading)], axis=-1)


def to_world(local: Array, heading: Array) -> Array:
    """Turn vectors from a body's own frame into the world's.

    Args:
        local: [..., 2] vectors as (right, forward).
        heading: [...] the bodies' headings.

    Returns:
        [..., 2] the same vectors as (x, z).
    """
    sin, cos = np.sin(heading), np.cos(heading)
    return np.stack([local[..., 0] * cos + local[..., 1] * sin, local[..., 1] * cos - local[..., 0] * sin], axis=-1)


def to_local(vectors: Array, heading: Array) -> Array:
    """Turn vectors from the world's frame into a body's own.

    Args:
        vectors: [..., 2] vectors as (x, z).
        heading: [...] the bodies' headings.

    Returns:
        [..., 2] the same vectors as (right, forward).
    """
    return to_world(vectors, -heading)


def bearing(vectors: Array, heading: Array) -> Array:
    """How far each body must turn to face along a vector.

    Args:
        vectors: [..., 2] the directions to face, such as a target's place less the body's.
        heading: [...] the bodies' headings.

    Returns:
        [...] radians to the right, between -pi and pi.
    """
    local = to_local(vectors, heading)
    angles: Array = np.arctan2(local[..., 0], local[..., 1])
    return angles


def length(vectors: Array) -> Array:
    """The length of each vector.

    Args:
        vectors: [..., n] vectors, with any number of parts.

    Returns:
        [...] their lengths.
    """
    lengths: Array = np.sqrt(np.einsum("...i,...i", vectors, vectors))
    return lengths


def keep_within(places: Array, reach: Array | float, room: Array) -> Array:
    """Keep bodies inside a rectangular room whose centre is the origin.

    Args:
        places: [..., 2] the bodies' centres.
        reach: A disc's radius, or a box's half-sides. It broadcasts to [..., 2].
        room: [2] half the room's sides.

    Returns:
        [..., 2] the nearest centres at which the bodies are wholly inside.
    """
    kept: Array = np.minimum(np.maximum(places, reach - room), room - reach)
    return kept


def out_of_box(places: Array, radius: float, centres: Array, halves: Array) -> Array:
    """The shortest move along one axis that takes each disc out of its box. Corners count as square.

    Args:
        places: [..., 2] the discs' centres.
        radius: The discs' radius.
        centres: [..., 2] the boxes' centres.
        halves: [..., 2] half the boxes' sides.

    Returns:
        [..., 2] moves to add to `places`. They are zero where the two do not overlap.
    """
    offset = places - centres
    depth = halves + radius - np.abs(offset)
    shallowest = (depth <= depth[..., ::-1]) & (depth.min(axis=-1, keepdims=True) > 0)
    return np.where(shallowest, np.copysign(depth, offset), 0.0)


def apart(places: Array, radius: Array | float) -> Array:
    """The moves that separate K discs of one size. Of two that overlap, each gives way by half.

    Args:
        places: [..., K, 2] the discs' centres.
        radius: Their radius, as one number or as [...].

    Returns:
        [..., K, 2] moves to add to `places`.
    """
    gaps = places[..., :, None, :] - places[..., None, :, :]
    distances = length(gaps) + 1e-9
    overlap = np.maximum(2 * np.asarray(radius)[..., None, None] - distances, 0)
    moves: Array = (gaps * (overlap / distances / 2)[..., None]).sum(axis=-2)
    return moves


def shove(places: Array, radius: float, blocks: Array, halves: Array, room: Array) -> tuple[Array, Array]:
    """Let each disc push its block as far as the room allows. A block that can go no further stops the disc.

    Args:
        places: [..., 2] the discs' centres, after they have moved.
        radius: The discs' radius.
        blocks: [..., 2] the blocks' centres.
        halves: [..., 2] half the blocks' sides.
        room: [2] half the sides of the room, whose centre is the origin.

    Returns:
        The new centres of the discs, and those of the blocks.
    """
    blocks = keep_within(blocks - out_of_box(places, radius, blocks, halves), halves, room)
    return places + out_of_box(places, radius, blocks, halves), blocks


def of_the_others(values: Array) -> Array:
    """For each agent of an area, the values of the other agents there.

    Args:
        values: [A, K, n] for A areas of K agents.

    Returns:
        [A, K, K - 1, n]. Each agent's list starts with the agent after it, and wraps round.
    """
    count = values.shape[1]
    others: Array = values[:, (np.arange(count)[:, None] + np.arange(1, count)) % count]
    return others
