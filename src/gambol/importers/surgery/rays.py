"""The ways in which a sensor with the layout of Unity's ray perception can have grown."""

from collections.abc import Iterator

import numpy as np

from gambol.importers.surgery.sensors import Match

_FEWEST_RAYS, _FEWEST_SLOTS = 3, 3  # A ray has a slot for each tag, one for a miss, and one for the distance.
_NEVER_RAYS = ("VectorSensor", "observation")


def _is_fan(slots: int, each: int) -> bool:
    return slots % each == 0 and (slots // each) % 2 == 1 and slots // each >= _FEWEST_RAYS


def denser_fan(old_rays: int, rays: int, slots: int) -> tuple[int, ...]:
    """The new slots, if the fan kept its width. Each old ray goes to the nearest angle.

    Rays run from the centre outwards, right and left in turn.
    """
    rings = np.round(np.arange(1, old_rays // 2 + 1) * (rays // 2) / (old_rays // 2) - 1e-9).astype(int)
    is_new = np.ones((rays, slots), bool)
    is_new[[0, *(2 * rings - 1), *(2 * rings)]] = False
    return tuple(np.flatnonzero(is_new).tolist())


def more_tags(rays: int, old_slots: int, slots: int) -> tuple[int, ...]:
    """The new slots, if tags were added at the end of the list."""
    is_new = np.zeros((rays, slots), bool)
    is_new[:, old_slots - 2 : slots - 2] = True
    return tuple(np.flatnonzero(is_new).tolist())


def layouts(match: Match) -> Iterator[tuple[str, tuple[int, ...]]]:
    """Each reading of the two sizes, other than new slots at the end: what happened, and the slots that are new."""
    old, new = match.old.width, match.new.width
    if match.new.seen.kind != "vector" or new <= old or match.new.plain_name.startswith(_NEVER_RAYS):
        return
    for slots in range(_FEWEST_SLOTS, old):
        if not _is_fan(old, slots):
            continue
        rays = old // slots
        if _is_fan(new, slots):
            yield f"{new // slots} rays in the fan that had {rays}", denser_fan(rays, new // slots, slots)
        if new % rays == 0:
            yield f"{new // rays - slots} more tags on each of {rays} rays", more_tags(rays, slots, new // rays)
