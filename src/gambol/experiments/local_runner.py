"""Jobs in processes on this machine. A process takes job after job, since importing torch can outlast a short run."""

import contextlib
import gc
import logging
import os
import queue
import sys
import threading
from multiprocessing import connection, current_process
from pathlib import Path
from typing import Any

import psutil

from gambol.config.schema import Config
from gambol.envs.choosing import named_engine
from gambol.envs.workers.process import SPAWN, WORKER_NAME, answer_from, ignore_signals, require_guard
from gambol.experiments.jobs import Job, Outcome, carry_out, failed

_SLOWEST_SAVE = 60.0  # Seconds.


def cores_for(config: Config) -> int:
    return max(config.threads or 1, named_engine(config).processes)


def usable_cores() -> int:
    with contextlib.suppress(AttributeError):  # macOS has no affinity.
        return len(psutil.Process().cpu_affinity())
    return os.cpu_count() or 1


def _serve(pipe: Any) -> None:
    """Once the parent has closed the pipe, or died, save and leave."""
    ignore_signals()
    gc.freeze()  # As the command does.
    current_process().name = "gambol-job"  # The user's script has been imported, so Gambol may now be called.
    logging.getLogger("gambol").addHandler(logging.NullHandler())  # Each run has its own log.
    sys.stdout = Path(os.devnull).open("w", encoding="utf-8")  # noqa: SIM115 (simulators print, which tears the table)
    os.dup2(sys.stdout.fileno(), 1)
    jobs, leaving = queue.SimpleQueue[Job | None](), threading.Event()

    def listen() -> None:
        with contextlib.suppress(EOFError, OSError):
            while job := pipe.recv():
                jobs.put(job)
        leaving.set()
        jobs.put(None)

    threading.Thread(target=listen, daemon=True).start()
    with contextlib.suppress(OSError):
        while job := jobs.get():
            pipe.send(carry_out(job, leaving.is_set))


class LocalRunner:
    def __init__(self, capacity: int) -> None:
        self.capacity = min(capacity, 30) if os.name == "nt" else capacity  # It can wait on only 63 handles.
        self._processes: dict[Any, Any] = {}  # By pipe.
        self._busy: dict[Any, Job] = {}
        self._senders: dict[Any, threading.Thread] = {}  # The latest for each pipe.

    def start(self, job: Job) -> None:
        idle = (each for each, process in self._processes.items() if each not in self._busy and process.is_alive())
        pipe = next(idle, None)
        if pipe is None:
            pipe, theirs = SPAWN.Pipe()
            process = SPAWN.Process(target=_serve, args=(theirs,), name=WORKER_NAME)
            process.start()
            self._processes[pipe] = process
            theirs.close()
        self._busy[pipe] = job
        self._send(pipe, job)

    def _send(self, pipe: Any, job: Job | None) -> None:
        """On a thread. On Windows it blocks until it is read, which is never if the process dies as it starts."""
        earlier = self._senders.get(pipe)

        def send() -> None:
            if earlier:
                earlier.join()
            with contextlib.suppress(OSError):  # If it has died, `wait` finds out.
                pipe.send(job)

        self._senders[pipe] = threading.Thread(target=send, daemon=True)
        self._senders[pipe].start()

    def wait(self, seconds: float) -> list[tuple[Job, Outcome]]:
        ended = []
        sentinels = {pipe: self._processes[pipe].sentinel for pipe in self._busy}
        ready = connection.wait([*sentinels, *sentinels.values()], seconds)
        for pipe in (each for each, sentinel in sentinels.items() if each in ready or sentinel in ready):
            job = self._busy.pop(pipe)
            try:
                ended.append((job, answer_from(pipe, ready)))
            except (EOFError, OSError):
                (process := self._processes.pop(pipe)).join()
                pipe.close()
                require_guard(process.exitcode)
                cause = "A simulator that crashes does that, and so does running out of memory."
                ended.append((job, failed(job, f"Its process died with exit code {process.exitcode}. {cause}")))
        return ended

    def close(self) -> None:
        for pipe in self._processes:
            self._send(pipe, None)
        try:
            for process in self._processes.values():
                process.join(_SLOWEST_SAVE)
        finally:  # A second Ctrl-C ends the waiting.
            for pipe, process in self._processes.items():
                process.kill()
                process.join()
                pipe.close()
