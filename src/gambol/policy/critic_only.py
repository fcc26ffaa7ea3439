"""Observations that only the critic sees, and that a shipped policy therefore lacks."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from gymnasium import spaces

from gambol.core.errors import InputError
from gambol.core.sensors import KeyPath, Space
from gambol.core.space_format import describe_space
from gambol.core.spaces import Codec
from gambol.core.specs import BehaviorSpec
from gambol.core.types import State


def require_enough_for_actor(name: str, spec: BehaviorSpec, unseen: Sequence[int]) -> None:
    if not any(sensor.size for index, sensor in enumerate(spec.sensors) if index not in unseen):
        raise InputError(
            f"network.critic_only leaves the actor of {name!r} nothing to see. Make the observation a Dict, with a key "
            "for what the actor sees and a key for the rest."
        )
    if not spec.spaces:
        return
    codec = Codec.of(spec)
    for index in unseen:
        sensor = codec.sensors[index]
        if index in codec.mask_sensors:
            raise InputError(f"{sensor.spec.name!r} is the action mask, so remove it from network.critic_only.")
    _without(codec.observation_space, {codec.sensors[index].path for index in unseen})


def actors_state(state: State, unseen: Sequence[int]) -> State:
    """A policy's state, less the sensors with these indexes. The actor has no weights for them."""
    spec = BehaviorSpec.from_state(state["spec"])
    kept = [index for index in range(len(spec.sensors)) if index not in unseen]
    sensors = tuple(spec.sensors[index] for index in kept)
    described = spec.spaces
    if described:
        codec = Codec.of(spec)
        space = _without(codec.observation_space, {codec.sensors[index].path for index in unseen})
        assert space is not None
        described = described | {"observation": describe_space(space)}
    old = state["normalizers"]
    normalizers = {str(place): old[str(index)] for place, index in enumerate(kept) if str(index) in old}
    network = state["network"] | {"critic_only": []}
    network["normalize_sensors"] = [sensors[int(place)].name for place in normalizers]
    for key in ("goal_sensors", "entity_sensors"):
        network[key] = [each.name for each in sensors if each.name in network[key]]
    spec = replace(spec, sensors=sensors, spaces=described)
    return state | {"spec": spec.to_state(), "network": network, "normalizers": normalizers}


def _without(space: Space, gone: Collection[KeyPath], path: KeyPath = ()) -> Space | None:
    """None if nothing is left of it."""
    if isinstance(space, spaces.Dict):
        named = [(key, _without(part, gone, (*path, key))) for key, part in space.spaces.items()]
        items = [(key, part) for key, part in named if part is not None]
        return spaces.Dict(items) if items else None
    if isinstance(space, spaces.Tuple):
        parts = [_without(part, gone, (*path, index)) for index, part in enumerate(space.spaces)]
        left = [part for part in parts if part is not None]
        if any(part is None for part in parts[: len(left)]):
            raise InputError("network.critic_only can take only the last parts of a Tuple. Use a Dict instead.")
        return spaces.Tuple(left) if left else None
    return None if path in gone else space
