"""Environments spread over worker processes, which report through shared memory."""

import contextlib
import logging
import multiprocessing
import time
from collections.abc import Mapping, Sequence
from typing import Any

import cloudpickle
import numpy as np

from gambol.core.errors import GambolError, InputError, WorldError
from gambol.core.samplers import Sampler
from gambol.core.spaces import Codec
from gambol.core.steps import Actions
from gambol.core.types import Array
from gambol.worlds.blame import EnvCrashed
from gambol.worlds.gym.buffers import RUNNING, Buffers
from gambol.worlds.gym.maker import EnvMaker, warn_of_hidden_state
from gambol.worlds.gym.worker import UNGUARDED_EXIT, WORKER_NAME, work
from gambol.worlds.restarts import RestartBudget

log = logging.getLogger(__name__)

_SPAWN = multiprocessing.get_context("spawn")
_SLOWEST_START = 120.0  # Seconds. Starting Python and importing a simulator can outlast a short timeout.
_SLOWEST_CLOSE = 3.0


class Worker:
    """The trainer's end of one process."""

    def __init__(self, index: int, envs: range, maker: bytes, total: int, keys: Sequence[str], memory: Any) -> None:
        self.index, self.envs = index, envs
        self._arguments = (maker, envs.start, len(envs), total, list(keys), memory)
        self.start()

    def start(self) -> None:
        self._pipe, theirs = _SPAWN.Pipe()
        # Not a daemon, so that an environment may start processes of its own.
        self._process = _SPAWN.Process(target=work, args=(theirs, *self._arguments), name=f"{WORKER_NAME}-{self.index}")
        self._process.start()
        theirs.close()

    def send(self, *command: Any) -> None:
        with contextlib.suppress(OSError):  # A dead worker is found out when its answer is due.
            self._pipe.send(command)

    def receive(self, timeout: float) -> Any:
        who = f"Worker {self.index} (environments {self.envs[0]} to {self.envs[-1]})"
        try:
            if not self._pipe.poll(timeout):
                raise EnvCrashed(f"{who} hung: no answer in {timeout:g} s. If it is only slow, raise env.timeout.")
            answer = self._pipe.recv()
        except (EOFError, OSError):
            self._process.join(_SLOWEST_CLOSE)
            if self._process.exitcode == UNGUARDED_EXIT:
                raise InputError(
                    "Worker processes import your script, and it started Gambol again in each of them. Put the "
                    "call under `if __name__ == '__main__':`, or set env.workers to 0."
                ) from None
            raise EnvCrashed(f"{who} died with exit code {self._process.exitcode}.") from None
        if isinstance(answer, GambolError):
            raise answer
        return answer

    def stop(self, patience: float) -> None:
        self._process.join(patience)
        self._process.kill()
        self._process.join()
        self._pipe.close()


class Pool:
    """Gives the same results as one EnvGroup, bit for bit, whatever the number of workers."""

    def __init__(
        self, maker: EnvMaker, count: int, workers: int, keys: Sequence[str], timeout: float, budget: RestartBudget
    ) -> None:
        self._timeout, self._budget = timeout, budget
        self._workers: list[Worker] = []
        self._samplers: Mapping[str, Sampler] = {}
        try:
            packed = cloudpickle.dumps(maker)
        except Exception as error:
            raise InputError(
                f"{maker.name} cannot be sent to worker processes ({error}). Build the environment inside a "
                "plain function, or set env.workers to 0."
            ) from error
        try:
            # The shared block's size depends on the spaces, and the trainer must not build an environment:
            # some simulators allow only one in a process.
            self._workers = [Worker(0, range(1), packed, count, keys, None)]
            spec, wrappers = self._greet(self._workers[0])
            warn_of_hidden_state(wrappers)
            self.close()
            self.codec = Codec.of(spec)
            memory = _SPAWN.RawArray("b", Buffers(self.codec, count, keys).size)
            self.buffers = Buffers(self.codec, count, keys, memory)
            for index, share in enumerate(np.array_split(np.arange(count), workers)):
                self._workers.append(Worker(index, range(share[0], share[-1] + 1), packed, count, keys, memory))
            for worker in self._workers:
                self._greet(worker)
        except BaseException:
            self.close()
            raise

    def _greet(self, worker: Worker) -> Any:
        return worker.receive(max(self._timeout, _SLOWEST_START))

    def set_parameters(self, samplers: Mapping[str, Sampler]) -> None:
        self._samplers = samplers
        self._ask("set_parameters", samplers, timeout=self._timeout)

    def picture(self) -> tuple[Array, float]:
        self._workers[0].send("picture")
        picture: tuple[Array, float] = self._workers[0].receive(self._timeout)
        return picture

    def reset(self) -> None:
        self._ask("reset", timeout=self._timeout)

    def step(self) -> list[int]:
        answers = self._ask("step", timeout=self._timeout)
        failed = [worker for worker, answer in zip(self._workers, answers, strict=True) if answer is False]
        return [env for worker in failed for env in worker.envs]

    def replay(self, history: Actions, lengths: Array, samplers: Sequence[Mapping[str, Sampler]]) -> bool:
        return all(self._ask("replay", history, lengths, samplers, timeout=self._timeout + float(lengths.sum())))

    def judge(self, achieved: Array, desired: Array) -> tuple[Array, Array]:
        self._workers[0].send("judge", achieved, desired)
        judged: tuple[Array, Array] = self._workers[0].receive(self._timeout)
        return judged

    def _ask(self, *command: Any, timeout: float) -> list[Any]:
        """Each worker's answer, or False for one that failed and was replaced."""
        for worker in self._workers:
            worker.send(*command)
        answers = []
        for worker in self._workers:
            try:
                answers.append(worker.receive(timeout))
            except EnvCrashed as error:
                self._replace(worker, error)
                answers.append(False)
        return answers

    def _replace(self, worker: Worker, failure: EnvCrashed) -> None:
        while True:
            worker.stop(0)
            if refusal := self._budget.spend(worker.index):
                raise WorldError(f"{failure}\nWorker {worker.index} is not restarted. {refusal}")
            log.warning(f"{failure}\nRestarting worker {worker.index}; only its open episodes are lost.")
            worker.start()
            try:
                self._greet(worker)
                for command in (("set_parameters", self._samplers), ("reset",)):
                    worker.send(*command)
                    worker.receive(self._timeout)
                break
            except EnvCrashed as error:
                failure = error
        self.buffers.ending[worker.envs.start : worker.envs.stop] = RUNNING

    def close(self) -> None:
        workers, self._workers = self._workers, []
        for worker in workers:
            worker.send()
        deadline = time.monotonic() + _SLOWEST_CLOSE
        for worker in workers:
            worker.stop(max(deadline - time.monotonic(), 0))
