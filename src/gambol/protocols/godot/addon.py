"""The packed protocol of our own add-on. `docs/godot.md` gives its layout, and `envs/godot/addon` is the other end."""

import struct
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat

from gambol.core.errors import InputError
from gambol.core.samplers import Sampler
from gambol.core.spaces import Codec
from gambol.core.specs import BehaviorSpec
from gambol.core.steps import IDS_PER_WORKER, SUCCESS, Actions, Rows, Steps, Tick
from gambol.core.types import Array
from gambol.core.world import Statistic
from gambol.protocols.godot.messages import Malformed, checked, framed, from_json, to_json
from gambol.protocols.godot.spaces import (
    MAX_BEHAVIORS,
    ActionsByName,
    Name,
    Sensors,
    codec_for,
    observed_values,
    require_room,
)

PROTOCOL = 1
# The columns that every row begins with.
_ID, _TEAM, _GROUP, _GROUP_REWARD, _REWARD, _TRUNCATED, _SUCCESS, _HEADER = range(8)
_LARGEST_ID = 1 << 24  # A float32 holds every whole number up to this.
_EPISODES_TO_ASK_IN = 50
_COUNT, _BLOCK = struct.Struct("<I"), struct.Struct("<III")
_FLOAT = np.dtype("<f4")


class _Declaration(BaseModel):
    name: Name
    observation_space: Sensors
    action_space: ActionsByName


class _Notes(BaseModel):
    behaviors: list[_Declaration] = Field([], max_length=MAX_BEHAVIORS)
    statistics: list[tuple[Name, FiniteFloat, Literal["mean", "latest", "sum", "histogram"]]] = []
    parameters_read: list[str] = []
    error: str = ""


class _Reader:
    def __init__(self, message: bytes) -> None:
        self._message, self._place = message, 0

    @property
    def is_finished(self) -> bool:
        return self._place == len(self._message)

    def _advance(self, size: int) -> int:
        start = self._place
        self._place += size
        if self._place > len(self._message):
            raise Malformed("it is shorter than its contents")
        return start

    def numbers(self, layout: struct.Struct) -> tuple[int, ...]:
        return layout.unpack_from(self._message, self._advance(layout.size))

    def table(self, rows: int, columns: int, dtype: np.dtype[Any] = _FLOAT) -> Array:
        start = self._advance(rows * columns * dtype.itemsize)
        return np.frombuffer(self._message, dtype, rows * columns, start).reshape(rows, columns)

    def notes(self) -> _Notes | None:
        """It raises whatever mistake the game reports."""
        (size,) = self.numbers(_COUNT)
        if not size:
            return None
        notes = checked(_Notes, from_json(self._message[self._advance(size) : self._place]))
        if notes.error:
            printable = "".join(filter(str.isprintable, notes.error[:500]))
            raise InputError(f"The game says: {printable}")
        return notes


class _Behavior:
    """A row has floats for the header, each vector and the mask, and bytes for each picture."""

    def __init__(self, name: str, codec: Codec, first_id: int) -> None:
        self.name, self.codec, self._first_id = name, codec, first_id
        self.nobody = Rows.empty(codec.spec)
        self._columns: list[slice] = []
        floats, pixels = _HEADER, 0
        for sensor in codec.sensors:
            start = pixels if sensor.layout else floats
            self._columns.append(slice(start, start + sensor.spec.size))
            pixels += sensor.spec.size * bool(sensor.layout)
            floats += sensor.spec.size * (not sensor.layout)
        self._mask = slice(floats, floats + codec.spec.actions.choices)
        self._floats, self._pixels = self._mask.stop, pixels
        self._raw_ids, self._ids = b"", self.nobody.ids

    def read(self, reader: _Reader, count: int, *, ended: bool) -> Rows:
        if not count:
            return self.nobody
        floats = reader.table(count, self._floats)
        pixels = reader.table(count, self._pixels, np.dtype(np.uint8)) if self._pixels else floats
        seen = tuple(
            sensor.encode((pixels if sensor.layout else floats)[:, columns])
            for sensor, columns in zip(self.codec.sensors, self._columns, strict=True)
        )
        rows = Rows(self._checked_ids(floats[:, _ID]), seen, floats[:, _REWARD].copy())
        if ended:
            rows.truncated, rows.mask = floats[:, _TRUNCATED] != 0, self.codec.final_mask(seen)
            if (success := floats[:, _SUCCESS]).max() >= 0:
                rows.extras[SUCCESS] = np.where(success < 0, np.float32(np.nan), success)
        elif self.codec.spec.actions.choices:
            rows.mask = self.codec.observed_mask(seen, floats[:, self._mask] != 0)
        if floats[:, _TEAM:_REWARD].any():
            rows.team, groups = _whole(floats[:, _TEAM]), _whole(floats[:, _GROUP])
            rows.group = np.where(groups, groups + self._first_id, 0)
            rows.group_reward = floats[:, _GROUP_REWARD].copy()
        return rows

    def _checked_ids(self, raw: Array) -> Array:
        if (key := raw.tobytes()) != self._raw_ids:
            ids = _whole(raw)
            if len(set(ids.tolist())) < len(ids):
                raise Malformed(f"an agent of {self.name!r} is listed twice")
            self._raw_ids, self._ids = key, ids + self._first_id
        return self._ids


