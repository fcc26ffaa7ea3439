import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from gambol.core.specs import ActionSpec
from gambol.core.steps import Actions
from gambol.envs.unity.conversation import Conversation
from gambol.protocols.unity.messages import Malformed, Message, parse
from gambol.protocols.unity.side_channels import IncomingMessage, OutgoingMessage

from support import proto
from support.proto import brain, png, record, sensor
from support.runs import SAMPLES, needs_samples

KEY = "B?team=0"
PICTURE = np.arange(24).reshape(3, 2, 4)  # Channels, rows, columns.
LAST = PICTURE.transpose(1, 2, 0)


def read(data, package="3.0.0", order="auto", worker=0):
    return Conversation(parse(Message, proto.hello(package=package)), worker, order).read(parse(Message, data))


def decode(*records, layout=None, **options):
    ((decoder, steps),) = read(proto.step({KEY: list(records)}, [layout or brain(KEY, 1)]), **options)
    return decoder.spec, steps


def seen(observation, **options):
    return decode(record(0, observation), **options)[1].deciding.observations[0][0]


def test_records_become_ended_and_deciding_rows():
    spec, (ended, deciding, _) = decode(
        record(4, sensor([1]), reward=2, done=True, cut=True, group=3, group_reward=0.5),
        record(4, sensor([2]), forbidden=[True, False, False, False, True]),
        record(0, sensor([3]), reward=-1, forbidden=[True]),  # Another length means no mask.
        layout=brain(KEY, 2, [2, 3]),
        worker=2,
    )
    assert spec.actions == ActionSpec.unit(2, (2, 3))
    expected = {"ids": [20000000004], "observations": [[[1]]], "reward": [2], "truncated": [True], "extras": {}}
    np.testing.assert_equal(ended.to_state(), expected | {"group": [20000000003], "group_reward": [0.5]})
    assert deciding.ids.tolist() == [20000000004, 20000000000] and deciding.reward.tolist() == [0, -1]
    assert deciding.mask.tolist() == [[False, True, True, True, False], [True] * 5]


@pytest.mark.parametrize(("old", "actions"), [({3: [4], 6: 1}, (4, ())), ({3: [4, 2]}, (0, (4, 2)))])
def test_deprecated_action_fields_are_the_fallback(old, actions):
    assert decode(record(0, sensor([1])), layout={7: KEY, **old})[0].actions == ActionSpec.unit(*actions)


def test_floats_may_be_unpacked_and_unknown_fields_are_skipped():
    assert seen({1: [2], 4: {1: [1.5, 2.5]}, 99: "future"}).tolist() == [1.5, 2.5]


def test_entities_goals_and_empty_sensors():
    spec, steps = decode(record(0, sensor([[1, 2], [0, 0]], properties=[4, 1]), sensor([1], goal=True), sensor([])))
    assert [(each.kind, each.shape, each.goal) for each in spec.sensors] == [
        ("entities", (2, 2), False),
        ("vector", (1,), True),
        ("vector", (0,), False),
    ]
    assert steps.deciding.observations[0].tolist() == [[[1, 2], [0, 0]]]


@pytest.mark.parametrize(
    ("package", "order", "observation"),
    [
        ("2.0.1", "auto", sensor(LAST, properties=[2, 2, 1])),
        ("2.0.1", "auto", sensor(LAST)),
        ("3.0.0-exp.1", "auto", sensor(LAST, PICTURE.shape, properties=[1, 2, 2])),
        ("4.0.0", "auto", sensor(LAST, PICTURE.shape, properties=[1, 2, 2])),
        ("4.0.1", "auto", sensor(PICTURE, properties=[1, 2, 2])),
        ("4.0.0", "chw", sensor(PICTURE, properties=[1, 2, 2])),
        ("4.1.0", "hwc", sensor(LAST, PICTURE.shape)),
        ("2.0.1", "auto", sensor(shape=LAST.shape, compressed=png(PICTURE), properties=[2, 2, 1])),
        ("3.0.0", "auto", sensor(shape=LAST.shape, compressed=png(PICTURE))),
        ("2.0.1", "auto", sensor(shape=PICTURE.shape, compressed=png(PICTURE), mapping=[0, 1, 2])),
    ],
)
def test_every_layout_gives_the_same_picture(package, order, observation):
    assert seen(observation, package=package, order=order).tolist() == PICTURE.tolist()


