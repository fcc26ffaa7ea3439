"""The protocol with one player, from its handshake on. It uses no sockets or processes."""

from collections.abc import Mapping
from typing import Any

from gambol.core.errors import WorldError
from gambol.core.specs import ActionSpec
from gambol.core.steps import IDS_PER_WORKER, Actions, Steps
from gambol.core.version import VERSION
from gambol.protocols.unity.messages import (
    ALL_CAPABILITIES,
    CONTINUE,
    PROTOCOL_VERSION,
    RESET,
    Malformed,
    Message,
    version_numbers,
)
from gambol.protocols.unity.observations import Dialect
from gambol.protocols.unity.records import BehaviorDecoder, read_action_spec, write_actions

MAX_BEHAVIORS = 1024
MAX_REPLY_BYTES = 4 << 20  # Unity's limit, which we cannot lift.


class Incompatible(WorldError):
    """The player speaks another major version of the protocol."""


def is_handshake(message: Any) -> bool:
    return message.output.HasField("introduction") and not message.output.HasField("step")


class Conversation:
    """After `read`, `asking` lists (behaviour, key, number of deciding agents) for each key that needs actions."""

    def __init__(self, handshake: Any, worker: int, float_order: Any) -> None:
        introduction = handshake.output.introduction
        self.package = introduction.package_version[:40] or "unknown"
        if version_numbers(introduction.protocol_version)[:1] != version_numbers(PROTOCOL_VERSION)[:1]:
            raise Incompatible(
                f"has an incompatible version: it speaks protocol {introduction.protocol_version[:40]!r} (package "
                f"{self.package}), and Gambol speaks {PROTOCOL_VERSION}. Use com.unity.ml-agents 2.x to 4.x."
            )
        self._dialect = Dialect(version_numbers(self.package), float_order)
        self._offset = worker * IDS_PER_WORKER
        self._actions: dict[str, ActionSpec] = {}
        self._decoders: dict[str, BehaviorDecoder] = {}
        self.asking: list[tuple[str, str, int]] = []
        self.has_decided = False
        self._learn_brains(introduction)

    @staticmethod
    def welcome(seed: int, areas: int) -> bytes:
        welcome = {
            "seed": seed % 2**31,
            "protocol_version": PROTOCOL_VERSION,
            "package_version": VERSION,
            "capabilities": ALL_CAPABILITIES,
            "num_areas": areas,
        }
        return bytes(Message(header={"status": CONTINUE}, input={"welcome": welcome}).SerializeToString())

    def _learn_brains(self, introduction: Any) -> None:
        for brain in introduction.brains:
            self._actions[brain.key] = read_action_spec(brain)
            if len(self._actions) > MAX_BEHAVIORS:
                raise Malformed(f"there are more than the limit of {MAX_BEHAVIORS} behaviors and teams")

    def read(self, message: Any) -> list[tuple[BehaviorDecoder, Steps]]:
        """The steps of each key that has any records."""
        output = message.output
        if output.HasField("introduction"):
            self._learn_brains(output.introduction)
        found: dict[str, tuple[BehaviorDecoder, Steps]] = {}
        for entry in output.step.behaviors:
            key = entry.key
            records = entry.value.records
            if not records:
                continue
            if key in found or key not in self._actions:
                raise Malformed(f"behavior {key[:80]!r} is listed twice, or came without its brain parameters")
            if key not in self._decoders:
                self._decoders[key] = BehaviorDecoder(key, self._actions[key], records[0], self._dialect, self._offset)
            decoder = self._decoders[key]
            found[key] = decoder, decoder.decode(records)
        self.asking = []
        for key, (decoder, steps) in found.items():
            count = len(steps.deciding.ids)
            if count:
                self.asking.append((decoder.name, key, count))
        self.has_decided |= bool(self.asking)
        return list(found.values())

    def reply(self, actions: Mapping[str, Actions] | None, side_channel: bytes) -> bytes:
        """Actions by key, or with None an order to reset."""
        message = Message()
        message.header.status = CONTINUE
        step = message.input.step
        step.SetInParent()  # Even when empty, or Unity keeps waiting for the agents of this call.
        step.side_channel = side_channel
        if actions is None:
            step.command = RESET
        else:
            for key, each in actions.items():
                write_actions(step, key, each)
        data: bytes = message.SerializeToString()
        if len(data) > MAX_REPLY_BYTES:
            raise WorldError(
                f"Our answer to a player is {len(data):,} bytes, and Unity accepts only 4 MiB. Use fewer agents in "
                "each player, or smaller side-channel messages."
            )
        return data
