"""A worker in a process of its own, on this machine."""

import contextlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Container
from multiprocessing.connection import Connection, wait
from typing import Any

from gambol.core.errors import GambolError, InputError
from gambol.envs.env_errors import EnvCrashed
from gambol.envs.workers.packing import unpacked
from gambol.envs.workers.worker_pool import SLOWEST_CLOSE, hung

SPAWN = multiprocessing.get_context("spawn")
WORKER_NAME = "gambol-worker"
_UNGUARDED_EXIT = 78


def leave_if_worker() -> None:
    """A worker imports the user's script. If that reaches Gambol again, the script has no `__main__` guard."""
    if multiprocessing.current_process().name == WORKER_NAME:
        os._exit(_UNGUARDED_EXIT)


def require_guard(exit_code: int | None, alternative: str = "") -> None:
    """For a worker that has died."""
    if exit_code == _UNGUARDED_EXIT:
        raise InputError(
            "Worker processes import your script, and it started Gambol again in each of them. Put the call under "
            f"`if __name__ == '__main__':`{alternative}."
        ) from None


def ignore_signals() -> None:
    """Ignore stop signals. They often go to the whole process group, and the parent needs its workers to save."""
    for name in ("SIGINT", "SIGTERM", "SIGBREAK", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def answer_from(pipe: Any, ready: Container[Any]) -> Any:
    """After a `wait` for it and its process. On Windows, the pipe of one that dies as it starts never closes."""
    if pipe not in ready and not pipe.poll():
        raise EOFError
    return pipe.recv()


def _work(pipe: Connection, maker: Any, *arguments: Any) -> None:
    ignore_signals()
    threading.Thread(target=_die_with_parent, daemon=True).start()
    with contextlib.ExitStack() as stack, contextlib.suppress(EOFError, ConnectionError):
        try:
            served = stack.enter_context(contextlib.closing(unpacked(bytes(maker))(*arguments)))
            pipe.send(served.greeting())
            while command := pipe.recv():
                pipe.send(getattr(served, command[0])(*command[1:]))
        except GambolError as error:
            pipe.send(error)


class ProcessWorker:
    def __init__(self, who: str, maker: bytes, *arguments: Any) -> None:
        self._who = who
        # Large arguments would fill the pipe that starts it, and block us for ever if it died before reading them.
        shared = SPAWN.RawArray("B", len(maker))
        memoryview(shared).cast("B")[:] = maker
        self._arguments = (shared, *arguments)
        self._launch()

    def _launch(self) -> None:
        self._pipe, theirs = SPAWN.Pipe()
        # Not a daemon, so that an environment may start processes of its own.
        self._process = SPAWN.Process(target=_work, args=(theirs, *self._arguments), name=WORKER_NAME)
        self._process.start()
        theirs.close()

    def start(self) -> None:
        self.stop(0)
        self._launch()

    def send(self, *command: Any) -> None:
        with contextlib.suppress(OSError):  # A dead worker is found out when its answer is due.
            self._pipe.send(command)

    def receive(self, timeout: float) -> Any:
        try:
            ready = wait([self._pipe, self._process.sentinel], timeout)
            if not ready:
                raise hung(self._who, timeout)
            answer = answer_from(self._pipe, ready)
        except (EOFError, OSError):
            self._process.join(SLOWEST_CLOSE)
            require_guard(self._process.exitcode, ", or set env.workers to 0")
            raise EnvCrashed(f"{self._who} died with exit code {self._process.exitcode}.") from None
        if isinstance(answer, GambolError):
            raise answer
        return answer

    def stop(self, patience: float) -> None:
        self._process.join(patience)
        self._process.kill()
        self._process.join()
        self._pipe.close()


class Processes:
    """Makes workers that are processes on this machine."""

    shares_memory = True

    def __call__(self, who: str, maker: bytes, *arguments: Any) -> ProcessWorker:
        return ProcessWorker(who, maker, *arguments)
