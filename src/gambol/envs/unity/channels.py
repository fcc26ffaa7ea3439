"""Side channels that users attach: their own, float properties, and raw bytes."""

from collections import deque
from uuid import UUID

from gambol.core.errors import InputError
from gambol.protocols.unity.side_channels import FLOAT_PROPERTIES, IncomingMessage, OutgoingMessage


class SideChannel:
    """Subclass this to talk to a `SideChannel` in the game that has the same id."""

    def __init__(self, channel_id: UUID | str) -> None:
        try:
            self.channel_id = UUID(str(channel_id))
        except ValueError:
            raise InputError(
                f"A side channel's id must be a UUID, but is {channel_id!r}. Copy the ChannelId of the game's channel."
            ) from None
        self.outbox: deque[bytes] = deque()

    def send(self, message: bytes | OutgoingMessage) -> None:
        """Queue a message for every player. It leaves with the next step."""
        self.outbox.append(bytes(message))

    def on_message(self, message: IncomingMessage, worker: int) -> None:
        """Called for each message from a player."""

    def greeting(self) -> list[bytes | OutgoingMessage]:
        """Messages for each player that connects or restarts, ahead of its first episode."""
        return []


class RawBytesChannel(SideChannel):
    def __init__(self, channel_id: UUID | str) -> None:
        super().__init__(channel_id)
        self._received: list[bytes] = []

    def on_message(self, message: IncomingMessage, worker: int) -> None:
        self._received.append(bytes(message))

    def receive(self) -> list[bytes]:
        """What has arrived since the last call."""
        received, self._received = self._received, []
        return received


class FloatPropertiesChannel(SideChannel):
    """Named numbers that either side may set."""

    def __init__(self, channel_id: UUID | str = FLOAT_PROPERTIES) -> None:
        super().__init__(channel_id)
        self._values: dict[str, float] = {}

    def set(self, name: str, value: float) -> None:
        self.send(_property(name, value))
        self._values[name] = value

    def get(self, name: str) -> float | None:
        return self._values.get(name)

    def on_message(self, message: IncomingMessage, worker: int) -> None:
        name = message.read_string()
        self._values[name] = message.read_float32()

    def greeting(self) -> list[bytes | OutgoingMessage]:
        return [_property(name, value) for name, value in self._values.items() if name.isascii()]


def _property(name: str, value: float) -> OutgoingMessage:
    return OutgoingMessage().write_string(name).write_float32(value)