@pytest.mark.parametrize(
    ("sent", "mapping", "expected"),
    [
        ([10, 20, 60], None, [30]),
        ([1, 2, 3, 4, 5, 6], None, [1, 2, 3, 4]),
        ([1, 2, 3, 10, 10, 10], [0, 0, 0, 1, 1, 1], [2, 10]),
        ([1, 2, 3], [1, -1, 0], [3, 1]),
        # A stack of two 4-channel grids, whose unseen frame is one blank file rather than two.
        ([0, 0, 0, 1, 2, 3, 4, 9, 9], [0, 1, 2, 3, -1, -1, 4, 5, 6, 7, -1, -1], [0, 0, 0, 0, 1, 2, 3, 4]),
    ],
)
def test_png_channels_are_mapped(sent, mapping, expected):
    data = png(np.reshape(sent, (-1, 1, 1)))
    picture = seen(sensor(shape=(len(expected), 1, 1), compressed=data, mapping=mapping, properties=[1, 2, 2]))
    assert picture.dtype == np.uint8 and picture.ravel().tolist() == expected


@given(arrays(np.uint8, array_shapes(min_dims=3, max_dims=3, max_side=7)))
def test_any_picture_survives_png(pixels):
    padded = np.concatenate([pixels, np.zeros((-len(pixels) % 3, *pixels.shape[1:]))])
    mapping = [*range(len(pixels)), *[-1] * (len(padded) - len(pixels))]
    decoded = seen(sensor(shape=pixels.shape, compressed=png(padded), mapping=mapping, properties=[1, 2, 2]))
    assert decoded.tolist() == pixels.tolist()


@given(arrays(np.float32, array_shapes(min_dims=2, max_dims=2, max_side=70), elements=st.floats(width=32)))
def test_any_floats_survive(values):
    steps = decode(*(record(agent, sensor(row)) for agent, row in enumerate(values)))[1]
    np.testing.assert_array_equal(steps.deciding.observations[0], values)


@given(
    st.integers(1, 4),
    st.sampled_from([0, 1, 29, 31, 32, 40]),  # Around where a length takes a second byte.
    st.sampled_from([0, 1, 3, 130]),
    st.sampled_from([2, 128, 129, 300]),
)
def test_any_actions_reach_the_player(agents, continuous, branches, choices):
    floats = np.random.default_rng(0).standard_normal((continuous, agents), np.float32).T
    chosen = (choices - 1 - np.arange(agents * branches).reshape(agents, branches)) % choices
    conversation = Conversation(parse(Message, proto.hello()), 0, "auto")
    reply = proto.Reply(conversation.reply({KEY: Actions(floats, chosen)}, b""))
    assert reply.actions == {KEY: list(zip(floats.tolist(), chosen.tolist(), strict=True))}


def test_each_picture_is_read_by_its_own_mapping():
    pictures = [sensor(shape=PICTURE.shape, compressed=png(PICTURE), mapping=each) for each in ([0, 1, 2], [2, 1, 0])]
    steps = decode(record(0, pictures[0]), record(1, pictures[1]))[1]
    assert steps.deciding.observations[0].tolist() == [PICTURE.tolist(), PICTURE[::-1].tolist()]


def camera(data, shape=PICTURE.shape, **more):
    return record(0, sensor(shape=shape, compressed=data, properties=[1, 2, 2], name="Camera", **more))


