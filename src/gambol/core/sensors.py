"""One plain observation space, and how its values become a vector, an image or a grid."""

import math
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from gymnasium import spaces

from gambol.core import pictures
from gambol.core.errors import InputError
from gambol.core.space_format import describe_key
from gambol.core.specs import SensorSpec
from gambol.core.types import Array, State

Space: TypeAlias = spaces.Space[Any]
KeyPath: TypeAlias = tuple[Any, ...]

MASK_KEY = "action_mask"  # Where PettingZoo and RLlib put the mask in an observation.


class SpaceError(InputError):
    """A value does not fit the space that was declared for it."""


class Interpretation(NamedTuple):
    """What to take observations for.

    Attributes:
        pictures: the rule for telling pictures from vectors.
        kinds: by sensor name, for those that the rule is not to decide: `vector`, `image`, a layout, or `mask`.
    """

    pictures: Literal["auto", "uint8"] = "auto"
    kinds: Mapping[str, str] = {}


def categories(space: Space) -> tuple[Array, Array]:
    """The number of choices and the first choice for each entry of a discrete space."""
    if isinstance(space, spaces.Discrete):
        return np.array([space.n], np.int64), np.array([space.start], np.int64)
    if isinstance(space, spaces.MultiDiscrete):
        return space.nvec.ravel().astype(np.int64), space.start.ravel().astype(np.int64)
    size = math.prod(space.shape or ())
    return np.full(size, 2), np.zeros(size, np.int64)


def follow(value: Any, path: KeyPath) -> Any:
    try:
        for key in path:
            if isinstance(value, Mapping) and key not in value:  # A key that JSON cannot hold is saved as text.
                key = {str(each): each for each in value}[key]
            value = value[key]
    except (KeyError, IndexError, TypeError):
        raise SpaceError(f"there is no entry {name_of(path)!r}, which the space declares") from None
    return value


def name_of(path: KeyPath) -> str:
    return ".".join(str(describe_key(key)) for key in path) or "observation"


def _without_ones(shape: tuple[int, ...]) -> list[int]:
    return [size for size in shape if size != 1]


