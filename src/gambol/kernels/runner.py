"""The compiled loop that replays a program, and the one in which other threads help it.

Its tables, all int64:
    calls: [calls, 2] a kernel's address, and that of its arguments.
    tasks: [tasks + 1] where each task's calls begin. One thread makes them in order.
    stages: [stages, 3] the first task, the one past the last, and the address of the flag that lets them run.
    shared: [WORDS] through which threads share out the tasks of a stage.
"""

import ctypes
import sys
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from gambol.core.types import Array
from gambol.kernels.compiling import kernel

# Places in `shared`, a cache line apart. A ticket's high half is where the stage ends, and its low half the next task.
_TICKET, _FINISHED, RUNNING, WORDS = 0, 16, 32, 48
_HALF = 32
_SPINS = 20_000  # About ten microseconds of waiting, after which a thread offers its core to any other.

if sys.platform == "win32":
    _yield = ctypes.WinDLL("kernel32").SwitchToThread
else:
    _yield = ctypes.CDLL(None).sched_yield
YIELD = ctypes.cast(_yield, ctypes.c_void_p).value or 0

_WORD = ir.IntType(64)


@intrinsic
def _call(_: Any, function: Any, cells: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        pointer = builder.inttoptr(values[0], ir.FunctionType(_WORD, [_WORD]).as_pointer())
        return builder.call(pointer, [values[1]])

    return types.int64(types.int64, types.int64), generate


@intrinsic
def _atomic_read(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load_atomic(builder.inttoptr(values[0], _WORD.as_pointer()), "acquire", 8)

    return types.int64(types.int64), generate


@intrinsic(prefer_literal=True)
def _atomic(_: Any, operation: Any, address: Any, value: Any) -> Any:
    """`add` or `xchg`, which give what was there before."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        pointer = builder.inttoptr(values[1], _WORD.as_pointer())
        return builder.atomic_rmw(operation.literal_value, pointer, values[2], "seq_cst")

    return types.int64(operation, types.int64, types.int64), generate


@kernel
def _run_task(calls: Array, tasks: Array, task: int) -> bool:
    for index in range(tasks[task], tasks[task + 1]):  # noqa: SIM110 (Numba compiles no generator expression)
        if _call(calls[index, 0], calls[index, 1]):
            return True
    return False


@kernel
def _take_task(calls: Array, tasks: Array, shared: int) -> bool:
    """False if none is left. Tasks write to different places, so which thread takes one changes nothing."""
    ticket = _atomic_read(shared + 8 * _TICKET)
    if ticket % (1 << _HALF) < ticket >> _HALF:
        ticket = _atomic("add", shared + 8 * _TICKET, 1)
        task = ticket % (1 << _HALF)
        if task < ticket >> _HALF:
            _run_task(calls, tasks, task)
            _atomic("add", shared + 8 * _FINISHED, 1)
            return True
    return False


@kernel
def _wait(spins: int, yield_core: int) -> int:
    if spins >= _SPINS:
        _call(yield_core, 0)
    return spins + 1


@kernel
def replay(calls: Array, tasks: Array, stages: Array, shared: int, yield_core: int, repeats: int) -> bool:
    """True if a kernel stopped it."""
    for _ in range(repeats):
        for stage in range(len(stages)):
            first, end, flag = stages[stage, 0], stages[stage, 1], stages[stage, 2]
            if not _atomic_read(flag):
                continue
            if end - first == 1:
                if _run_task(calls, tasks, first):
                    return True
                continue
            _atomic("xchg", shared + 8 * _FINISHED, 0)
            _atomic("xchg", shared + 8 * _TICKET, (end << _HALF) + first)
            spins = 0
            while _atomic_read(shared + 8 * _FINISHED) < end - first:
                if not _take_task(calls, tasks, shared):
                    spins = _wait(spins, yield_core)
    return False


@kernel
def assist(calls: Array, tasks: Array, shared: int, yield_core: int) -> None:
    spins = 0
    while _atomic_read(shared + 8 * RUNNING):
        spins = 0 if _take_task(calls, tasks, shared) else _wait(spins, yield_core)
