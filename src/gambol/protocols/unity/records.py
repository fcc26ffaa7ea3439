"""Between a behaviour's agent records and Steps, and between its actions and their messages."""

import functools
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from gambol.core.specs import ActionSpec, BehaviorSpec
from gambol.core.steps import Actions, Rows, Steps
from gambol.core.types import Array
from gambol.protocols.unity.messages import ActionList, Malformed, Misconfigured, Record
from gambol.protocols.unity.observations import Dialect, SensorDecoder, packed_floats
from gambol.protocols.unity.png import encode_png

MAX_SENSORS = 256
MAX_ACTIONS = 1 << 16  # Continuous values plus discrete choices.
MAX_DECODED_BYTES = 1 << 30  # For one behaviour's records in one message.

_ONE_BYTE = 128  # A choice below this takes one byte.
# 1 is an axis with no special property, 2 a spatial one, and 4 one whose size varies.
_AXES = {"vector": [1], "entities": [4, 1], "image": [1, 2, 2], "grid": [1, 2, 2]}
_COLUMNS = attrgetter("id", "reward", "group", "group_reward", "observations")


def split_key(key: str) -> tuple[str, int]:
    """The behaviour's name and its team, from `Name?team=1`."""
    name, _, query = key.partition("?")
    team = query.removeprefix("team=") or "0"
    if not name or not team.removeprefix("-").isdecimal() or len(team) > 11:
        raise Malformed(f"{key[:80]!r} is not a behavior name followed by ?team=N")
    return name, int(team)


def read_action_spec(brain: Any) -> ActionSpec:
    continuous = brain.actions.continuous
    branches = tuple(brain.actions.branches)
    if not continuous and not branches:  # Only the deprecated fields are filled.
        sizes = tuple(brain.old_action_sizes)
        if brain.old_is_continuous:
            continuous = sum(sizes[:1])
        else:
            branches = sizes
    if 0 in branches:
        raise Misconfigured(
            f"Behavior {split_key(brain.key)[0]!r} has a discrete branch of size 0 (branch {branches.index(0)} of "
            f"{list(branches[:24])}), which leaves no choice. In Unity, under Behavior Parameters > Actions, give it "
            "a size, or lower Discrete Branches"
        )
    if continuous < 0 or min(branches, default=1) < 1 or continuous + sum(branches) > MAX_ACTIONS:
        raise Malformed(
            f"behavior {brain.key!r} declares {continuous} continuous actions and branches {list(branches[:24])}; "
            f"each branch needs a choice, and the limit is {MAX_ACTIONS:,} in all"
        )
    return ActionSpec.unit(continuous, branches)


class BehaviorDecoder:
    """Decodes one key's records. `offset` is added to agent and group ids, to keep players apart."""

    def __init__(self, key: str, actions: ActionSpec, first: Any, dialect: Dialect, offset: int = 0) -> None:
        self.key = key
        self._offset = offset
        self.name, self._team = split_key(key)
        if len(first.observations) > MAX_SENSORS:
            raise Malformed(f"behavior {key!r} has more than the limit of {MAX_SENSORS} sensors")
        self._sensors = []
        for index, observation in enumerate(first.observations):
            try:
                self._sensors.append(SensorDecoder(observation, dialect))
            except Malformed as error:
                raise self._in_sensor(index, observation.name, error) from None
        self.spec = BehaviorSpec(tuple(sensor.spec for sensor in self._sensors), actions)
        self._no_rows = Rows.empty(self.spec)
        self._row_bytes = actions.choices + sum(each.size * each.dtype.itemsize for each in self.spec.sensors)

    def _in_sensor(self, index: int, name: str, error: Malformed) -> Malformed:
        return Malformed(f"in sensor {index} ({name[:80]!r}) of behavior {self.key!r}, {error}")

    def decode(self, records: Sequence[Any]) -> Steps:
        if len(records) * self._row_bytes > MAX_DECODED_BYTES:
            raise Malformed(f"{len(records)} records of behavior {self.key!r} would pass the limit of 1 GiB decoded")
        ended: dict[int, Any] = {}
        deciding = []
        for record in records[:]:  # protobuf makes a slice faster than it iterates.
            if record.done:
                ended.setdefault(record.id, record)  # A second ending follows no decision that we answered.
            else:
                deciding.append(record)
        return Steps(self._rows(list(ended.values()), ending=True), self._rows(deciding, ending=False))

    def _rows(self, records: list[Any], *, ending: bool) -> Rows:
        if not records:
            return self._no_rows
        ids, rewards, groups, shared, by_agent = zip(*map(_COLUMNS, records), strict=True)
        if len(set(ids)) < len(ids):
            raise Malformed(f"an agent of behavior {self.key!r} asks for two decisions at once")
        if set(map(len, by_agent)) != {len(self._sensors)}:
            raise Malformed(f"the agents of behavior {self.key!r} do not all have {len(self._sensors)} sensors")
        observations = []
        for index, sensor in enumerate(self._sensors):
            try:
                observations.append(sensor.decode([each[index] for each in by_agent]))
            except Malformed as error:
                raise self._in_sensor(index, sensor.spec.name, error) from None
        rows = Rows(np.array(ids, np.int64), tuple(observations), np.array(rewards, np.float32))
        if self._offset:
            rows.ids += self._offset
        if self._team:
            rows.team = np.full(len(ids), self._team, np.int64)
        if any(groups):
            rows.group = np.array([group + self._offset if group else 0 for group in groups], np.int64)
        if any(shared):
            rows.group_reward = np.array(shared, np.float32)
        if ending:
            rows.truncated = np.array([record.interrupted for record in records])
        elif self.spec.actions.choices:
            rows.mask = self._mask(records)
        return rows

    def _mask(self, records: list[Any]) -> Array | None:
        """Unity sends the forbidden choices, and sends none until an agent first masks something."""
        choices = self.spec.actions.choices
        masked = {row: record.forbidden[:] for row, record in enumerate(records) if len(record.forbidden) == choices}
        if not masked:
            return None
        allowed = np.ones((len(records), choices), bool)
        allowed[list(masked)] = ~np.array(list(masked.values()))
        return allowed