class Sensor:
    """Its values pass through *cells*: the space's own shape, with a last axis for any one-hot encoding.

    Attributes:
        shape: the space's.
        layout: where a picture's channels are in that, or None for a vector.
    """

    def __init__(
        self, path: KeyPath, space: Space, interpretation: Interpretation, known: SensorSpec | None = None
    ) -> None:
        """A space that was made from a `known` sensor has that sensor's layout already."""
        self.path, self.space = path, space
        self.shape = tuple(int(size) for size in space.shape or ())
        self.one_hot = isinstance(space, spaces.Discrete | spaces.MultiDiscrete)
        self._cells, self._divisors = self.shape, np.ones((1, 1, 1), np.float32)
        if self.one_hot:
            self._sizes, self._starts = categories(space)
            self._offsets = np.cumsum(self._sizes) - self._sizes
            self._cells = (int(self._sizes.sum()),)
        self.layout = None if known else self._choose_layout(interpretation)
        if known:
            self.spec = known
        elif self.layout:
            self.spec = self._as_picture(self.layout)
        else:
            self.spec = SensorSpec(name_of(path), (math.prod(self._cells),))
        self._is_plain = not self.one_hot and self.layout is None and self.shape == self.spec.shape

    def _choose_layout(self, interpretation: Interpretation) -> pictures.Layout | None:
        kind = interpretation.kinds.get(name_of(self.path))
        if kind in ("vector", "mask"):
            return None
        if kind is None and interpretation.pictures == "uint8":
            return pictures.uint8_layout(self.space)
        if kind is None:
            return None if MASK_KEY in self.path else pictures.recognize(self.space)
        is_board = self.one_hot and len(self.shape) == 2 and np.ptp(self._sizes) == 0
        if len(self.shape) < 2 or (self.one_hot and not is_board):
            raise InputError(
                f"env.observations says that {name_of(self.path)!r} is a picture, but {self.space} has no height and "
                "width of like cells. Reshape it in the environment, or remove that setting."
            )
        if is_board or kind == "channels_last":
            return "channels_last"
        return "channels_first" if kind == "channels_first" else pictures.likely_layout(self.shape)

    def _as_picture(self, layout: pictures.Layout) -> SensorSpec:
        if self.one_hot:
            self._cells = (*self.shape, int(self._sizes[0]))
        shape = pictures.to_planes(np.zeros((0, *self._cells)), layout).shape[1:]
        if pictures.has_pixels(self.space):
            return SensorSpec(name_of(self.path), shape, "image")
        if not self.one_hot:
            self._divisors = pictures.plane_divisors(self.space, layout)
        divisors = tuple(self._divisors.ravel().tolist()) if self._divisors.max() > 1 else ()
        return SensorSpec(name_of(self.path), shape, "grid", divisors=divisors)

    def pick(self, observation: Any, batch: tuple[int, ...] | None = ()) -> Array:
        """This sensor's part of an observation. Its shape must be `batch` plus the declared one, but for axes of 1."""
        part = follow(observation, self.path) if self.path else observation
        try:
            values = np.asarray(part)
        except ValueError:
            values = np.empty(0, object)
        if values.dtype.kind not in "biuf":
            raise SpaceError(
                f"observation {self.spec.name!r} is a {type(part).__name__}, not an array of numbers. "
                "(Gymnasium's reset returns a pair: write `observation, info = env.reset()`)"
            )
        if batch is None or values.shape == batch + self.shape:
            return values
        if _without_ones(values.shape) != _without_ones(batch + self.shape):
            raise SpaceError(
                f"observation {self.spec.name!r} has shape {values.shape}, but its space declares {batch + self.shape}"
            )
        return values.reshape(batch + self.shape)

    def encode(self, values: Array) -> Array:
        """From [B, *space.shape] to a new array [B, *spec.shape]."""
        if self._is_plain:
            return values.astype(self.spec.dtype)
        return self.from_cells(self._one_hot(values) if self.one_hot else values)

    def _one_hot(self, values: Array) -> Array:
        index = values.reshape(len(values), len(self._sizes)) - self._starts
        valid = (index >= 0) & (index < self._sizes)
        if not valid.all():
            bad = values[valid.all(axis=1).argmin()]
            raise SpaceError(f"observation {self.spec.name!r} is {bad}, which is outside {self.space}")
        encoded = np.zeros((len(values), self.spec.size), np.float32)
        np.put_along_axis(encoded, index.astype(np.int64) + self._offsets, 1.0, axis=1)
        return encoded

    def from_cells(self, cells: Array) -> Array:
        """A new array [B, *spec.shape], from [B, ...] cells, which may have been flattened."""
        if self.layout is None:
            return cells.reshape(len(cells), *self.spec.shape).astype(self.spec.dtype)
        planes = pictures.to_planes(cells.reshape(len(cells), *self._cells), self.layout)
        encoded = np.array(planes, self.spec.dtype, order="C")
        return encoded if self.spec.kind == "image" else np.divide(encoded, self._divisors, out=encoded)

    def to_cells(self, encoded: Array) -> Array:
        """The inverse of `from_cells`."""
        if self.layout is None:
            return encoded
        return pictures.from_planes(encoded * self._divisors, self._cells, self.layout)

    def describe(self) -> State:
        """How to fill this sensor's ONNX input."""
        form = "one_hot" if self.one_hot else "flat" if self.spec.kind == "vector" else self.spec.kind
        description: State = {"key": [*map(describe_key, self.path)], "form": form, "shape": list(self.spec.shape)}
        if self.layout or form == "image":
            description["source_layout"] = self._axes()
        if self.layout and self.spec.kind == "grid":
            description["divide_channels_by"] = np.broadcast_to(self._divisors.ravel(), self.spec.shape[:1]).tolist()
        return description

    def _axes(self) -> str:
        """T is an axis of frames."""
        if len(self._cells) == 2:
            return "HW"
        return "T" * (len(self._cells) - 3) + ("HWC" if self.layout == "channels_last" else "CHW")

    def __str__(self) -> str:
        """What it was taken for."""
        if self.spec.kind == "entities":
            return "a list of {} entities of {} numbers".format(*self.spec.shape)
        if self.spec.kind == "vector":
            return f"a {'one-hot ' * self.one_hot}vector of {self.spec.size}"
        channels, height, width = self.spec.shape
        text = f"{'an image' if self.spec.kind == 'image' else 'a grid'} of {height} by {width}, {channels} deep"
        if self.layout:
            text += f", from {self._axes()}"
        if (divisor := self._divisors.max()) > 1:
            text += f", divided by {'up to ' * bool(np.ptp(self._divisors))}{divisor:g}"
        return text
