"""Routing side-channel messages between the players and the attached channels."""

import logging
from collections.abc import Sequence
from uuid import UUID

from gambol.core.errors import InputError
from gambol.core.world import Statistic
from gambol.envs.unity.channels import SideChannel
from gambol.protocols.unity.side_channels import ENGINE, PARAMETERS, STATISTICS, frame, read_frames, read_statistic

log = logging.getLogger(__name__)

_MOST_UNREAD = 100_000  # Statistics that nobody collects must not fill the memory.


class ChannelRouter:
    def __init__(self, channels: Sequence[SideChannel]) -> None:
        self._channels: dict[UUID, SideChannel] = {}
        for channel in channels:
            if not isinstance(channel, SideChannel) or not hasattr(channel, "outbox"):
                raise InputError(
                    f"{channel!r} is not a side channel. Subclass gambol.unity.SideChannel, and call "
                    "super().__init__(channel_id)."
                )
            if channel.channel_id in (*self._channels, ENGINE, PARAMETERS, STATISTICS):
                raise InputError(f"The side channel id {channel.channel_id} is taken. Give each channel its own.")
            self._channels[channel.channel_id] = channel
        self._statistics: list[Statistic] = []
        self._unknown: set[UUID] = set()

    def deliver(self, data: bytes, worker: int) -> None:
        for channel, message in read_frames(data):
            if channel == STATISTICS:
                statistic = read_statistic(message)
                # "Latest" would flicker between players, so only the first one's counts.
                counts = statistic.aggregation != "latest" or worker == 0
                if counts and len(self._statistics) < _MOST_UNREAD:
                    self._statistics.append(statistic)
            elif channel in self._channels:
                self._channels[channel].on_message(message, worker)
            elif channel not in self._unknown and len(self._unknown) < 100:
                self._unknown.add(channel)
                log.warning(f"The game sends on the side channel {channel}. To listen, see unity.side_channels.")

    def greetings(self) -> bytes:
        return b"".join(frame(key, each) for key, channel in self._channels.items() for each in channel.greeting())

    def take_outgoing(self) -> bytes:
        frames = []
        for key, channel in self._channels.items():
            while channel.outbox:
                frames.append(frame(key, channel.outbox.popleft()))
        return b"".join(frames)

    def take_statistics(self) -> list[Statistic]:
        statistics, self._statistics = self._statistics, []
        return statistics
