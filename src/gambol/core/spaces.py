"""Between an environment's own spaces and a behaviour's sensors and actions.

Worlds and loaded policies share this one translation, which is why they act alike.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces

from gambol.core.errors import InputError
from gambol.core.space_format import build_space, describe_space
from gambol.core.specs import ActionSpec, BehaviorSpec, SensorSpec
from gambol.core.steps import Actions
from gambol.core.types import Array, State

Space: TypeAlias = spaces.Space[Any]
KeyPath: TypeAlias = tuple[str | int, ...]


MASK_KEY = "action_mask"  # PettingZoo puts the mask in the observation, under this key.


class SpaceError(InputError):
    """A value does not fit the space that was declared for it."""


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


def _categories(space: Space) -> tuple[Array, Array]:
    """The number of choices and the first choice for each entry of a discrete space."""
    if isinstance(space, spaces.Discrete):
        return np.array([space.n]), np.array([space.start])
    if isinstance(space, spaces.MultiDiscrete):
        return space.nvec.ravel().astype(np.int64), space.start.ravel().astype(np.int64)
    size = math.prod(space.shape or ())
    return np.full(size, 2), np.zeros(size, np.int64)


def _follow(value: Any, path: KeyPath) -> Any:
    try:
        for key in path:
            value = value[key]
    except (KeyError, IndexError, TypeError):
        raise SpaceError(f"there is no entry {'.'.join(map(str, path))!r}, which the space declares") from None
    return value


class Sensor:
    """One plain observation space, and how it becomes a vector or an image."""

    def __init__(self, path: KeyPath, space: Space, known: SensorSpec | None = None) -> None:
        """A space that was made from a `known` sensor has that sensor's layout already."""
        self.path, self.space = path, space
        self.shape = tuple(int(size) for size in space.shape or ())
        self.one_hot = isinstance(space, spaces.Discrete | spaces.MultiDiscrete)
        image = (
            isinstance(space, spaces.Box)
            and space.dtype == np.uint8
            and len(self.shape) == 3
            and bool((space.high == 255).all())
        )
        # Channels are the shortest axis of any real picture.
        self.channels_last = image and not known and self.shape[2] < self.shape[0]
        name = ".".join(map(str, path)) or "observation"
        if known:
            self.spec = known
        elif image:
            order = (2, 0, 1) if self.channels_last else (0, 1, 2)
            self.spec = SensorSpec(name, tuple(self.shape[axis] for axis in order), "image")
        elif self.one_hot:
            self._sizes, self._starts = _categories(space)
            self._offsets = np.cumsum(self._sizes) - self._sizes
            self.spec = SensorSpec(name, (int(self._sizes.sum()),))
        else:
            self.spec = SensorSpec(name, (math.prod(self.shape),))

    def pick(self, observation: Any, batch: tuple[int, ...] | None = ()) -> Array:
        """This sensor's part of an observation. Its shape must be `batch` plus the declared one."""
        part = _follow(observation, self.path) if self.path else observation
        try:
            values = np.asarray(part)
        except ValueError:
            values = np.empty(0, object)
        if values.dtype.kind not in "biuf":
            raise SpaceError(
                f"observation {self.spec.name!r} is a {type(part).__name__}, not an array of numbers. "
                "(Gymnasium's reset returns a pair: write `observation, info = env.reset()`)"
            )
        if batch is not None and values.shape != batch + self.shape:
            raise SpaceError(
                f"observation {self.spec.name!r} has shape {values.shape}, but its space declares {batch + self.shape}"
            )
        return values

    def encode(self, values: Array) -> Array:
        """From [B, *space.shape] to a new array [B, *spec.shape]."""
        if self.spec.kind == "image":
            return np.array(values.transpose(0, 3, 1, 2) if self.channels_last else values, np.uint8, order="C")
        if not self.one_hot:
            return values.reshape(len(values), *self.spec.shape).astype(np.float32)
        index = values.reshape(len(values), len(self._sizes)) - self._starts
        valid = (index >= 0) & (index < self._sizes)
        if not valid.all():
            bad = values[valid.all(axis=1).argmin()]
            raise SpaceError(f"observation {self.spec.name!r} is {bad}, which is outside {self.space}")
        encoded = np.zeros((len(values), self.spec.size), np.float32)
        np.put_along_axis(encoded, index.astype(np.int64) + self._offsets, 1.0, axis=1)
        return encoded

    def describe(self) -> State:
        """How to fill this sensor's ONNX input."""
        form = "one_hot" if self.one_hot else "flat" if self.spec.kind == "vector" else self.spec.kind
        layout = {"source_layout": "HWC" if self.channels_last else "CHW"} if form == "image" else {}
        return {"key": list(self.path), "form": form, "shape": list(self.spec.shape), **layout}


