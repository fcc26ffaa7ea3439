"""Between an environment's own spaces and a behaviour's sensors and actions.

Worlds and loaded policies share this one translation, which is why they act alike.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from gambol.core.errors import InputError
from gambol.core.sensors import (
    MASK_KEY,
    Interpretation,
    KeyPath,
    Sensor,
    Space,
    SpaceError,
    categories,
    follow,
    name_of,
)
from gambol.core.space_format import build_space, describe_space, is_plain_key
from gambol.core.specs import ActionSpec, BehaviorSpec, SensorSpec
from gambol.core.steps import Actions
from gambol.core.types import Array, State

__all__ = ["MASK_KEY", "Codec", "Interpretation", "Space", "SpaceError", "leaves", "reinterpret", "row_of", "rows_of"]

_MASK_KEYS = (MASK_KEY, f"{MASK_KEY}s")


def leaves(space: Space, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Space]]:
    """The plain spaces inside any nesting of Dict and Tuple, depth first."""
    if isinstance(space, spaces.Dict):
        for key, part in space.spaces.items():
            yield from leaves(part, (*path, key))
    elif isinstance(space, spaces.Tuple):
        for index, part in enumerate(space.spaces):
            yield from leaves(part, (*path, index))
    else:
        yield path, space


def _is_text(space: Space) -> bool:
    return space.dtype is not None and space.dtype.kind == "U"


def _without_text(space: Space) -> Space:
    """A Dict, less such entries as MiniGrid's mission, which no network takes."""
    if not isinstance(space, spaces.Dict) or not any(_is_text(part) for _, part in leaves(space)):
        return space
    kept = [(key, _without_text(part)) for key, part in space.spaces.items() if not _is_text(part)]
    return spaces.Dict(kept) if kept else space


def _bounds(space: spaces.Box) -> tuple[list[float], list[float]]:
    """A wide integer type's own limits stand for no bound."""
    low, high = space.low.ravel().astype(np.float64), space.high.ravel().astype(np.float64)
    if space.low.dtype.kind in "iu" and space.low.itemsize >= 4:
        limits = np.iinfo(space.low.dtype.name)
        low[(low == limits.min) & (low < 0)] = -np.inf
        high[high == float(limits.max)] = np.inf
    return low.tolist(), high.tolist()


