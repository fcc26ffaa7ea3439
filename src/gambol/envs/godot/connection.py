"""A listening socket on loopback, and the whole messages of the one game that connects to it."""

import contextlib
import socket
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from gambol.core.errors import InputError
from gambol.protocols.godot.messages import LENGTH_BYTES, Malformed, declared_length

_CHECK_INTERVAL = 0.1  # Seconds.
_CHUNK = 1 << 16

_Result = TypeVar("_Result")


class Connection:
    """`while_silent` is called ten times a second during any wait, and may raise to give up.

    A game that has gone raises `ConnectionError`.
    """

    def __init__(self, port: int, while_silent: Callable[[], None]) -> None:
        """Port 0 is any that is free."""
        try:
            self._listener = socket.create_server(("127.0.0.1", port))
        except (OSError, OverflowError) as error:
            raise InputError(
                f"Port {port} cannot be used ({error}). Stop the other trainer, or choose another with --base-port."
            ) from None
        self._listener.settimeout(_CHECK_INTERVAL)
        self.port: int = self._listener.getsockname()[1]
        self._while_silent = while_silent
        self._game: socket.socket | None = None

    @property
    def is_connected(self) -> bool:
        return self._game is not None

    def _patiently(self, attempt: Callable[[], _Result]) -> _Result:
        while True:
            try:
                return attempt()
            except TimeoutError:
                self._while_silent()

    def accept(self) -> None:
        self._game = self._patiently(self._listener.accept)[0]
        self._game.settimeout(_CHECK_INTERVAL)
        self._game.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def send(self, data: bytes) -> None:
        assert self._game
        left = memoryview(data)
        while left:
            left = left[self._patiently(partial(self._game.send, left)) :]

    def receive(self) -> bytes:
        """A game sends one message for each of ours."""
        data = self._some(_CHUNK)
        while len(data) < LENGTH_BYTES:
            data += self._some(_CHUNK)
        parts, missing = [data[LENGTH_BYTES:]], LENGTH_BYTES + declared_length(data) - len(data)
        if missing < 0:
            raise Malformed(f"{-missing:,} more bytes follow it")
        while missing:
            self._while_silent()  # A game that trickles must meet its deadline too.
            parts.append(self._some(min(missing, 16 * _CHUNK)))
            missing -= len(parts[-1])
        return b"".join(parts)

    def _some(self, most: int) -> bytes:
        assert self._game
        data = self._patiently(partial(self._game.recv, most))
        if not data:
            raise ConnectionResetError
        return data

    def hang_up(self, last_words: bytes = b"") -> None:
        game, self._game = self._game, None
        if game:
            with game, contextlib.suppress(OSError):
                game.sendall(last_words)

    def close(self) -> None:
        self.hang_up()
        self._listener.close()
