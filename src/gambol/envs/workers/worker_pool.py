"""Workers that answer commands in step, each replaced if it fails."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from gambol.core.errors import InputError, WorldError
from gambol.envs.env_errors import EnvCrashed
from gambol.envs.workers.restarts import RestartBudget

log = logging.getLogger(__name__)

SLOWEST_START = 120.0  # Seconds. Starting Python and importing a simulator can outlast a short timeout.
SLOWEST_CLOSE = 3.0

Command = tuple[Any, ...]  # A method's name, then its arguments.


class Worker(Protocol):
    """A handle on an object in another process.

    The object must have `close`, and `greeting`, whose result it sends as soon as it has been made.
    """

    def start(self) -> None:
        """Make the object afresh. The first answer is its greeting."""

    def send(self, *command: Any) -> None:
        """Call a method of the object. With no command, tell the worker to exit."""

    def receive(self, timeout: float) -> Any:
        """Raises `EnvCrashed` if the worker died, hung or raised."""

    def stop(self, patience: float) -> None: ...


class WorkerFactory(Protocol):
    """Starts workers. `shares_memory` says that a block of shared memory can be among their arguments."""

    shares_memory: bool

    def __call__(self, who: str, maker: bytes, *arguments: Any) -> Worker:
        """A worker, already started, for the object that the packed `maker` returns."""


@dataclass(frozen=True)
class WorkerSettings:
    """`max_restarts` is for each worker, and None is no limit."""

    factory: WorkerFactory
    workers: int
    timeout: float = 60.0
    max_restarts: int | None = 10


def shares(count: int, workers: int) -> list[range]:
    """Split `count` copies between the workers, as evenly as possible."""
    if workers > count:
        raise InputError(f"There are {workers} workers for {count} environments. Raise --num-envs to match.")
    size, more = divmod(count, workers)
    return [range(each * size + min(each, more), (each + 1) * size + min(each + 1, more)) for each in range(workers)]


def hung(who: str, timeout: float) -> EnvCrashed:
    return EnvCrashed(f"{who} hung: no answer in {timeout:g} s. If it is only slow, raise env.timeout.")


class WorkerPool:
    """`restart_commands` gives, for a worker's index, the commands that prepare its replacement to carry on."""

    def __init__(self, worker_settings: WorkerSettings, restart_commands: Callable[[int], Sequence[Command]]) -> None:
        self.timeout = worker_settings.timeout
        self._budget = RestartBudget(worker_settings.max_restarts)
        self._restart_commands = restart_commands
        self.workers: list[Worker] = []
        self.replaced: list[int] = []

    def greetings(self) -> list[Any]:
        return [self._greet(worker) for worker in self.workers]

    def _greet(self, worker: Worker) -> Any:
        return worker.receive(max(self.timeout, SLOWEST_START))

    def ask_first(self, *command: Any) -> Any:
        self.workers[0].send(*command)
        return self.workers[0].receive(self.timeout)

    def ask(self, commands: Sequence[Command], more_time: float = 0.0) -> list[Any]:
        """Each worker's answer. One that fails is listed in `replaced`, and answers its last restart command."""
        for worker, command in zip(self.workers, commands, strict=True):
            worker.send(*command)
        answers = []
        self.replaced = []
        for index, worker in enumerate(self.workers):
            try:
                answers.append(worker.receive(self.timeout + more_time))
            except EnvCrashed as error:
                answers.append(self._replace(index, error))
                self.replaced.append(index)
        return answers

    def _replace(self, index: int, failure: EnvCrashed) -> Any:
        worker = self.workers[index]
        while True:
            if refusal := self._budget.spend(index):
                worker.stop(0)
                raise WorldError(f"{failure}\nWorker {index} is not restarted. {refusal}")
            log.warning(f"{failure}\nRestarting worker {index}; only its open episodes are lost.")
            worker.start()
            try:
                answer = self._greet(worker)
                for command in self._restart_commands(index):
                    worker.send(*command)
                    answer = worker.receive(self.timeout)
            except EnvCrashed as error:
                failure = error
            else:
                return answer

    def close(self) -> None:
        workers, self.workers = self.workers, []
        for worker in workers:
            worker.send()
        deadline = time.monotonic() + SLOWEST_CLOSE
        for worker in workers:
            worker.stop(max(deadline - time.monotonic(), 0))
