"""Unity's `.demo` format: a header, the behaviour's description, and then one agent's records.

Unity writes a record when the agent asks for a decision, so the action in a record answered the record before it.
"""

import io
import logging
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

from gambol.buffers.demonstrations.data import Demonstrations, require_small
from gambol.core.errors import InputError
from gambol.core.specs import ActionSpec, BehaviorSpec
from gambol.core.steps import Actions, Rows
from gambol.core.types import Array
from gambol.protocols.unity.messages import Brain, DemoHeader, DemoRecord, Malformed, Message, parse
from gambol.protocols.unity.observations import Dialect, SensorDecoder
from gambol.protocols.unity.records import MAX_SENSORS, describe_brain, read_action_spec, split_key, write_records

log = logging.getLogger(__name__)

_HEADER_BYTES = 33
_AT_ONCE = 64  # A parsed record takes many times the memory of its arrays.
MAX_RECORDS = 10_000_000
MAX_RECORD_BYTES = 256 << 20


class _CutOff(Malformed):
    """The file ends in the middle of a message."""


def _messages(file: BinaryIO, place: int) -> Iterator[bytes]:
    """The messages from byte `place` on. Each is prefixed by its length, as a varint."""
    end = file.seek(0, io.SEEK_END)
    file.seek(place)
    while True:
        size = 0
        for shift in range(0, 36, 7):
            byte = file.read(1)
            if not byte:
                raise _CutOff
            size |= (byte[0] & 127) << shift
            place += 1
            if byte[0] < 128:
                break
        if size > MAX_RECORD_BYTES:
            raise Malformed(f"a record declares {size:,} bytes, over the limit of {MAX_RECORD_BYTES >> 20} MiB")
        place += size
        if place > end:
            raise _CutOff
        yield file.read(size)


def _framed(message: Any) -> bytes:
    data = message.SerializeToString()
    prefix = bytearray()
    size = len(data)
    while size > 127:
        prefix.append(size & 127 | 128)
        size >>= 7
    return bytes([*prefix, size]) + bytes(data)


def _is_before_pairs(messages: Iterator[bytes]) -> bool:
    """A record is now a pair, with fields 1 and 2. It was once the agent's fields alone, which had no sensors."""
    with suppress(Malformed):
        record = next(messages)
        fields: Any = UnknownFieldSet(parse(Empty, record))
        numbers = {field.field_number for field in fields}
        if numbers - {1, 2}:
            return bool(max(numbers) <= 13)
        agent = parse(DemoRecord, record).agent
        return not agent.observations and len(UnknownFieldSet(agent)) > 0
    return False


def read_demo(file: BinaryIO, label: str) -> Demonstrations:
    """It is read twice: to count the records, and then to decode them into arrays of that size."""
    start = file.read(2)
    foreign = InputError(f"{label} is not a Unity recording. Give a .demo file that a Demonstration Recorder wrote.")
    if not start or start[0] >= _HEADER_BYTES or start[1:] not in (b"", b"\x08", b"\x12"):
        raise foreign
    count = -1
    try:
        header = parse(DemoHeader, next(_messages(file, 0)))
        brain = parse(Brain, next(_messages(file, _HEADER_BYTES)))
        first = file.tell()
        if header.version not in (0, 1) or header.steps < 0 or not brain.key:
            raise foreign
        count = 0
        if _is_before_pairs(_messages(file, first)):
            raise InputError(
                f"{label} was recorded by ML-Agents 0.11 or earlier, whose format no later version reads. Record it "
                "again with the package that the game has now."
            )
        messages = _messages(file, first)
        if header.steps > MAX_RECORDS:
            raise Malformed(f"it declares {header.steps:,} records, over the limit of {MAX_RECORDS:,}")
        # The count is written last, so an interrupted recording says 0 and ends anywhere.
        try:
            for message in islice(messages, header.steps or MAX_RECORDS):
                if not parse(DemoRecord, message).agent.observations:
                    raise Malformed(f"record {count} has no observations")
                count += 1
        except Malformed:
            if header.steps:
                raise
        if not count:
            raise InputError(f"{label} is empty: it holds no records. In Unity, tick Record, and let the agent play.")
        if not header.steps:
            log.warning(f"{label} was not closed properly. {count:,} records were recovered.")
        table = _decode(label, _messages(file, first), count, read_action_spec(brain))
        return _assemble(label, brain, table)
    except _CutOff:
        where = "in its header" if count < 0 else f"after {count:,} of its {header.steps:,} records"
        raise InputError(f"{label} is cut off {where}. Copy it again.") from None
    except Malformed as error:
        if count < 0:
            raise foreign from None
        raise InputError(f"{label} is damaged: {error}.") from None


class _Table(NamedTuple):
    """A row for each record. `widths` counts the numbers in its action, which is zeros if they do not fit."""

    spec: BehaviorSpec
    observations: list[Array]
    masks: Array
    actions: Array
    widths: Array
    rewards: Array
    done: Array
    interrupted: Array


