"""The gRPC server that one player calls. Unity is the client, and each call waits for our answer."""

import errno
import functools
import itertools
import socket
import threading
from collections.abc import Callable

from gambol.core.errors import WorldError
from gambol.envs.unity.listeners import Call, make_listener
from gambol.protocols.unity.messages import GOODBYE

_LOOPBACK = ("127.0.0.1", "::1")  # Unity dials "localhost", which may be either.


class PortError(WorldError):
    """The port cannot be listened on."""


def listening_hosts(port: int, address: str | None = None) -> list[str]:
    """The hosts to listen on, found by a trial bind, which says more of a failure than gRPC's does."""
    candidates = (address.strip("[]"),) if address else _LOOPBACK
    hosts = []
    for host in candidates:
        is_ipv6 = ":" in host
        try:
            with socket.socket(socket.AF_INET6 if is_ipv6 else socket.AF_INET) as trial:
                # Either way, bind as gRPC will: refuse a listener, but not a connection that is winding down.
                trial.setsockopt(socket.SOL_SOCKET, getattr(socket, "SO_EXCLUSIVEADDRUSE", socket.SO_REUSEADDR), 1)
                trial.bind((host, port))
        except OSError as error:
            if error.errno in (errno.EADDRINUSE, errno.EACCES):
                raise PortError(
                    f"Port {port} is busy or reserved, perhaps by another trainer. Stop that, or choose another "
                    "port: --base-port for builds, or --editor-port and the same in Unity's project settings."
                ) from None
            if address or host == _LOOPBACK[0]:  # A machine may lack IPv6.
                raise PortError(
                    f"Cannot listen on {host} ({error.strerror}). Give an address of this machine."
                ) from None
        else:
            hosts.append(f"[{host}]" if is_ipv6 else host)
    return hosts


class Server:
    """Hands each request, still as bytes, to `on_call`, which runs on one of gRPC's threads."""

    def __init__(self, port: int, address: str | None, on_call: Callable[[Call], None]) -> None:
        hosts = listening_hosts(port, address)
        self._on_call = on_call
        self._lock = threading.Lock()
        self._numbers = itertools.count()
        self._waiting: dict[int, Call] = {}
        self._closed = False
        self._listener = make_listener(self._receive)
        is_bound = all(self._listener.bind(f"{host}:{port}") for host in hosts)
        self._listener.start()  # Only one that has started can stop, and free the ports that it did get.
        if not is_bound:
            self.close()
            raise PortError(f"Port {port} was taken just now by another program. Try again.")

    def _receive(self, call: Call) -> None:
        with self._lock:
            if self._closed:
                call.answer(GOODBYE)
                return
            number = next(self._numbers)
            self._waiting[number] = call
        self._on_call(Call(call.data, functools.partial(self._answer, number)))

    def _answer(self, number: int, data: bytes) -> None:
        """Only a call's first answer counts."""
        with self._lock:
            call = self._waiting.pop(number, None)
            if call:
                call.answer(data)

    def dismiss(self) -> None:
        """Tell the player to quit, now or at its next call."""
        with self._lock:
            self._closed = True
            while self._waiting:
                _, call = self._waiting.popitem()
                call.answer(GOODBYE)

    def close(self) -> None:
        self.dismiss()
        self._listener.stop()
