"""Unity's `.demo` format: a header, the behaviour's description, and then one agent's records.

Unity writes a record when the agent asks for a decision, so the action in a record answered the record before it.
"""

import logging
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from gambol.core.errors import InputError
from gambol.core.specs import ActionSpec, BehaviorSpec
from gambol.core.steps import Actions, Rows
from gambol.core.types import Array
from gambol.experience.demonstrations.data import Demonstrations, checked, require_small
from gambol.wire.messages import Brain, DemoHeader, DemoRecord, Malformed, Message, parse
from gambol.wire.observations import Dialect, SensorDecoder
from gambol.wire.records import MAX_SENSORS, describe_brain, read_action_spec, split_key, write_records

log = logging.getLogger(__name__)

_HEADER_BYTES = 33
MAX_RECORDS = 10_000_000
MAX_RECORD_BYTES = 256 << 20


class _CutOff(Malformed):
    """The bytes ran out."""


def _messages(data: bytes, place: int) -> Iterator[bytes]:
    """Each follows its length, as a varint."""
    while True:
        size = 0
        for shift in range(0, 36, 7):
            if place >= len(data):
                raise _CutOff
            size, place = size | (data[place] & 127) << shift, place + 1
            if data[place - 1] < 128:
                break
        if size > MAX_RECORD_BYTES:
            raise Malformed(f"a record declares {size:,} bytes, over the limit of {MAX_RECORD_BYTES >> 20} MiB")
        if place + size > len(data):
            raise _CutOff
        yield data[place : place + size]
        place += size


def _framed(message: Any) -> bytes:
    data, prefix = message.SerializeToString(), bytearray()
    size = len(data)
    while size > 127:
        prefix.append(size & 127 | 128)
        size >>= 7
    return bytes([*prefix, size]) + bytes(data)


def read_demo(data: bytes, label: str) -> Demonstrations:
    if not data:
        raise InputError(f"{label} is empty. Record it again.")
    foreign = InputError(f"{label} is not a Unity recording. Give a .demo file that a Demonstration Recorder wrote.")
    if data[0] >= _HEADER_BYTES or data[1:2] not in (b"", b"\x08", b"\x12"):
        raise foreign
    messages = _messages(data, _HEADER_BYTES)
    records: list[Any] | None = None
    try:
        header, brain = parse(DemoHeader, next(_messages(data, 0))), parse(Brain, next(messages))
        if header.version not in (0, 1) or header.steps < 0 or not brain.key:
            raise foreign
        records = []
        if header.steps > MAX_RECORDS:
            raise Malformed(f"it declares {header.steps:,} records, over the limit of {MAX_RECORDS:,}")
        # The count is written last, so an interrupted recording says 0 and ends anywhere.
        with suppress(*[Malformed] * (not header.steps)):
            for message in islice(messages, header.steps or MAX_RECORDS):
                if not (record := parse(DemoRecord, message)).agent.observations:
                    raise Malformed(f"record {len(records)} has no observations")
                records.append(record)
        if not records:
            raise InputError(f"{label} is empty: it holds no records. In Unity, tick Record, and let the agent play.")
        if not header.steps:
            log.warning(f"{label} was not closed properly. {len(records):,} records were recovered.")
        return checked(_assemble(label, brain, records))
    except _CutOff:
        where = "in its header" if records is None else f"after {len(records):,} of its {header.steps:,} records"
        raise InputError(f"{label} is cut off {where}. Copy it again.") from None
    except Malformed as error:
        raise foreign if records is None else InputError(f"{label} is damaged: {error}.") from None