class Codec:
    """The translation for one pair of spaces.

    Attributes:
        whole: [n] bool, the continuous actions that the environment takes as whole numbers.
        mask_sensors: the indexes of the sensors that together hold the action mask, if some do.
    """

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        interpretation: Interpretation = Interpretation(),  # noqa: B008 (immutable)
        known: Sequence[SensorSpec] = (),
    ) -> None:
        texts = [name_of(path) for path, space in leaves(observation_space) if _is_text(space)]
        observation_space = _without_text(observation_space)
        described: State = {"observation": describe_space(observation_space), "action": describe_space(action_space)}
        if texts:
            described["left_out"] = texts
        self.observation_space, self.action_space = observation_space, action_space
        self.sensors = [
            Sensor(path, space, interpretation, known[index] if known else None)
            for index, (path, space) in enumerate(leaves(observation_space))
        ]
        whole: list[bool] = []
        low: list[float] = []
        high: list[float] = []
        branches: list[int] = []
        starts: list[int] = []
        self._columns: dict[KeyPath, slice] = {}
        for path, space in leaves(action_space):
            if not isinstance(space, spaces.Box):
                sizes, firsts = categories(space)
                self._columns[path] = slice(len(branches), len(branches) + len(sizes))
                branches += sizes.tolist()
                starts += firsts.tolist()
            else:
                self._columns[path] = slice(len(low), len(low) + space.low.size)
                lows, highs = _bounds(space)
                low += lows
                high += highs
                whole += [space.low.dtype.kind != "f"] * len(lows)
            if odd := [key for key in path if not is_plain_key(key)]:
                raise InputError(f"The action space has the key {odd[0]!r}, which cannot be saved. Use text instead.")
        self.starts, self.whole = np.array(starts, np.int64), np.array(whole, bool)
        actions = ActionSpec(tuple(low), tuple(high), tuple(branches))
        self._is_one_choice = type(action_space) is spaces.Discrete and not action_space.start
        is_box = isinstance(action_space, spaces.Box)
        self._is_float_vector = is_box and action_space.dtype == np.float32 and action_space.shape == (len(low),)
        self.mask_sensors = self._find_mask(actions, interpretation.kinds)
        # What was decided is kept, so that a saved policy does not depend on the rule.
        described["kinds"] = {each.spec.name: each.layout or "vector" for each in self.sensors}
        described["kinds"] |= {self.sensors[index].spec.name: "mask" for index in self.mask_sensors}
        self.spec = BehaviorSpec(tuple(sensor.spec for sensor in self.sensors), actions, described)

    def _find_mask(self, actions: ActionSpec, kinds: Mapping[str, str]) -> list[int]:
        named = [index for index, each in enumerate(self.sensors) if kinds.get(each.spec.name) == "mask"]
        found = named or [index for index in self.mask_candidates() if self.sensors[index].spec.name not in kinds]
        # A mask with a part for each of the action's keys is read in the action's order.
        order = {path[-1]: place for place, (path, _) in enumerate(leaves(self.action_space)) if path}
        if len(found) > 1:
            found.sort(key=lambda index: order.get(self.sensors[index].path[-1], 0))
        sizes = [_mask_size(self.sensors[index]) for index in found]
        if actions.choices and all(sizes) and sum(sizes) == actions.choices:
            return found
        if named:
            raise InputError(
                f"env.observations says that {self.sensors[named[0]].spec.name!r} is a mask, but it does not have a 0 "
                f"or 1 for each of the {actions.choices} choices of {self.action_space}."
            )
        return []

    def mask_candidates(self) -> list[int]:
        """The sensors that are named as a mask is."""
        return [index for index, each in enumerate(self.sensors) if any(key in _MASK_KEYS for key in each.path)]

    def observed_mask(self, observations: Sequence[Array], given: Array | None = None) -> Array | None:
        """[B, choices] bool: what both the mask in these encoded observations and the `given` one allow."""
        if not self.mask_sensors:
            return given
        parts = [
            observations[index][:, 1::2] if self.sensors[index].one_hot else observations[index]
            for index in self.mask_sensors
        ]
        allowed: Array = np.concatenate(parts, axis=1) != 0
        return allowed if given is None else allowed & given

    def final_mask(self, observations: Sequence[Array]) -> Array | None:
        """The same at the end of an episode, where a mask that allows nothing is no fault, and allows everything."""
        allowed = self.observed_mask(observations)
        if allowed is not None:
            for choices in self.spec.actions.branch_slices:
                allowed[:, choices] |= ~allowed[:, choices].any(axis=1, keepdims=True)
        return allowed

    @staticmethod
    def of(spec: BehaviorSpec) -> "Codec":
        """The spec's own spaces or, where it has none, the plainest spaces that stand for it."""
        if spec.spaces is not None:
            # A spec with no `kinds` is from when only the uint8 rule existed.
            interpretation = Interpretation("uint8", spec.spaces.get("kinds", {}))
            return Codec(build_space(spec.spaces["observation"]), build_space(spec.spaces["action"]), interpretation)
        sensors: list[Space] = [
            spaces.Box(0, 255, sensor.shape, np.uint8)
            if sensor.kind == "image"
            else spaces.Box(-np.inf, np.inf, sensor.shape, np.float32)
            for sensor in spec.sensors
        ]
        actions: list[Space] = []
        if spec.actions.continuous:
            actions.append(spaces.Box(*np.array([spec.actions.low, spec.actions.high], np.float32)))
        if branches := spec.actions.branches:
            single = len(branches) == 1
            actions.append(spaces.Discrete(branches[0]) if single else spaces.MultiDiscrete(list(branches)))
        named = spaces.Dict([(f"obs_{index}", sensor) for index, sensor in enumerate(sensors)])
        action = actions[0] if len(actions) == 1 else spaces.Tuple(actions)
        return Codec(sensors[0] if len(sensors) == 1 else named, action, known=spec.sensors)

    def decode(self, actions: Actions) -> Any:
        """A batch of actions in the action space's own structure, as a VectorEnv takes them."""
        if self._is_float_vector:
            return actions.continuous.astype(np.float32)
        if self._is_one_choice:
            return actions.discrete[:, 0].astype(self.action_space.dtype)
        return self._decode(self.action_space, (), actions.continuous, actions.discrete + self.starts)

    def _decode(self, space: Space, path: KeyPath, continuous: Array, discrete: Array) -> Any:
        if isinstance(space, spaces.Dict):
            return {key: self._decode(part, (*path, key), continuous, discrete) for key, part in space.items()}
        if isinstance(space, spaces.Tuple):
            return tuple(self._decode(part, (*path, i), continuous, discrete) for i, part in enumerate(space))
        source = continuous if isinstance(space, spaces.Box) else discrete
        values = source[:, self._columns[path]].reshape(len(source), *(space.shape or ()))
        if isinstance(space, spaces.Box) and space.low.dtype.kind != "f":
            values = np.floor(values + np.float32(0.5)).clip(space.low, space.high)  # As the ONNX file rounds.
        values = values.astype(space.dtype)
        if isinstance(space, spaces.Box) and space.dtype != np.float32:
            return values.clip(space.low, space.high)  # A bound may lie between two float32 values.
        return values

    def encode_actions(self, batch: Any, count: int) -> Actions:
        """The inverse of `decode`, for `count` agents."""
        continuous = np.zeros((count, self.spec.actions.continuous), np.float32)
        discrete = np.zeros((count, len(self.starts)), np.int64)
        for path, space in leaves(self.action_space):
            target = (continuous if isinstance(space, spaces.Box) else discrete)[:, self._columns[path]]
            values = np.asarray(follow(batch, path))
            if values.size != target.size:
                raise SpaceError(f"an action of shape {values.shape} does not fit {count} of {space}")
            target[:] = values.reshape(target.shape)
        if not np.isfinite(continuous).all():
            raise SpaceError("an action is NaN or infinite, so the policy that chose it has diverged")
        discrete -= self.starts
        if ((discrete < 0) | (discrete >= np.array(self.spec.actions.branches))).any():
            raise SpaceError(f"the action {batch} is outside {self.action_space}")
        return Actions(continuous, discrete)

    def encode_mask(self, mask: Any, batch: tuple[int, ...] = ()) -> Array:
        """[*batch, choices] bool, from a flat mask or from one part for each branch or key."""
        if isinstance(mask, Mapping):
            discrete = (path for path, space in leaves(self.action_space) if not isinstance(space, spaces.Box))
            mask = tuple(follow(mask, path) for path in discrete)
        flat = _flatten_mask(mask, batch)
        if flat.shape != (*batch, self.spec.actions.choices):
            raise SpaceError(
                f"the action mask has {flat.shape[-1]} entries, but {self.action_space} needs "
                f"{self.spec.actions.choices}: one for each choice of each branch, True where it is allowed"
            )
        return flat