def write_actions(step_input: Any, key: str, actions: Actions) -> None:
    action_list = step_input.behaviors.add(key=key).value
    continuous = np.ascontiguousarray(actions.continuous, "<f4")
    choices = actions.discrete.ravel().tolist()
    if not len(continuous) or (choices and not 0 <= min(choices) <= max(choices) < _ONE_BYTE):
        for floats, discrete in zip(continuous, actions.discrete.tolist(), strict=True):
            action_list.actions.add(continuous=floats.tobytes(), discrete=discrete)
        return
    # Every action then has the same length, so they are the rows of one array.
    blank, floats_at, choices_at = _action_layout(continuous.shape[1], actions.discrete.shape[1])
    rows = blank.repeat(len(continuous), axis=0)
    if continuous.size:
        rows[:, floats_at] = continuous.view(np.uint8)
    if choices:
        rows[:, choices_at] = actions.discrete
    action_list.MergeFromString(rows.tobytes())


@functools.cache
def _action_layout(continuous: int, branches: int) -> tuple[Array, slice, slice]:
    """The [1, length] bytes of a list of one action of zeros, and where its floats and its choices lie."""
    blank = ActionList(actions=[{"continuous": bytes(4 * continuous), "discrete": [0] * branches}])
    data = blank.SerializeToString()
    blank.actions[0].ClearField("continuous")
    floats_end = len(data) - blank.actions[0].ByteSize()
    floats_at = slice(floats_end - 4 * continuous, floats_end)
    choices_at = slice(len(data) - branches, len(data))
    return np.frombuffer(data, np.uint8)[None], floats_at, choices_at


def write_records(records: Any, spec: BehaviorSpec, rows: Rows, *, done: bool) -> None:
    if not len(rows):
        return
    added = [
        records.add(id=agent, reward=reward)
        for agent, reward in zip(rows.ids.tolist(), rows.reward.tolist(), strict=True)
    ]
    for sensor, values in zip(spec.sensors, rows.observations, strict=True):
        described = {"shape": sensor.shape, "axis_properties": _AXES[sensor.kind], "name": sensor.name}
        is_image = sensor.kind == "image"
        constant = Record(observations=[{**described, "type": int(sensor.goal), "compression": int(is_image)}])
        template = constant.observations[0]
        field = "png" if is_image else "floats"
        encoded = map(encode_png, values) if is_image else packed_floats(values)
        for record, data in zip(added, encoded, strict=True):
            setattr(template, field, data)
            record.MergeFrom(constant)
    for field, column in (("group", rows.group), ("group_reward", rows.group_reward)):
        if column is not None:
            for record, value in zip(added, column.tolist(), strict=True):
                setattr(record, field, value)
    if rows.mask is not None:
        for record, forbidden in zip(added, (~rows.mask).tolist(), strict=True):
            record.forbidden.extend(forbidden)
    if done:
        for record, terminated in zip(added, rows.terminated.tolist(), strict=True):
            record.done = True
            record.interrupted = not terminated


def describe_brain(key: str, actions: ActionSpec) -> dict[str, Any]:
    layout = {"continuous": actions.continuous, "branch_count": len(actions.branches), "branches": actions.branches}
    return {"key": key, "is_training": True, "actions": layout}