def _whole(values: Array) -> Array:
    if not ((values >= 0) & (values <= _LARGEST_ID)).all():
        raise Malformed(f"an id, team or group is not between 0 and {_LARGEST_ID:,}")
    return values.astype(np.int64)


def _command(orders: Mapping[str, Any], body: bytes = b"") -> bytes:
    return framed(to_json(orders) if orders else b"") + body


class AddonConversation:
    """Attributes:
    statistics: those that the game has recorded, until the caller clears them.
    """

    farewell = _command({"close": True})
    question = _command({"ask_person": True})

    def __init__(self, env_info: Mapping[str, Any], worker: int) -> None:
        if env_info.get("protocol") != PROTOCOL:
            raise InputError(
                f"The game's add-on speaks protocol {env_info.get('protocol')!r:.20}, and this Gambol speaks "
                f"{PROTOCOL}. Update it with `gambol init godot PROJECT`."
            )
        self.specs: dict[str, BehaviorSpec] = {}
        self.statistics: list[Statistic] = []
        self._first_id = worker * IDS_PER_WORKER
        self._behaviors: list[_Behavior] = []
        self._observed = 0  # Values, for one agent of each behaviour.
        self._tick: Tick = {}
        self._open: dict[str, set[int]] = {}
        self._orders: dict[str, Any] = {}  # For the next message.
        self._unread: set[str] = set()  # Parameters.
        self._accounted_for: set[str] = set()
        self._episodes = 0

    def set_parameters(self, parameters: Mapping[str, Sampler]) -> None:
        self._orders["parameters"] = {name: [each.kind, each.numbers] for name, each in parameters.items()}
        self._unread = set(parameters)

    def take_unread_parameters(self) -> list[str]:
        """Those that the game has not asked for in many episodes. Each is given once."""
        unread = sorted(self._unread - self._accounted_for) if self._episodes >= _EPISODES_TO_ASK_IN else []
        self._accounted_for.update(unread)
        return unread

    def reset(self, seed: int) -> bytes:
        orders, self._orders, self._open = self._orders, {}, {}
        return _command(orders | {"reset": seed})

    def answer(self, actions: Mapping[str, Actions]) -> bytes:
        orders, self._orders = self._orders, {}
        asking = (actions[name] for name, steps in self._tick.items() if len(steps.deciding))
        return _command(orders, b"".join(np.concatenate(each, axis=1, dtype=_FLOAT).tobytes() for each in asking))

    def read(self, message: bytes) -> Tick:
        reader = _Reader(message)
        if notes := reader.notes():
            self._take(notes)
        self._tick = {}
        while not reader.is_finished:
            index, ended, deciding = reader.numbers(_BLOCK)
            if index >= len(self._behaviors) or self._behaviors[index].name in self._tick:
                raise Malformed(f"behavior {index} was never declared, or is listed twice")
            behavior = self._behaviors[index]
            steps = Steps(behavior.read(reader, ended, ended=True), behavior.read(reader, deciding, ended=False))
            self._tick[behavior.name] = steps
        for name, steps in self._tick.items():
            playing = self._open.setdefault(name, set())
            self._episodes += len(steps.ended)
            playing.difference_update(steps.ended.ids.tolist())
            playing.update(steps.deciding.ids.tolist())
        return self._tick

    def _take(self, notes: _Notes) -> None:
        self.statistics += [Statistic(*each) for each in notes.statistics]
        self._accounted_for.update(self._unread.intersection(notes.parameters_read))
        self._observed += sum(observed_values(each.observation_space) for each in notes.behaviors)
        require_room(self._observed)
        for each in notes.behaviors:
            if each.name in self.specs or len(self.specs) == MAX_BEHAVIORS:
                raise Malformed(f"behavior {each.name!r} is declared twice, or is past the limit of {MAX_BEHAVIORS}")
            if any(sensor.space == "discrete" for sensor in each.observation_space.values()):
                raise Malformed(f"behavior {each.name!r} declares an observation that is no array or picture")
            codec = codec_for(each.observation_space, each.action_space, pictures_by_name=False)
            self._behaviors.append(_Behavior(each.name, codec, self._first_id))
            self.specs[each.name] = codec.spec

    def read_persons_actions(self, message: bytes) -> dict[int, Actions]:
        """The reply to `question`: one row for each deciding agent, by its id."""
        reader, found = _Reader(message), {}
        reader.notes()
        for name, steps in self._tick.items():
            spec, ids = self.specs[name].actions, steps.deciding.ids.tolist()
            table = reader.table(len(ids), spec.continuous + len(spec.branches))
            continuous, discrete = table[:, : spec.continuous].clip(-1, 1), table[:, spec.continuous :]
            if np.isnan(table).any() or ((discrete < 0) | (discrete >= spec.branches)).any():
                raise InputError(f"get_human_action() of {name!r} gave NaN, or a choice that it does not have.")
            for row, agent in enumerate(ids):
                found[agent] = Actions(continuous[row : row + 1], discrete[row : row + 1].astype(np.int64))
        return found

    def open_episodes(self) -> dict[str, Array]:
        return {name: np.array(sorted(ids), np.int64) for name, ids in self._open.items() if ids}
