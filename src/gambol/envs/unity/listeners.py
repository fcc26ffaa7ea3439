"""Two ways to take a player's calls from gRPC: on its completion queue, or through its public server."""

import functools
import logging
import os
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from queue import SimpleQueue
from typing import Any, NamedTuple, Protocol

os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")  # We start programs, and never fork ourselves.

import grpc

from gambol.protocols.unity.messages import MAX_MESSAGE_BYTES, METHOD, SERVICE

log = logging.getLogger(__name__)

_OPTIONS = (("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES))
_PATH = f"/{SERVICE}/{METHOD}".encode()
_SLOTS = 4  # Calls in hand at once. A player that died can leave its last one waiting.
_GRACE = 1.0  # Seconds for the last answers to leave.


class Call(NamedTuple):
    data: bytes
    answer: Callable[[bytes], None]


class Listener(Protocol):
    """Hands on calls from a thread of its own. Each must be answered once, from any thread, or `stop` waits."""

    def bind(self, address: str) -> bool: ...

    def start(self) -> None: ...

    def stop(self) -> None: ...


def make_listener(on_call: Callable[[Call], None]) -> Listener:
    try:
        return QueueListener(on_call)
    except (ImportError, AttributeError, TypeError) as error:
        log.info(f"grpcio {grpc.__version__} has changed inside ({error}), so each step takes a little longer.")
        return HandlerListener(on_call)


class QueueListener:
    """Uses the binding under `grpc.server`, which halves the cost of a call.

    No thread waits on a call, so the answer leaves from the thread that gives it. The binding is not public: the
    constructor raises if it has changed.
    """

    def __init__(self, on_call: Callable[[Call], None]) -> None:
        from grpc._cython import cygrpc

        self._core: Any = cygrpc
        self._on_call = on_call
        # Each kind of operation is made once here, so that a change shows now and not in mid-run.
        self._closing_operations(b"")
        self._core.ReceiveMessageOperation(0)
        self._queue = self._core.CompletionQueue()
        self._server = self._core.Server(_OPTIONS, False)
        self._server.register_completion_queue(self._queue)
        self._lock = threading.Lock()
        self._stopping = False
        self._open_slots = _SLOTS
        self._has_shut_down = False
        self._thread = threading.Thread(target=self._serve, name="gambol-grpc", daemon=True)

    def bind(self, address: str) -> bool:
        return bool(self._server.add_http2_port(address.encode()))

    def start(self) -> None:
        self._server.start()
        for _ in range(_SLOTS):
            self._await_call(None)
        self._thread.start()

    def _serve(self) -> None:
        """An event's tag is the method that deals with it."""
        while self._open_slots or not self._has_shut_down:
            event = self._queue.poll()
            event.tag(event)
            del event  # gRPC cannot shut down while a call is referred to.
        self._server.destroy()

    def _await_call(self, _: Any) -> None:
        """A slot is used again once its answer has left, when the player is no longer waiting for us."""
        with self._lock:
            if self._stopping:
                self._open_slots -= 1
            else:
                self._server.request_call(self._queue, self._queue, self._on_headers)

    def _on_headers(self, event: Any) -> None:
        if not event.success:
            self._await_call(event)
        elif event.call_details.method == _PATH:
            on_message = functools.partial(self._on_message, event.call)
            event.call.start_server_batch([self._core.ReceiveMessageOperation(0)], on_message)
        else:
            self._answer(event.call, None)

    def _on_message(self, call: Any, event: Any) -> None:
        data = event.batch_operations[0].message()
        if data is None:  # The call was cancelled, or its message is too large.
            self._answer(call, None)
        else:
            self._on_call(Call(data, functools.partial(self._answer, call)))

    def _answer(self, call: Any, data: bytes | None) -> None:
        call.start_server_batch(self._closing_operations(data), self._await_call)

    def _closing_operations(self, data: bytes | None) -> list[Any]:
        """Those that send `data`, or given None refuse the call."""
        core = self._core
        operations = [core.SendInitialMetadataOperation(None, 0), core.ReceiveCloseOnServerOperation(0)]
        status = core.StatusCode.unimplemented
        if data is not None:
            operations.append(core.SendMessageOperation(data, 0))
            status = core.StatusCode.ok
        return [*operations, core.SendStatusFromServerOperation(None, status, b"", 0)]

    def _on_shut_down(self, _: Any) -> None:
        self._has_shut_down = True

    def stop(self) -> None:
        with self._lock:
            self._stopping = True
            self._server.shutdown(self._queue, self._on_shut_down)
        self._thread.join(_GRACE)
        if self._thread.is_alive():
            self._server.cancel_all_calls()
            self._thread.join(_GRACE)  # Ctrl-C inside an answer can leave its slot open for ever.


class HandlerListener:
    """Uses only gRPC's public interface, in which a handler's thread waits for each answer."""

    def __init__(self, on_call: Callable[[Call], None]) -> None:
        self._on_call = on_call
        self._threads = _DaemonThreads()
        methods = {METHOD: grpc.unary_unary_rpc_method_handler(self._exchange)}
        handlers = [grpc.method_handlers_generic_handler(SERVICE, methods)]
        self._server = grpc.server(self._threads, handlers, None, _OPTIONS)

    def bind(self, address: str) -> bool:
        try:
            return bool(self._server.add_insecure_port(address))
        except RuntimeError:
            return False

    def start(self) -> None:
        self._server.start()

    def _exchange(self, request: bytes, _: object) -> bytes:
        reply: SimpleQueue[bytes] = SimpleQueue()
        self._on_call(Call(request, reply.put))
        return reply.get()

    def stop(self) -> None:
        self._server.stop(_GRACE).wait()
        self._threads.shutdown()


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
