"""Side-channel frames, their payloads, and the channels that every game has."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self
from uuid import UUID

from gambol.core.errors import InputError
from gambol.core.samplers import Sampler
from gambol.core.world import Statistic
from gambol.protocols.unity.messages import Malformed

ENGINE = UUID("e951342c-4f7e-11ea-b238-784f4387d1f7")
PARAMETERS = UUID("534c891e-810f-11ea-a9d0-822485860400")
STATISTICS = UUID("a1d8f7b7-cec8-50f9-b78b-d3e165a78520")
FLOAT_PROPERTIES = UUID("60ccf7d0-4f7e-11ea-b238-784f4387d1f7")

_HEADER = struct.Struct("<16si")
_SAMPLERS: tuple[Any, ...] = ("uniform", "gaussian", "intervals")
_AGGREGATIONS: tuple[Any, ...] = ("mean", "latest", "sum", "histogram")


class OutgoingMessage:
    """Builds a payload that Unity's `IncomingMessage` reads. Each method returns the message."""

    def __init__(self) -> None:
        self._data = bytearray()

    def write_bool(self, value: bool) -> Self:
        return self._write("?", value)

    def write_int32(self, value: int) -> Self:
        return self._write("i", value)

    def write_float32(self, value: float) -> Self:
        return self._write("f", value)

    def write_float32_list(self, values: Sequence[float]) -> Self:
        return self._write(f"i{len(values)}f", len(values), *values)

    def write_string(self, text: str) -> Self:
        if not text.isascii():
            raise InputError(f"Unity's side channels carry only ASCII text, and {text!r} is not. Rename it.")
        return self._write(f"i{len(text)}s", len(text), text.encode())

    def _write(self, layout: str, *values: Any) -> Self:
        try:
            self._data += struct.pack(f"<{layout}", *values)
        except (struct.error, OverflowError) as error:
            raise InputError(f"{values} cannot be sent to Unity, which takes 32-bit numbers ({error}).") from None
        return self

    def __bytes__(self) -> bytes:
        return bytes(self._data)


class IncomingMessage:
    """Reads a payload from Unity's `OutgoingMessage`. Past its end, each method gives its default."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._position = 0

    def read_bool(self, default: bool = False) -> bool:
        return bool(self._read("?", default))

    def read_int32(self, default: int = 0) -> int:
        return int(self._read("i", default))

    def read_float32(self, default: float = 0.0) -> float:
        return float(self._read("f", default))

    def read_float32_list(self) -> list[float]:
        return [value for (value,) in struct.iter_unpack("<f", self._counted(4))]

    def read_string(self) -> str:
        return self._counted(1).decode(errors="replace")

    def _read(self, layout: str, default: Any) -> Any:
        start = self._position
        self._position += struct.calcsize(layout)
        if self._position > len(self._data):
            return default
        return struct.unpack_from(f"<{layout}", self._data, start)[0]

    def _counted(self, item_size: int) -> bytes:
        size = self.read_int32() * item_size
        start = self._position
        self._position += size
        if size < 0 or (size and self._position > len(self._data)):
            raise Malformed(f"a side-channel payload of {len(self._data)} bytes declares a part of {size}")
        return self._data[start : self._position]

    def __bytes__(self) -> bytes:
        return self._data


def frame(channel: UUID, payload: bytes | OutgoingMessage) -> bytes:
    data = bytes(payload)
    return _HEADER.pack(channel.bytes_le, len(data)) + data


def read_frames(data: bytes) -> Iterator[tuple[UUID, IncomingMessage]]:
    position = 0
    while position < len(data):
        if position + _HEADER.size > len(data):
            raise Malformed("the side-channel data ends inside a frame's header")
        channel, size = _HEADER.unpack_from(data, position)
        start = position + _HEADER.size
        position = start + size
        if size < 0 or position > len(data):
            raise Malformed(f"a side-channel frame declares {size} bytes, but {len(data) - start} follow")
        yield UUID(bytes_le=channel), IncomingMessage(data[start:position])


def engine_frames(
    *, width: int, height: int, quality_level: int, time_scale: float, target_frame_rate: int, capture_frame_rate: int
) -> bytes:
    def setting(kind: int) -> OutgoingMessage:
        return OutgoingMessage().write_int32(kind)

    payloads = (
        setting(0).write_int32(width).write_int32(height),
        setting(1).write_int32(quality_level),
        setting(2).write_float32(time_scale),
        setting(3).write_int32(target_frame_rate),
        setting(4).write_int32(capture_frame_rate),
    )
    return b"".join(frame(ENGINE, payload) for payload in payloads)


def parameter_frames(parameters: Iterable[tuple[str, Sampler]]) -> bytes:
    frames = []
    for name, sampler in parameters:
        payload = OutgoingMessage().write_string(name).write_int32(sampler.kind != "constant")
        if sampler.kind != "constant":
            payload.write_int32(sampler.seed % 2**31).write_int32(_SAMPLERS.index(sampler.kind))
        if sampler.kind == "intervals":
            payload.write_int32(len(sampler.numbers))
        for number in sampler.numbers:
            payload.write_float32(number)
        frames.append(frame(PARAMETERS, payload))
    return b"".join(frames)


def read_parameter(message: IncomingMessage) -> tuple[str, Sampler]:
    name = message.read_string()
    if not message.read_int32():
        return name, Sampler("constant", (message.read_float32(),))
    seed = message.read_int32()
    kind = _choice(_SAMPLERS, message.read_int32(), f"the sampler of {name!r}")
    if kind == "intervals":
        return name, Sampler(kind, tuple(message.read_float32_list()), seed)
    return name, Sampler(kind, (message.read_float32(), message.read_float32()), seed)


def read_statistic(message: IncomingMessage) -> Statistic:
    name = message.read_string()
    value = message.read_float32()
    return Statistic(name, value, _choice(_AGGREGATIONS, message.read_int32(), f"the aggregation of {name!r}"))


def _choice(options: tuple[Any, ...], index: int, what: str) -> Any:
    if not 0 <= index < len(options):
        raise Malformed(f"{what} is of the unknown kind {index}")
    return options[index]
