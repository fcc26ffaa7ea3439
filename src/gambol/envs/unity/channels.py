"""Side channels that users attach: their own, float properties, and raw bytes."""

from collections import deque
from uuid import UUID

from gambol.core.errors import InputError
from gambol.protocols.unity.side_channels import FLOAT_PROPERTIES, IncomingMessage, OutgoingMessage


class SideChannel:
    """Messages to and from a Unity game, apart from observations and actions.

    Subclass it to talk to the C# `SideChannel` that has the same id, and override `on_message`. Pass an instance in
    `side_channels`, to `gambol.train` or to one of the `make_*` functions. A player is one running copy of the game.

    Args:
        channel_id: The C# channel's `ChannelId`, as a UUID or its text.

    Raises:
        InputError: The id is not a UUID.

    Attributes:
        channel_id: That id, as a UUID.
        outbox: The messages that `send` has queued, and that have yet to leave.
    """

    def __init__(self, channel_id: UUID | str) -> None:
        try:
            self.channel_id = UUID(str(channel_id))
        except ValueError:
            raise InputError(
                f"A side channel's id must be a UUID, but is {channel_id!r}. Copy the ChannelId of the game's channel."
            ) from None
        self.outbox: deque[bytes] = deque()

    def send(self, message: bytes | OutgoingMessage) -> None:
        """Queue a message for every player. It leaves with the next step or reset.

        Args:
            message: An `OutgoingMessage`, or the bytes themselves.
        """
        self.outbox.append(bytes(message))

    def on_message(self, message: IncomingMessage, worker: int) -> None:
        """Called for each message that a player sends on this channel. By default it does nothing.

        Args:
            message: Read its values in the order in which the game wrote them.
            worker: Which player sent it, counting from 0.
        """

    def greeting(self) -> list[bytes | OutgoingMessage]:
        """Called whenever a player connects or restarts. Override it for what every player must be told.

        Returns:
            The messages to send that player ahead of its first episode. By default there are none.
        """
        return []


class RawBytesChannel(SideChannel):
    """A side channel for plain bytes, like ML-Agents' channel of that name. Use `send` and `receive`.

    Args:
        channel_id: The id that the game gave its `RawBytesChannel`, as a UUID or its text.
    """

    def __init__(self, channel_id: UUID | str) -> None:
        super().__init__(channel_id)
        self._received: list[bytes] = []

    def on_message(self, message: IncomingMessage, worker: int) -> None:
        """Keep the message for `receive`."""
        self._received.append(bytes(message))

    def receive(self) -> list[bytes]:
        """Take the messages that have arrived since the last call.

        Returns:
            Each one's bytes, oldest first, from all players.
        """
        received, self._received = self._received, []
        return received


class FloatPropertiesChannel(SideChannel):
    """Named numbers that either side may set, like ML-Agents' channel of that name.

    A player that connects or restarts is sent all the values so far.

    Args:
        channel_id: The id of the game's `FloatPropertiesChannel`. The default is the same as Unity's.
    """

    def __init__(self, channel_id: UUID | str = FLOAT_PROPERTIES) -> None:
        super().__init__(channel_id)
        self._values: dict[str, float] = {}

    def set(self, name: str, value: float) -> None:
        """Set a property here at once, and in every player with the next step.

        Args:
            name: The property's name, in ASCII.
            value: Its value, which the game gets as a 32-bit float.
        """
        self.send(_property(name, value))
        self._values[name] = value

    def get(self, name: str) -> float | None:
        """Read a property.

        Args:
            name: The property's name.

        Returns:
            The value that either side set last, or None if neither has set it.
        """
        return self._values.get(name)

    def on_message(self, message: IncomingMessage, worker: int) -> None:
        """Keep a value that the game has set."""
        name = message.read_string()
        self._values[name] = message.read_float32()

    def greeting(self) -> list[bytes | OutgoingMessage]:
        """A message for each property that has been set."""
        return [_property(name, value) for name, value in self._values.items() if name.isascii()]


def _property(name: str, value: float) -> OutgoingMessage:
    return OutgoingMessage().write_string(name).write_float32(value)