def _mask_size(sensor: Sensor) -> int:
    """The number of choices that a sensor could allow or forbid."""
    if sensor.spec.kind != "vector":
        return 0
    if not sensor.one_hot:
        return sensor.spec.size
    sizes, starts = categories(sensor.space)
    return len(sizes) if (sizes == 2).all() and not starts.any() else 0


def reinterpret(source: BehaviorSpec, target: BehaviorSpec) -> Callable[[Sequence[Array]], tuple[Array, ...]] | None:
    """A function from one's observations to the other's, if both stand for the same spaces. One may have no spaces
    of its own, if it holds flat what the other holds as pictures.
    """
    if target.spaces is None or len(source.sensors) != len(target.sensors):
        return None
    pairs = list(zip(Codec.of(source).sensors, Codec.of(target).sensors, strict=True))
    for own, other in pairs:
        flattened = own.spec.kind == "vector" and own.spec.size == other.spec.size
        same_space = source.spaces is not None and (own.shape, own.spec.size) == (other.shape, other.spec.size)
        if not (flattened or same_space or own.spec.shape == other.spec.shape):
            return None

    def convert(observations: Sequence[Array]) -> tuple[Array, ...]:
        converted = []
        for (own, other), values in zip(pairs, observations, strict=True):
            rescaled = source.spaces is not None and own.spec.divisors != other.spec.divisors
            if rescaled or own.spec.shape != other.spec.shape:
                values = other.from_cells(own.to_cells(values))
            converted.append(values)
        return tuple(converted)

    return convert


def _flatten_mask(mask: Any, batch: tuple[int, ...]) -> Array:
    if isinstance(mask, tuple) or (isinstance(mask, list) and not batch and mask and not np.isscalar(mask[0])):
        parts = [_flatten_mask(part, batch) for part in mask if part is not None]
        return np.concatenate([np.zeros((*batch, 0), bool), *parts], axis=-1)
    try:
        values = np.asarray(mask)
        values = values.astype(np.float64) != 0 if values.dtype != bool else values
    except (ValueError, TypeError):
        raise SpaceError(f"the action mask is {mask!r:.60}, and not an array of 0 and 1") from None
    if values.shape[: len(batch)] != batch:
        raise SpaceError(f"the action mask has shape {values.shape}, but there are {batch[0]} observations")
    return values.reshape(*batch, -1)


def rows_of(batch: Any, count: int) -> Sequence[Any]:
    """Each of the `count` rows of a nested batch."""
    if isinstance(batch, (dict, tuple)):
        return [row_of(batch, index) for index in range(count)]
    rows: Sequence[Any] = batch
    return rows


def row_of(batch: Any, index: int | Array) -> Any:
    """Index the leading axis of every array in a nested batch."""
    if isinstance(batch, dict):
        return {key: row_of(part, index) for key, part in batch.items()}
    if isinstance(batch, tuple):
        return tuple(row_of(part, index) for part in batch)
    return batch[index]
