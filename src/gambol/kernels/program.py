"""A list of kernel calls that is recorded once, and then replayed in a single call without the GIL."""

import contextlib
import ctypes
import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import numpy as np

from gambol.kernels import runner
from gambol.kernels.arguments import Argument, Variable
from gambol.kernels.compiling import Kernel, compiled

_WORTH_A_TASK = 2**19  # Multiplications. A smaller task takes hardly longer than moving its data between cores.
_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)


class _Call:
    """A kernel with its arguments. Calling it from Python releases the GIL."""

    def __init__(self, kernel: Kernel, *arguments: Argument) -> None:
        self._variables = [each if isinstance(each, Variable) else Variable(each) for each in arguments]
        self._cells = np.array([each.cell.ctypes.data for each in self._variables], np.int64)
        self.function: int = compiled(kernel, " ".join(each.kind for each in self._variables)).address
        self.cells: int = self._cells.ctypes.data
        self._entry = _ENTRY(self.function)

    def __call__(self) -> bool:
        return bool(self._entry(self.cells))


class Program:
    """Record with `call`, `when` and `parts`, and then `run` it as often as you like."""

    def __init__(self, threads: int = 1) -> None:
        self._threads = threads
        self._calls: list[_Call] = []
        self._tasks: list[int] = []
        self._stages: list[tuple[int, Variable]] = []  # Each one's first task, and its flag.
        self._flag = Variable(True)
        self._helpers = 0
        self._repeats = Variable(0)
        self._shared = np.zeros(runner.WORDS, np.int64)
        self._begin_stage()

    def call(self, kernel: Kernel, *arguments: Argument) -> None:
        """If it returns True, the run stops there."""
        self._calls.append(_Call(kernel, *arguments))

    @contextlib.contextmanager
    def when(self, flag: Variable) -> Iterator[None]:
        """What is recorded inside is skipped while the flag is 0."""
        usual = self._flag
        self._flag = flag
        self._begin_stage()
        yield
        self._flag = usual
        self._begin_stage()

    def parts(self, count: int, work: int, multiple: int = 4) -> Iterator[slice]:
        """Slices of `count` rows. The calls that are recorded for each may run beside those for the others.

        `work` counts the multiplications for all rows, and decides how many threads it is worth.
        """
        shares = min(self._threads, work // _WORTH_A_TASK, count // multiple)
        if shares < 2:
            yield slice(0, count)
            return
        self._helpers = max(self._helpers, shares - 1)
        length = math.ceil(count / shares / multiple) * multiple
        self._begin_stage()
        for start in range(0, count, length):
            if start:
                self._tasks.append(len(self._calls))
            yield slice(start, min(start + length, count))
        self._begin_stage()

    def _begin_stage(self) -> None:
        self._stages.append((len(self._tasks), self._flag))
        self._tasks.append(len(self._calls))

    @property
    def threads(self) -> int:
        """How many it uses."""
        return self._helpers + 1

    def finish(self) -> None:
        """End the recording."""
        calls = np.array([(each.function, each.cells) for each in self._calls], np.int64)
        tasks = np.array([*self._tasks, len(calls)], np.int64)
        ends = [first for first, _ in self._stages[1:]] + [len(self._tasks)]
        rows = [(first, end, flag.cell.ctypes.data) for (first, flag), end in zip(self._stages, ends, strict=True)]
        shared = self._shared.ctypes.data
        self._replay = _Call(runner.replay, calls, tasks, np.array(rows, np.int64), shared, runner.YIELD, self._repeats)
        if self._helpers:
            self._assistance = _Call(runner.assist, calls, tasks, shared, runner.YIELD)

    def run(self, repeats: int = 1) -> bool:
        """True if a kernel stopped it."""
        self._repeats.cell[0] = repeats
        if not self._helpers:
            return self._replay()
        self._shared[runner.RUNNING] = True
        try:
            for _ in range(self._helpers):
                self._pool.submit(self._assist)
            return self._replay()
        finally:
            self._shared[runner.RUNNING] = False

    def _assist(self) -> None:
        """A method, so that a helper that is late keeps the program's memory alive."""
        self._assistance()

    @cached_property
    def _pool(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self._helpers, "gambol-kernels")