def claiming(width, height):
    header = b"IHDR" + struct.pack(">II", width, height) + png(PICTURE)[24:29]
    return png(PICTURE)[:12] + header + struct.pack(">I", zlib.crc32(header)) + png(PICTURE)[33:]


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([camera(png(PICTURE)[:-20])], r"sensor 0 \('Camera'\) of behavior 'B\?team=0', its PNG is cut short"),
        ([camera(png(PICTURE)[:41] + bytes(8) + png(PICTURE)[49:])], "PNG is broken"),
        ([camera(b"")], "holds no PNG"),
        ([camera(png(PICTURE) * 2)], "more than the 1 PNG"),
        ([camera(claiming(60_000, 60_000))], r"is \(60000, 60000\)"),
        ([camera(png(PICTURE), mapping=[0, 1, 7])], "mapping"),
        ([camera(png(PICTURE), (3, 9999, 9999))], "limit of 16,777,216 values"),
        ([camera(png(PICTURE), (3, 2000, 2000))] * 100, "1 GiB"),
        ([record(0, sensor([1, 2], [3]))], r"has 2 values, but its shape \[3\] needs 3"),
        ([record(0, {1: [1], 4: b"\x12\x04four"})], "has 0 values"),  # As long as one packed float.
        ([record(0, sensor(shape=[2**24, 1, 1], compressed=png(PICTURE), properties=[1, 2, 2]))], "16,384 for PNG"),
        ([record(0, sensor([1], [-1]))], "not that of a vector"),
        ([record(0, sensor([1])), record(1)], "do not all have 1 sensors"),
        ([record(0, sensor([1]))] * 2, "two decisions at once"),
    ],
)
def test_bad_records_are_named(records, message):
    with pytest.raises(Malformed, match=message):
        decode(*records)


def test_absurd_action_sizes_and_missing_brains_are_refused():
    with pytest.raises(Malformed, match="65,536"):
        decode(record(0), layout=brain(KEY, 2**31 - 1))
    with pytest.raises(Malformed, match="without its brain parameters"):
        read(proto.step({KEY: [record(0)]}))


def test_payloads_are_little_endian_and_give_defaults_past_their_end():
    data = bytes(OutgoingMessage().write_bool(True).write_int32(-2).write_string("hi").write_float32_list([1.0]))
    assert data == b"\1" + b"\xfe\xff\xff\xff" + b"\2\0\0\0hi" + b"\1\0\0\0\0\0\x80\x3f"
    message = IncomingMessage(data)
    assert (message.read_bool(), message.read_int32(), message.read_string()) == (True, -2, "hi")
    assert (message.read_float32_list(), message.read_float32(7), message.read_string()) == ([1], 7, "")


@needs_samples
@pytest.mark.parametrize(
    ("name", "package", "shapes", "actions", "ends"),
    [
        ("testhybridvis", "3.0.0", [(3, 84, 84), (1,)], (3, (2,)), 0),
        ("testdcvis", "3.0.0", [(3, 84, 84), (0,)], (0, (3, 3, 3, 2)), 0),
        ("ExpertPyramid", "1.0.0", [(56,), (56,), (56,), (4,)], (0, (5,)), 9),
        ("MoveToTargetDemo", "2.0.1", [(4,)], (2, ()), 110),
    ],
)
def test_records_written_by_real_unity_decode(name, package, shapes, actions, ends):
    stream = io.BytesIO((SAMPLES / "demos" / f"{name}.demo").read_bytes())
    count = proto.fields(stream.read(proto.read_varint(stream)))[3][0]
    stream.seek(33)
    layout = stream.read(proto.read_varint(stream)) + proto.field(7, KEY)
    records = [proto.fields(stream.read(proto.read_varint(stream)))[1][0] for _ in range(count)]
    spec, steps = decode(*(each + proto.field(10, i) for i, each in enumerate(records)), layout=layout, package=package)
    assert ([each.shape for each in spec.sensors], spec.actions) == (shapes, ActionSpec.unit(*actions))
    assert (len(steps.ended), len(steps.deciding)) == (ends, count - ends) and steps.deciding.observations[0].any()
