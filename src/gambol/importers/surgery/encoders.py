"""Where the columns of an encoder's output went, and which old weights each of its parts continues."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gambol.core.specs import SensorSpec
from gambol.core.types import State
from gambol.importers.surgery.axes import NEW, Axis
from gambol.importers.surgery.sensors import Match
from gambol.layers.attention import WIDTH

_ATTENTION = "encoder.attention"


class Source(NamedTuple):
    """The old array that a new one continues. Without an axis, it grows at its end."""

    name: str | None
    rows: Axis | None = None
    columns: Axis | None = None


class Inputs(NamedTuple):
    """What the networks see, before and after. Each list ends with the previous action, if they see that.

    Attributes:
        matches: by the new sensor's index.
    """

    old: Sequence[SensorSpec]
    new: Sequence[SensorSpec]
    matches: Mapping[int, Match]

    def within(self, old: Sequence[int], new: Sequence[int]) -> "Inputs":
        """For a network that saw only the sensors with those indexes, and now sees these."""
        matches = {}
        for place, index in enumerate(new):
            match = self.matches.get(index)
            if match and match.old.number in old:
                matches[place] = match._replace(old=match.old._replace(number=old.index(match.old.number)))
        return Inputs([self.old[index] for index in old], [self.new[index] for index in new], matches)


def grown_like(old: State, new: State, name: str, blocks: int = 1) -> Axis:
    """The first axis of the arrays of this name, or of one of its equal `blocks`. An absent array has none."""
    return Axis.grown(len(old.get(name, ())) // blocks, len(new.get(name, ())) // blocks)


def entity_lists(weights: State, sensors: Sequence[SensorSpec]) -> list[int]:
    """The sensors that go through attention."""
    attends = f"{_ATTENTION}.query.weight" in weights
    return [index for index, sensor in enumerate(sensors) if attends and sensor.kind == "entities"]


def _image_width(weights: State, index: int) -> int:
    return len(weights.get(f"encoder.image.{index}.dense.bias", ()))


def encoded_width(weights: State, sensors: Sequence[SensorSpec]) -> int:
    """Without the attention's output."""
    lists = entity_lists(weights, sensors)
    return sum(_image_width(weights, index) or each.size for index, each in enumerate(sensors) if index not in lists)


class EncoderChange:
    """Between the encoders of an `old` and a `new` network, given as their weights."""

    def __init__(self, inputs: Inputs, old: State, new: State) -> None:
        self._inputs, self._old, self._new = inputs, old, new
        self._old_lists, self._new_lists = entity_lists(old, inputs.old), entity_lists(new, inputs.new)

    def _own_axis(self, *, goals_only: bool = False) -> Axis:
        old: list[Hashable] = []
        for index, sensor in enumerate(self._inputs.old):
            if index not in self._old_lists and (sensor.goal or not goals_only):
                features = _image_width(self._old, index)
                old += [(index, bool(features), place) for place in range(features or sensor.size)]
        new: list[Hashable] = []
        for index, sensor in enumerate(self._inputs.new):
            if index not in self._new_lists and (sensor.goal or not goals_only):
                features, match = _image_width(self._new, index), self._inputs.matches.get(index)
                places = match.flat_axis.sources.tolist() if match and not features else range(features or sensor.size)
                new += [(match.old.number if match else NEW, bool(features), place) for place in places]
        return Axis.of(old, new)

    @property
    def output(self) -> Axis | None:
        """None for a user's own module, of which nothing is known."""
        if any(name.startswith("encoder.module") for name in (*self._old, *self._new)):
            return None
        return self._own_axis().then(Axis.grown(WIDTH * bool(self._old_lists), WIDTH * bool(self._new_lists)))

    @property
    def goals(self) -> Axis:
        return self._own_axis(goals_only=True)

    def sources(self) -> dict[str, Source]:
        """For the arrays that do not simply continue their namesakes."""
        sources = dict(self._image_sources())
        sources[f"{_ATTENTION}.own.weight"] = Source(f"{_ATTENTION}.own.weight", columns=self._own_axis())
        own = grown_like(self._old, self._new, f"{_ATTENTION}.own.bias")
        for place, index in enumerate(self._new_lists):
            name, match = f"{_ATTENTION}.embedding.{place}", self._inputs.matches.get(index)
            sources[f"{name}.weight"] = sources[f"{name}.bias"] = Source(None)
            if match and match.old.number in self._old_lists:
                was = f"{_ATTENTION}.embedding.{self._old_lists.index(match.old.number)}"
                sources[f"{name}.weight"] = Source(f"{was}.weight", columns=own.then(match.slots))
                sources[f"{name}.bias"] = Source(f"{was}.bias")
        return sources

    def _image_sources(self) -> Iterator[tuple[str, Source]]:
        for name, values in self._new.items():
            if not name.startswith("encoder.image."):
                continue
            index, _, part = name.removeprefix("encoder.image.").partition(".")
            match = self._inputs.matches.get(int(index))
            if match is None:
                yield name, Source(None)
                continue
            columns = None
            if part == "conv.0.weight":
                columns = match.first_axis
            elif part == "dense.weight" and f"encoder.image.{index}.conv.0.weight" not in self._new:
                columns = match.flat_axis
            elif values.ndim > 1:  # Another design has other columns here, which nothing can continue.
                columns = Axis(np.arange(values.shape[1]), values.shape[1])
            yield name, Source(f"encoder.image.{match.old.number}.{part}", columns=columns)
