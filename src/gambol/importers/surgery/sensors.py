"""Which old sensor each new one continues, and which old slot each of its slots."""

import re
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from gambol.config.network import NetworkConfig
from gambol.config.transfer import TransferConfig
from gambol.core.errors import InputError, suggest
from gambol.core.specs import BehaviorSpec, SensorSpec
from gambol.importers.surgery.axes import NEW, Axis
from gambol.policy.agent_memory import View

# Unity writes a sensor's size into its name, and wraps the name of one that it stacks.
_STACKING = re.compile(r"StackingSensor_size([1-9]\d*)_")
_SIZE = re.compile(r"_size\d+")


class Sensor(NamedTuple):
    """One of the world's, as a network sees it.

    Attributes:
        seen: its shape there, with all its frames, oldest first.
        frames: how many Unity and `network.stack` make together.
    """

    number: int
    seen: SensorSpec
    frames: int

    @property
    def name(self) -> str:
        return self.seen.name or f"obs_{self.number}"

    @property
    def plain_name(self) -> str:
        return _SIZE.sub("", _STACKING.sub("", self.name))

    @property
    def width(self) -> int:
        """The slots of a frame: a vector's numbers, an entity's, or a picture's channels."""
        return self.seen.shape[1] if self.seen.kind == "entities" else self.seen.shape[0] // self.frames

    def is_called(self, name: str) -> bool:
        return name in (self.name, self.plain_name, f"obs_{self.number}")


class Match(NamedTuple):
    old: Sensor
    new: Sensor
    slots: Axis

    @property
    def first_axis(self) -> Axis:
        """Along the first axis of what the network sees. The newest frames line up."""
        if self.new.seen.kind == "entities":
            return Axis.grown(self.old.seen.shape[0], self.new.seen.shape[0])
        ages = (list(reversed(range(sensor.frames))) for sensor in (self.old, self.new))
        return Axis.of(*ages).of_blocks(self.slots)

    @property
    def flat_axis(self) -> Axis:
        if self.new.seen.kind == "entities":
            return self.first_axis.of_blocks(self.slots)
        cells = self.new.seen.size // max(self.new.seen.shape[0], 1)
        return self.first_axis.of_blocks(Axis.grown(cells, cells))


def sensors_of(spec: BehaviorSpec, config: NetworkConfig) -> list[Sensor]:
    view, sensors = View(spec, config), []
    for index, (seen, frames) in enumerate(zip(view.sensors, view.frames, strict=False)):
        stacking = _STACKING.match(seen.name)
        if stacking and seen.kind != "entities" and seen.shape[0] % (frames * int(stacking[1])) == 0:
            frames *= int(stacking[1])
        sensors.append(Sensor(index, seen, frames))
    return sensors


def _can_continue(old: Sensor, new: Sensor) -> bool:
    """An ML-Agents model names no sensor, and does not tell an image from a grid."""
    one, other = old.seen, new.seen
    is_same_kind = one.kind == other.kind if one.name else len(one.shape) == len(other.shape)
    return is_same_kind and (len(one.shape) < 3 or one.shape[1:] == other.shape[1:])


def _pair(old: Sequence[Sensor], new: Sequence[Sensor], renamed: dict[str, str]) -> dict[int, Sensor]:
    """By the new sensor's index."""
    pairs: dict[int, Sensor] = {}

    def take(belong: Callable[[Sensor, Sensor], bool]) -> None:
        for sensor in new:
            free = [each for each in old if each not in pairs.values() and _can_continue(each, sensor)]
            fitting = [each for each in free if belong(each, sensor)]
            if fitting and sensor.number not in pairs:
                pairs[sensor.number] = min(fitting, key=lambda each: abs(each.seen.size - sensor.seen.size))

    take(lambda one, other: any(other.is_called(now) and one.is_called(was) for now, was in renamed.items()))
    for now, was in renamed.items():
        if any(
            each.is_called(now) and not (each.number in pairs and pairs[each.number].is_called(was)) for each in new
        ):
            hint = suggest(was, [each.name for each in old])
            raise InputError(f"transfer.sensors: there was no sensor {was!r} of the kind that {now!r} is. {hint}")
    take(lambda one, other: bool(one.seen.name) and one.name == other.name)
    take(lambda one, other: bool(one.seen.name) and one.plain_name == other.plain_name)
    # Without names to go by, or where nothing else has changed, shapes decide.
    are_names_useless = not pairs or not any(each.seen.name for each in old)
    old_shapes, new_shapes = ([each.seen.shape for each in sensors] for sensors in (old, new))
    if are_names_useless or old_shapes == new_shapes:
        runs = SequenceMatcher(None, old_shapes, new_shapes, autojunk=False).get_matching_blocks()
        in_order = {(run.a + step, run.b + step) for run in runs for step in range(run.size)}
        take(lambda one, other: (one.number, other.number) in in_order)
        take(lambda one, other: one.seen.shape == other.seen.shape)
    if are_names_useless:
        take(lambda one, other: one.seen.size <= other.seen.size)
        take(lambda one, other: True)
    return pairs


def _stated(slots: dict[str, tuple[int, ...]], names: Sequence[Sensor], width: int, key: str) -> set[int]:
    stated = {slot for name, each in slots.items() if any(one.is_called(name) for one in names) for slot in each}
    if max(stated, default=NEW) >= width:
        raise InputError(
            f"transfer.{key} names slot {max(stated)} of {names[0].name!r}, whose slots are 0 to {width - 1}."
        )
    return stated


def match_sensors(old: Sequence[Sensor], new: Sequence[Sensor], config: TransferConfig) -> dict[int, Match]:
    """By the new sensor's index."""
    matches = {}
    for index, was in sorted(_pair(old, new, config.sensors).items()):
        now = new[index]
        if not was.seen.name and was.seen.shape[0] % now.frames == 0:  # It was presumably stacked alike.
            was = was._replace(frames=now.frames)
        added = _stated(config.new_slots, [now], now.width, "new_slots")
        removed = _stated(config.removed_slots, [now, was] if was.seen.name else [now], was.width, "removed_slots")
        if (added or removed) and was.width - len(removed) + len(added) != now.width:
            raise InputError(
                f"Sensor {now.name!r} had {was.width} slots and has {now.width}, but transfer.new_slots names "
                f"{len(added)} and transfer.removed_slots {len(removed)}. Name each one that changed, counting from 0."
            )
        matches[index] = Match(was, now, Axis.grown(was.width, now.width, added, removed))
    return matches