def _assemble(label: str, brain: Any, records: list[Any]) -> Demonstrations:
    agents, actions = [record.agent for record in records], read_action_spec(brain)
    if len(agents[0].observations) > MAX_SENSORS or len({len(agent.observations) for agent in agents}) > 1:
        raise Malformed(f"its records do not all have the same sensors, up to {MAX_SENSORS}")
    # The file does not name its package. Where nothing else tells, the channels are the shorter end.
    decoders = [
        SensorDecoder(each, Dialect((2,) if each.shape[-1:] < each.shape[:1] else (4, 1)))
        for each in agents[0].observations
    ]
    spec = BehaviorSpec(tuple(each.spec for each in decoders), actions)
    row_bytes = (
        actions.choices
        + 8 * (actions.continuous + len(actions.branches))
        + sum(s.size * s.dtype.itemsize for s in spec.sensors)
    )
    require_small(label, len(records) * row_bytes, "its records would take")

    done = np.array([agent.done for agent in agents])
    sources = np.flatnonzero(~done[:-1])
    if not len(sources):
        raise InputError(f"{label} is empty: it holds no whole step. Record it again, for longer.")
    rows = np.union1d(sources, sources + 1)
    ends = np.setdiff1d(sources + 1, sources)
    # The oldest files were converted with each action beside its own observation, and so end without one.
    shift = int(records[-1].action.ByteSize() > 0)
    masks = np.ones((len(rows), actions.choices), bool)
    for row, index in enumerate(rows):
        if len(agents[index].forbidden) == actions.choices:
            masks[row] = np.logical_not(agents[index].forbidden)
    return Demonstrations(
        split_key(brain.key)[0],
        label,
        spec,
        tuple(each.decode([agents[row].observations[index] for row in rows]) for index, each in enumerate(decoders)),
        masks,
        _actions([records[index + shift].action for index in sources], actions),
        np.array([agents[index + 1].reward + agents[index + 1].group_reward for index in sources], np.float64)
        .clip(-3e38, 3e38)
        .astype(np.float32),
        np.diff(np.searchsorted(sources, ends), prepend=0),
        np.array([agents[index].done and not agents[index].interrupted for index in ends], bool),
        done[ends],
        records=len(records),
    )


def _actions(messages: list[Any], spec: ActionSpec) -> Actions:
    """Older files keep all of them as floats, in one field."""
    values = [[*each.continuous, *each.discrete] or each.old[:] for each in messages]
    width = spec.continuous + len(spec.branches)
    if any(len(each) != width for each in values):
        raise Malformed(f"its actions are not the {spec} that it declares")
    table: Array = np.array(values, np.float64).reshape(len(values), width)
    choices = np.nan_to_num(table[:, spec.continuous :], nan=-1).clip(-1, 2**31)
    return Actions(table[:, : spec.continuous].astype(np.float32), choices.astype(np.int64))


def write_demo(demonstrations: Demonstrations) -> bytes:
    """Continuous actions are brought to Unity's range of -1 to 1."""
    actions = demonstrations.spec.actions
    spec = BehaviorSpec(demonstrations.spec.sensors, ActionSpec.unit(actions.continuous, actions.branches))
    data = demonstrations.fitted(spec, "the file")
    count, outcomes = len(data.masks), data.rows + 1
    rewards = np.zeros(count, np.float32)
    rewards[outcomes] = data.rewards
    holder = Message().output.step.behaviors.add().value.records
    write_records(
        holder, spec, Rows(np.zeros(count, np.int64), data.observations, rewards, mask=data.masks), done=False
    )
    for row, terminated in zip(outcomes[data.last].tolist(), data.terminated.tolist(), strict=True):
        holder[row].done, holder[row].interrupted = True, not terminated
    taken = [np.zeros((count, each.shape[1]), each.dtype) for each in data.actions]
    taken[0][outcomes], taken[1][outcomes] = data.actions
    records = (
        DemoRecord(agent=agent, action={"continuous": continuous, "discrete": discrete})
        for agent, continuous, discrete in zip(holder, *(each.tolist() for each in taken), strict=True)
    )
    name = data.name.encode()[:12].decode(errors="ignore")
    header = DemoHeader(version=1, name=name, steps=count, episodes=len(data), mean_reward=data.returns.mean())
    brain = Brain(**describe_brain(f"{data.name}?team=0", spec.actions))
    return b"".join([_framed(header).ljust(_HEADER_BYTES, b"\0"), _framed(brain), *map(_framed, records)])
