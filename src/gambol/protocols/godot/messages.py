"""What both protocols share: a message is a 4-byte little-endian length and its bytes, and the first are JSON."""

import json
from collections.abc import Mapping
from typing import Any, Protocol, TypeVar

from pydantic import BaseModel, ValidationError

from gambol.core.errors import WorldError
from gambol.core.specs import BehaviorSpec
from gambol.core.steps import Actions, Tick
from gambol.core.types import Array

MAX_MESSAGE_BYTES = 256 << 20
LENGTH_BYTES = 4

_Model = TypeVar("_Model", bound=BaseModel)


class Malformed(WorldError):
    """A message that breaks the protocol, or that does not fit what the game declared."""


class Conversation(Protocol):
    """One game's side of a protocol, with no sockets.

    Attributes:
        specs: the behaviours that it has declared so far.
        farewell: the message that makes the game quit.
    """

    specs: dict[str, BehaviorSpec]
    farewell: bytes

    def reset(self, seed: int) -> bytes:
        """The message that abandons every episode."""

    def answer(self, actions: Mapping[str, Actions]) -> bytes:
        """The message with the actions for the last tick."""

    def read(self, message: bytes) -> Tick | bytes:
        """The game's steps, or else a message that it needs first."""

    def open_episodes(self) -> dict[str, Array]:
        """By behaviour, the ids of the agents that are in one."""


def framed(message: bytes) -> bytes:
    return len(message).to_bytes(LENGTH_BYTES, "little") + message


def declared_length(header: bytes) -> int:
    length = int.from_bytes(header[:LENGTH_BYTES], "little")
    if length > MAX_MESSAGE_BYTES:
        raise Malformed(
            f"it begins with {bytes(header[:16])!r}, which is a length of {length:,} bytes, and the limit is "
            f"{MAX_MESSAGE_BYTES >> 20} MiB"
        )
    return length


def to_json(data: Mapping[str, Any]) -> bytes:
    return json.dumps(data, separators=(",", ":")).encode()


def from_json(message: bytes) -> dict[str, Any]:
    try:
        data = json.loads(message)
    except json.JSONDecodeError as error:
        near = error.doc[max(error.pos - 30, 0) : error.pos + 30]
        is_not_finite = error.doc[error.pos :].lstrip("-").startswith(("nan", "inf"))
        raise Malformed(
            f"{'a number is NaN or infinite' if is_not_finite else 'it is not JSON'}, at {near!r}"
        ) from None
    except (ValueError, RecursionError):
        raise Malformed(f"it is not JSON, and begins with {message[:30]!r}") from None
    if not isinstance(data, dict):
        raise Malformed(f"it is not a JSON object, and begins with {message[:30]!r}")
    return data


def checked(model: type[_Model], data: Any) -> _Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise Malformed(f"{place!r:.120} is {first['input']!r:.60} ({first['msg']})") from None


def greeting(for_addon: Mapping[str, Any]) -> bytes:
    """Two messages, framed. The plug-in ignores what is for our add-on, and the game's answer shows which it has."""
    handshake = {"type": "handshake", "major_version": "0", "minor_version": "7", "gambol": for_addon}
    return framed(to_json(handshake)) + framed(to_json({"type": "env_info"}))