def _guess_dialect(observation: Any) -> Dialect:
    """The file does not name its package. Where nothing else tells, the channels are the shorter end."""
    channels_last = observation.shape[-1:] < observation.shape[:1]
    return Dialect((2,) if channels_last else (4, 1))


def _decode(label: str, messages: Iterator[bytes], count: int, actions: ActionSpec) -> _Table:
    first = next(messages)
    sensors = parse(DemoRecord, first).agent.observations
    uneven = Malformed(f"its records do not all have the same sensors, up to {MAX_SENSORS}")
    if len(sensors) > MAX_SENSORS:
        raise uneven
    decoders = [SensorDecoder(each, _guess_dialect(each)) for each in sensors]
    spec = BehaviorSpec(tuple(each.spec for each in decoders), actions)
    width = actions.continuous + len(actions.branches)
    row_bytes = actions.choices + 8 * width + sum(each.size * each.dtype.itemsize for each in spec.sensors)
    require_small(label, count * row_bytes, "its records would take")
    for decoder, sensor in zip(decoders, sensors, strict=True):
        decoder.decode([sensor])  # A shape must be borne out once, before room is made for it in every record.
    table = _Table(
        spec,
        observations=[np.empty((count, *each.shape), each.dtype) for each in spec.sensors],
        masks=np.ones((count, actions.choices), bool),
        actions=np.zeros((count, width), np.float32),
        widths=np.zeros(count, np.int32),
        rewards=np.zeros(count, np.float32),
        done=np.zeros(count, bool),
        interrupted=np.zeros(count, bool),
    )
    messages = chain([first], messages)
    for start in range(0, count, _AT_ONCE):
        records = [parse(DemoRecord, each) for each in islice(messages, min(_AT_ONCE, count - start))]
        for row, record in enumerate(records, start):
            agent, action = record.agent, record.action
            if len(agent.observations) != len(decoders):
                raise uneven
            values = [*action.continuous, *action.discrete] or action.old[:]  # Older files keep all as floats.
            table.widths[row] = len(values)
            table.done[row] = agent.done
            table.interrupted[row] = agent.interrupted
            table.rewards[row] = min(max(agent.reward + agent.group_reward, -3e38), 3e38)
            if len(values) == width:
                table.actions[row] = values
            if len(agent.forbidden) == actions.choices:
                table.masks[row] = np.logical_not(agent.forbidden)
        for index, (decoder, column) in enumerate(zip(decoders, table.observations, strict=True)):
            column[start : start + _AT_ONCE] = decoder.decode([each.agent.observations[index] for each in records])
    return table


def _assemble(label: str, brain: Any, table: _Table) -> Demonstrations:
    done = table.done
    n = table.spec.actions.continuous
    source = np.append(~done[:-1], False)
    if not source.any():
        raise InputError(f"{label} is empty: it holds no whole step. Record it again, for longer.")
    outcome = np.roll(source, 1)
    kept = source | outcome
    ends = outcome & ~source
    # The oldest files were converted with each action beside its own observation, and so end without one.
    answers = outcome if table.widths[-1] else source
    if (table.widths[answers] != table.actions.shape[1]).any():
        raise Malformed(f"its actions are not the {table.spec.actions} that it declares")
    choices = np.nan_to_num(table.actions[answers, n:], nan=-1).clip(-1, 2**31).astype(np.int64)
    return Demonstrations(
        split_key(brain.key)[0],
        label,
        table.spec,
        tuple(each if kept.all() else each[kept] for each in table.observations),
        table.masks[kept],
        Actions(table.actions[answers, :n], choices),
        table.rewards[outcome],
        np.flatnonzero(ends) - np.flatnonzero(source & ~outcome),
        (done & ~table.interrupted)[ends],
        done[ends],
        records=len(done),
        action_records=np.flatnonzero(answers),
    )


def write_demo(demonstrations: Demonstrations) -> bytes:
    """Continuous actions are brought to Unity's range of -1 to 1."""
    actions = demonstrations.spec.actions
    if actions.continuous and not demonstrations.declared:
        raise InputError(
            f"A .demo file holds actions from -1 to 1, and {demonstrations.label} does not say what their bounds are. "
            "Write an .npz file."
        )
    spec = BehaviorSpec(demonstrations.spec.sensors, ActionSpec.unit(actions.continuous, actions.branches))
    data = demonstrations.fitted(spec, "the file")
    count = len(data.masks)
    outcomes = data.rows + 1
    rewards = np.zeros(count, np.float32)
    rewards[outcomes] = data.rewards
    holder = Message().output.step.behaviors.add().value.records
    rows = Rows(np.zeros(count, np.int64), data.observations, rewards, mask=data.masks)
    write_records(holder, spec, rows, done=False)
    for row, terminated in zip(outcomes[data.last].tolist(), data.terminated.tolist(), strict=True):
        holder[row].done = True
        holder[row].interrupted = not terminated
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