class Codec:
    """The translation for one pair of spaces."""

    def __init__(self, observation_space: Space, action_space: Space, known: Sequence[SensorSpec] = ()) -> None:
        described = {"observation": describe_space(observation_space), "action": describe_space(action_space)}
        self.observation_space, self.action_space = observation_space, action_space
        self.sensors = [
            Sensor(path, space, known[index] if known else None)
            for index, (path, space) in enumerate(leaves(observation_space))
        ]
        low: list[float] = []
        high: list[float] = []
        branches: list[int] = []
        starts: list[int] = []
        self._columns: dict[KeyPath, slice] = {}
        for path, space in leaves(action_space):
            if not isinstance(space, spaces.Box):
                sizes, firsts = _categories(space)
                self._columns[path] = slice(len(branches), len(branches) + len(sizes))
                branches += sizes.tolist()
                starts += firsts.tolist()
            elif np.issubdtype(space.dtype, np.floating):
                self._columns[path] = slice(len(low), len(low) + space.low.size)
                low += space.low.ravel().tolist()
                high += space.high.ravel().tolist()
            else:
                raise InputError(f"The action space {space} holds whole numbers. Declare it as MultiDiscrete.")
        self.starts = np.array(starts, np.int64)
        actions = ActionSpec(tuple(low), tuple(high), tuple(branches))
        self.spec = BehaviorSpec(tuple(sensor.spec for sensor in self.sensors), actions, described)

    @staticmethod
    def of(spec: BehaviorSpec) -> "Codec":
        """The spec's own spaces or, where it has none, the plainest spaces that stand for it."""
        if spec.spaces is not None:
            return Codec(build_space(spec.spaces["observation"]), build_space(spec.spaces["action"]))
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
        return Codec(sensors[0] if len(sensors) == 1 else named, action, spec.sensors)

    def decode(self, actions: Actions) -> Any:
        """A batch of actions in the action space's own structure, as a VectorEnv takes them."""
        return self._decode(self.action_space, (), actions.continuous, actions.discrete + self.starts)

    def _decode(self, space: Space, path: KeyPath, continuous: Array, discrete: Array) -> Any:
        if isinstance(space, spaces.Dict):
            return {key: self._decode(part, (*path, key), continuous, discrete) for key, part in space.items()}
        if isinstance(space, spaces.Tuple):
            return tuple(self._decode(part, (*path, i), continuous, discrete) for i, part in enumerate(space))
        source = continuous if isinstance(space, spaces.Box) else discrete
        values = source[:, self._columns[path]].reshape(len(source), *(space.shape or ())).astype(space.dtype)
        if isinstance(space, spaces.Box) and space.dtype != np.float32:
            return values.clip(space.low, space.high)  # A bound may lie between two float32 values.
        return values

    def encode_actions(self, batch: Any, count: int) -> Actions:
        """The inverse of `decode`, for `count` agents."""
        continuous = np.zeros((count, self.spec.actions.continuous), np.float32)
        discrete = np.zeros((count, len(self.starts)), np.int64)
        for path, space in leaves(self.action_space):
            target = (continuous if isinstance(space, spaces.Box) else discrete)[:, self._columns[path]]
            values = np.asarray(_follow(batch, path))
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
            mask = tuple(_follow(mask, path) for path in discrete)
        flat = _flatten_mask(mask, batch)
        if flat.shape != (*batch, self.spec.actions.choices):
            raise SpaceError(
                f"the action mask has {flat.shape[-1]} entries, but {self.action_space} needs "
                f"{self.spec.actions.choices}: one for each choice of each branch, True where it is allowed"
            )
        return flat


def _flatten_mask(mask: Any, batch: tuple[int, ...]) -> Array:
    if isinstance(mask, tuple) or (isinstance(mask, list) and not batch and mask and not np.isscalar(mask[0])):
        return np.concatenate([_flatten_mask(part, batch) for part in mask if part is not None], axis=-1)
    values = np.asarray(mask, bool)
    if values.shape[: len(batch)] != batch:
        raise SpaceError(f"the action mask has shape {values.shape}, but there are {batch[0]} observations")
    return values.reshape(*batch, -1)


def row_of(batch: Any, index: int | Array) -> Any:
    """Index the leading axis of every array in a nested batch."""
    if isinstance(batch, dict):
        return {key: row_of(part, index) for key, part in batch.items()}
    if isinstance(batch, tuple):
        return tuple(row_of(part, index) for part in batch)
    return batch[index]
