"""From an observation as a caller has it to the arrays that a policy takes."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from gambol.core.checks import find_stuck
from gambol.core.spaces import MASK_KEY, Codec, SpaceError
from gambol.core.types import Array


class Encoded(NamedTuple):
    """Attributes:
    observations: one [B, *shape] array for each sensor.
    allowed: [B, choices] bool, or None.
    batched: the caller gave a batch, and not one observation.
    """

    observations: list[Array]
    allowed: Array | None
    batched: bool


def encode(codec: Codec, observation: Any, mask: Any, unread: Collection[int]) -> Encoded:
    """The sensors whose indexes are `unread` may be absent, and are zero."""
    actions = codec.spec.actions
    if mask is None and isinstance(observation, Mapping) and actions.choices:
        is_sensor = any(sensor.path[:1] == (MASK_KEY,) for sensor in codec.sensors)
        if not is_sensor:
            mask = observation.get(MASK_KEY)
    first = next(sensor for index, sensor in enumerate(codec.sensors) if index not in unread)
    shape = first.pick(observation, None).shape
    batch = shape[:1] if len(shape) == len(first.shape) + 1 else ()
    count = batch[0] if batch else 1
    observations: list[Array] = []
    for index, sensor in enumerate(codec.sensors):
        if index in unread:
            observations.append(np.zeros((count, *sensor.spec.shape), sensor.spec.dtype))
            continue
        observations.append(sensor.encode(sensor.pick(observation, batch).reshape(count, *sensor.shape)))
        if not np.isfinite(observations[-1]).all():
            raise SpaceError(f"observation {sensor.spec.name!r} holds NaN or infinity")
    given = None if mask is None else codec.encode_mask(mask, batch).reshape(count, -1)
    allowed = codec.observed_mask(observations, given)
    if allowed is not None and (stuck := find_stuck(actions, allowed)):
        raise SpaceError(f"the mask allows nothing in branch {stuck[1]}; True means allowed")
    return Encoded(observations, allowed, bool(batch))
