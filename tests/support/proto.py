"""Unity's messages written and read by field number, with no help from the product's definitions."""

import io
import struct
from collections import defaultdict
from uuid import UUID

import numpy as np
from PIL import Image


def varint(number):
    number, data = number % 2**64, bytearray()
    while number >= 128:
        number, low = divmod(number, 128)
        data.append(low | 128)
    return bytes([*data, number])


def field(number, value):
    """A list is repeated and not packed. None is left out."""
    if value is None or isinstance(value, list):
        return b"".join(field(number, each) for each in value or [])
    if isinstance(value, float):
        return varint(number << 3 | 5) + struct.pack("<f", value)
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else message(value) if isinstance(value, dict) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def message(fields):
    return b"".join(field(number, value) for number, value in fields.items())


def read_varint(stream):
    number, shift = 0, 0
    while (byte := stream.read(1)[0]) >= 128:
        number, shift = number | (byte - 128) << shift, shift + 7
    return number | byte << shift


def varints(data):
    stream = io.BytesIO(data)
    while stream.tell() < len(data):
        yield read_varint(stream)


def fields(data):
    """Each field's values, as integers or bytes."""
    stream, found = io.BytesIO(data), defaultdict(list)
    while stream.tell() < len(data):
        number, kind = divmod(read_varint(stream), 8)
        found[number].append(read_varint(stream) if kind == 0 else stream.read(4 if kind == 5 else read_varint(stream)))
    return found


def png(pixels):
    """[3k, H, W] as k files."""
    stream = io.BytesIO()
    for start in range(0, len(pixels), 3):
        Image.fromarray(np.uint8(pixels[start : start + 3]).transpose(1, 2, 0)).save(stream, "PNG")
    return stream.getvalue()


def sensor(values=None, shape=None, *, compressed=None, mapping=None, properties=None, goal=False, name="eye"):
    floats = None if values is None else {1: np.asarray(values, "<f4").tobytes() or None}
    shape = list(np.shape(values) if shape is None else shape)
    return {
        1: shape,
        2: int(compressed is not None),
        3: compressed,
        4: floats,
        5: mapping,
        6: properties,
        7: goal,
        8: name,
    }


def record(agent, *sensors, reward=0.0, done=False, cut=False, forbidden=None, group=0, group_reward=0.0):
    return {7: float(reward), 8: done, 9: cut, 10: agent, 11: forbidden, 13: list(sensors), 14: group, 15: group_reward}


def brain(key, continuous=0, branches=()):
    return {7: key, 9: {1: continuous, 2: len(branches), 3: list(branches)}}


def hello(protocol="1.5.0", package="3.0.0"):
    return message({1: {1: 200}, 2: {2: {1: "AcademySingleton", 2: protocol, 7: package}}})


def step(records, brains=(), side=b""):
    output = {2: [{1: key, 2: {1: each}} for key, each in records.items()], 3: side}
    return message({1: {1: 200}, 2: {1: output, 2: {5: list(brains)} if brains else None}})


READY, GOODBYE = message({1: {1: 200}}), message({1: {1: 400}})


def text(value):
    return struct.pack("<i", len(value)) + value.encode()


def frame(channel, payload):
    return UUID(channel).bytes_le + struct.pack("<i", len(payload)) + payload


def statistic(name, value, aggregation):
    return frame("a1d8f7b7-cec8-50f9-b78b-d3e165a78520", text(name) + struct.pack("<fi", value, aggregation))


class Reply:
    """`actions` maps each key to a list of (continuous, discrete)."""

    def __init__(self, data):
        top = fields(data)
        self.status = fields(top[1][0])[1][0]
        body = fields(b"".join(top[3]))
        self.has_step, self.welcome = bool(body[1]), fields(b"".join(body[2]))
        order = fields(b"".join(body[1]))
        self.resets, self.side, self.actions = order[4] == [1], b"".join(order[5]), {}
        for entry in map(fields, order[1]):
            self.actions[entry[1][0].decode()] = [
                (np.frombuffer(b"".join(action[6]), "<f4").tolist(), list(varints(b"".join(action[7]))))
                for action in map(fields, fields(entry[2][0])[1])
            ]
