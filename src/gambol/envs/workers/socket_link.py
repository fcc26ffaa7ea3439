"""A direct connection to a remote worker. A call through Ray takes about a millisecond of processor, and this far less.

The worker listens for one connection, which must begin with a token that reached it through Ray.
"""

import contextlib
import secrets
import socket
from multiprocessing.connection import Connection

_PATIENCE = 10.0  # Seconds.
TOKEN_BYTES = 32


def _as_connection(connected: socket.socket) -> Connection:
    connected.settimeout(None)
    connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return Connection(connected.detach())


def listen(host: str) -> socket.socket:
    return socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET)


def accept(listener: socket.socket, token: bytes) -> Connection | None:
    with contextlib.suppress(OSError), listener:
        listener.settimeout(_PATIENCE)
        with listener.accept()[0] as connected:
            connected.settimeout(_PATIENCE)
            if secrets.compare_digest(connected.recv(TOKEN_BYTES), token):
                connected.sendall(b"1")
                return _as_connection(connected)
    return None


def dial(address: tuple[str, int], token: bytes) -> Connection | None:
    """None if something is in the way, such as a firewall."""
    with contextlib.suppress(OSError), socket.create_connection(address, _PATIENCE) as connected:
        connected.sendall(token)
        if connected.recv(1):
            return _as_connection(connected)
    return None
