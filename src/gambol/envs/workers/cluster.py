"""Joining a Ray cluster, and workers that are its actors."""

import contextlib
import logging
import os
import pickle
import secrets
import socket
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from gambol.core.errors import GambolError, InputError
from gambol.core.imports import import_extra
from gambol.envs.env_errors import EnvCrashed
from gambol.envs.workers import socket_link
from gambol.envs.workers.packing import unpacked
from gambol.envs.workers.worker_pool import hung

log = logging.getLogger(__name__)

LOCAL = "local"


def _ray() -> Any:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    return import_extra("ray", "ray", "--ray")


def _require_listener(address: str) -> None:
    """Fail quickly if nothing listens at the address. Ray itself would retry for minutes."""
    host, _, port = address.removeprefix("ray://").rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except (OSError, ValueError, OverflowError) as error:
        raise InputError(
            f"No Ray cluster answers at {address} ({error}). Give the HOST:PORT that `ray start --head` printed, "
            "or use --ray local."
        ) from None


@contextlib.contextmanager
def joined(address: str, *, upload: bool, leave_out: Sequence[str] = ()) -> Iterator[Any]:
    """Gives the `ray` module. With `upload`, every node gets the working directory, less the folders to `leave_out`."""
    if address == LOCAL:
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Keeps it on loopback, on Linux too.
    elif address != "auto":
        _require_listener(address)
    ray = _ray()
    if ray.is_initialized():  # By the user's own program.
        yield ray
        return
    options: dict[str, Any] = {}
    if address == LOCAL:
        options["include_dashboard"] = False
    if upload and address != LOCAL:
        here = Path.cwd().resolve()
        excluded = [".git", ".venv", "__pycache__"]
        for each in leave_out:
            folder = Path(each).expanduser().resolve()
            if here in folder.parents:
                excluded.append(f"/{folder.relative_to(here).as_posix()}")
        options["runtime_env"] = {"working_dir": str(Path.cwd()), "excludes": excluded}
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
    except Exception as error:  # It raises many kinds.
        ray.shutdown()
        raise InputError(f"Ray did not start with --ray {address}: {error}") from error
    try:
        nodes = [each for each in ray.nodes() if each["Alive"]]
        log.info(f"Ray has {len(nodes)} node(s), with {ray.cluster_resources().get('CPU', 0):g} CPUs.")
        yield ray
    finally:
        ray.shutdown()


class _Host:
    """The actor. Ray restarts it empty, so a command that was meant for its predecessor is refused.

    Commands and answers are bytes, which Ray passes on as they are. They come only from our own processes.
    """

    def __init__(self) -> None:
        self._served: Any = None

    def open(self, maker: bytes, arguments: tuple[Any, ...]) -> bytes:
        try:
            self.close()
            self._served = unpacked(maker)(*arguments)
            return pickle.dumps(self._served.greeting())
        except GambolError as error:
            return pickle.dumps(error)
        except ImportError as error:
            return pickle.dumps(InputError(f"A Ray node lacks a package ({error}). Install it on every node."))

    def call(self, command: bytes) -> bytes:
        if self._served is None:
            return pickle.dumps(EnvCrashed("A remote worker was lost with its node."))
        method, *arguments = pickle.loads(command)
        try:
            return pickle.dumps(getattr(self._served, method)(*arguments))
        except GambolError as error:
            return pickle.dumps(error)

    def listen(self) -> tuple[str, int]:
        self._listener = socket_link.listen(_ray().util.get_node_ip_address())
        host, port, *_ = self._listener.getsockname()
        return host, port

    def serve(self, token: bytes) -> None:
        """Answer commands over a direct socket connection, until the trainer closes it."""
        if connection := socket_link.accept(self._listener, token):
            with contextlib.suppress(EOFError, OSError), connection:
                while True:
                    connection.send_bytes(self.call(connection.recv_bytes()))

    def close(self) -> None:
        served, self._served = self._served, None
        if served is not None:
            served.close()


class RayWorker:
    def __init__(self, who: str, actor: Any, maker: bytes, arguments: tuple[Any, ...]) -> None:
        self._ray = _ray()
        self._who = who
        self._actor = actor
        self._opening = (maker, arguments)
        self._connection: Connection | None = None
        self.start()

    def start(self) -> None:
        self._disconnect()
        # Retried until Ray has the actor running, on whichever node.
        self._answer = self._actor.open.options(max_task_retries=-1).remote(*self._opening)
        self._greeted = False

    def _connect(self, timeout: float) -> None:
        """Open a direct connection to the actor. If that fails, commands go through Ray."""
        self._greeted = True
        token = secrets.token_bytes(socket_link.TOKEN_BYTES)
        address = self._ray.get(self._actor.listen.remote(), timeout=timeout)
        self._actor.serve.remote(token)
        self._connection = socket_link.dial(address, token)

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def send(self, *command: Any) -> None:
        if not command:
            self._disconnect()
            self._answer = self._actor.close.remote()
        elif self._connection:
            with contextlib.suppress(OSError):  # A lost worker is found out when its answer is due.
                self._connection.send_bytes(pickle.dumps(command))
        else:
            self._answer = self._actor.call.remote(pickle.dumps(command))

    def receive(self, timeout: float) -> Any:
        errors = self._ray.exceptions
        try:
            if not self._connection:
                data = self._ray.get(self._answer, timeout=timeout)
            elif self._connection.poll(timeout):
                data = self._connection.recv_bytes()
            else:
                raise TimeoutError
            answer = pickle.loads(data)
            if not (self._greeted or isinstance(answer, GambolError)):
                self._connect(timeout)
        except (TimeoutError, errors.GetTimeoutError):
            self._ray.kill(self._actor, no_restart=False)
            raise hung(self._who, timeout) from None
        except (errors.RayError, EOFError, OSError) as error:
            cause = (str(error).strip() or "its connection closed").splitlines()[-1]
            raise EnvCrashed(f"{self._who} was lost: {cause}") from None
        if isinstance(answer, GambolError):
            raise answer
        return answer

    def stop(self, patience: float) -> None:
        self._disconnect()
        self._ray.wait([self._answer], timeout=patience)
        self._ray.kill(self._actor)


class Actors:
    """Makes workers that are Ray actors. They reserve no CPU, so those of a lost node always fit on the others."""

    shares_memory = False

    def __init__(self) -> None:
        options = {"num_cpus": 0, "max_restarts": -1, "scheduling_strategy": "SPREAD", "enable_task_events": False}
        self._kind = _ray().remote(**options)(_Host)

    def __call__(self, who: str, maker: bytes, *arguments: Any) -> RayWorker:
        return RayWorker(who, self._kind.remote(), maker, arguments)
