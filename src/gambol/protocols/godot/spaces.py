"""The observations and actions that an agent declares, as Gymnasium spaces in their declared order."""

import math
from collections.abc import Mapping
from typing import Annotated, Literal, TypeAlias

import numpy as np
from gymnasium import spaces
from pydantic import BaseModel, BeforeValidator, Field

from gambol.core.pictures import likely_layout
from gambol.core.spaces import MASK_KEY, Codec, Interpretation, Space
from gambol.protocols.godot.messages import Malformed

MAX_BEHAVIORS = 1024
MAX_OBSERVED = 1 << 23  # Values, over all of an agent's sensors.
MAX_ACTION_SIZE = 1 << 16  # Likewise.
MAX_OBSERVED_IN_GAME = 1 << 27  # No message could hold more of them as text.

Name: TypeAlias = Annotated[str, Field(min_length=1, max_length=200)]


class DeclaredSensor(BaseModel):
    size: Annotated[
        list[Annotated[int, Field(ge=0, le=MAX_OBSERVED)]],
        BeforeValidator(lambda size: size if isinstance(size, list) else [size]),
        Field(min_length=1, max_length=4),
    ]
    space: Literal["box", "discrete", "image"]


class DeclaredAction(BaseModel):
    size: int = Field(ge=1, le=MAX_ACTION_SIZE)
    action_type: Literal["continuous", "discrete"]


Sensors: TypeAlias = Annotated[dict[Name, DeclaredSensor], Field(min_length=1, max_length=256)]
ActionsByName: TypeAlias = Annotated[dict[Name, DeclaredAction], Field(min_length=1, max_length=256)]


def _observation_space(name: str, sensor: DeclaredSensor, *, by_name: bool) -> Space:
    size = tuple(sensor.size)
    if sensor.space == "discrete":
        return spaces.Discrete(max(size[0], 1))
    is_picture = sensor.space == "image" or (by_name and "2d" in name)
    if not (is_picture and len(size) in (2, 3) and all(size)):
        return spaces.Box(-np.inf, np.inf, (math.prod(size),), np.float32)
    if len(size) == 2:
        size = (*size, 1)
    elif sensor.space != "image" and likely_layout(size) == "channels_first":
        size = (*size[1:], size[0])  # The plug-in declares the channels first, and sends them last.
    return spaces.Box(0, 255, size, np.uint8)


def observed_values(sensors: Mapping[str, DeclaredSensor]) -> int:
    return sum(math.prod(each.size) for each in sensors.values())


def require_room(observed: int) -> None:
    """A few bytes can declare gigabytes, so this comes before any space is built."""
    if observed > MAX_OBSERVED_IN_GAME:
        raise Malformed(f"its agents declare more than the limit of {MAX_OBSERVED_IN_GAME:,} observed values in all")


def codec_for(
    sensors: Mapping[str, DeclaredSensor], actions: Mapping[str, DeclaredAction], *, pictures_by_name: bool
) -> Codec:
    """To the plug-in, an observation is a picture if it has `2d` in its name."""
    if observed_values(sensors) > MAX_OBSERVED:
        raise Malformed(f"an agent declares more than the limit of {MAX_OBSERVED:,} observed values")
    if sum(each.size for each in actions.values()) > MAX_ACTION_SIZE:
        raise Malformed(f"the sizes of an agent's actions pass the limit of {MAX_ACTION_SIZE:,}")
    observed = [(name, _observation_space(name, each, by_name=pictures_by_name)) for name, each in sensors.items()]
    acted: list[tuple[str, Space]] = [
        (name, spaces.Discrete(each.size) if each.action_type == "discrete" else spaces.Box(-1, 1, (each.size,)))
        for name, each in actions.items()
    ]
    kinds = {name: "channels_last" if space.dtype == np.uint8 else "vector" for name, space in observed}
    kinds.pop(MASK_KEY, None)
    return Codec(spaces.Dict(observed), spaces.Dict(acted), Interpretation(kinds=kinds))
