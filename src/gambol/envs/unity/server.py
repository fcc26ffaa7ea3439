"""The gRPC server that one player calls. Unity is the client, and each call waits for our answer."""

import errno
import functools
import os
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from queue import SimpleQueue
from typing import Any, NamedTuple

os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")  # We start programs, and never fork ourselves.

import grpc

from gambol.core.errors import WorldError
from gambol.protocols.unity.messages import GOODBYE, MAX_MESSAGE_BYTES, METHOD, SERVICE

_LOOPBACK = ("127.0.0.1", "::1")  # Unity dials "localhost", which may be either.


class PortError(WorldError):
    """The port cannot be listened on."""


class Call(NamedTuple):
    data: bytes
    answer: Callable[[bytes], None]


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


class _DaemonThreads(Executor):
    """Python joins a ThreadPoolExecutor before `atexit`, so a call still waiting for us would hang the exit."""

    _COUNT = 2  # A player that died can leave its last call waiting.

    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        for _ in range(self._COUNT):
            threading.Thread(target=self._work, name="gambol-grpc", daemon=True).start()

    def _work(self) -> None:
        for future, job in iter(self._jobs.get, None):
            future.set_result(job())  # gRPC's jobs catch their own errors.

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        self._jobs.put((future, functools.partial(fn, *args, **kwargs)))
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        for _ in range(self._COUNT):
            self._jobs.put(None)


class Server:
    """Hands each request, still as bytes, to `on_call`, which runs on one of gRPC's threads."""

    def __init__(self, port: int, address: str | None, on_call: Callable[[Call], None]) -> None:
        hosts = listening_hosts(port, address)
        self._on_call = on_call
        self._lock = threading.Lock()
        self._waiting: set[SimpleQueue[bytes]] = set()
        self._closed = False
        self._threads = _DaemonThreads()
        methods = {METHOD: grpc.unary_unary_rpc_method_handler(self._exchange)}
        options = [("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES)]
        self._server = grpc.server(
            self._threads, [grpc.method_handlers_generic_handler(SERVICE, methods)], None, options
        )
        try:
            for host in hosts:
                self._server.add_insecure_port(f"{host}:{port}")
        except RuntimeError:
            self._threads.shutdown()
            raise PortError(f"Port {port} was taken just now by another program. Try again.") from None
        self._server.start()

    def _exchange(self, request: bytes, _: object) -> bytes:
        reply: SimpleQueue[bytes] = SimpleQueue()
        with self._lock:
            if self._closed:
                return GOODBYE
            self._waiting.add(reply)
        self._on_call(Call(request, reply.put))
        answer = reply.get()
        with self._lock:
            self._waiting.discard(reply)
        return answer

    def dismiss(self) -> None:
        """Tell the player to quit, now or at its next call."""
        with self._lock:
            self._closed = True
            for reply in self._waiting:
                reply.put(GOODBYE)

    def close(self) -> None:
        self.dismiss()
        self._server.stop(grace=1.0).wait()
        self._threads.shutdown()
