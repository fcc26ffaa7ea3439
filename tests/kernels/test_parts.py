import subprocess
import sys
import threading

import numba
import numpy as np
import pytest
import torch
from torch.nn import functional

from gambol.kernels.activations import activate
from gambol.kernels.arguments import Variable
from gambol.kernels.compiling import kernel
from gambol.kernels.graph import Graph, Value, Weight
from gambol.kernels.linear import linear
from gambol.kernels.minibatches import count_update, every
from gambol.kernels.program import Program
from gambol.kernels.scratch import Scratch


def value_of(graph, rows, padding=np.nan):
    """With a gradient, and with padding that would spoil any sum that it reached."""
    value = graph.zeros(rows.shape[1], len(rows), len(rows))
    value.data[:] = padding
    value.numpy()[:] = rows
    value.wanted = slice(0, len(value))
    return value


def check_linear_layers():
    rng = np.random.default_rng(0)
    sizes = [(1, 1, 1), (64, 64, 64), (5, 3, 1100), *rng.integers(1, 90, (40, 3)).tolist()]
    for outputs, inputs, batch in sizes:
        shapes = (outputs, inputs), (outputs,), (batch, inputs), (batch, outputs)
        weight, bias, rows, slopes = (rng.integers(-4, 5, shape).astype(np.float32) for shape in shapes)
        graph, gradients = Graph(), (np.full_like(weight, np.nan), np.full_like(bias, np.nan))
        x = value_of(graph, rows)
        y = linear(graph, x, Weight(weight, gradients[0]), Weight(bias, gradients[1]), relu=True)
        y.gradients.append(value_of(graph, slopes).data)
        graph.backward()
        graph.finish()
        graph.run()
        # Small whole numbers, so that every order of summing is exact.
        expected = np.maximum(rows @ weight.T + bias, 0)
        slopes *= expected > 0
        np.testing.assert_array_equal(y.numpy(), expected)
        np.testing.assert_array_equal(gradients[0], slopes.T @ rows)
        np.testing.assert_array_equal(gradients[1], slopes.sum(0))
        np.testing.assert_array_equal(Value(x.gradients[0], batch).numpy(), slopes @ weight)


def test_a_linear_layer_of_any_size_is_exact():
    check_linear_layers()


@pytest.mark.parametrize(("lanes", "registers"), [(16, 32), (4, 32)], ids=["AVX-512", "NEON"])
def test_so_are_the_tiles_of_other_cpus(lanes, registers):
    """LLVM makes vectors of any width from those that this CPU has."""
    code = f"""
import runpy
from gambol.kernels import cpu
cpu.LANES, cpu.REGISTERS = {lanes}, {registers}
runpy.run_path({__file__!r})["check_linear_layers"]()
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("kind", "function"),
    [
        ("relu", torch.relu),
        ("tanh", torch.tanh),
        ("swish", functional.silu),
        ("elu", lambda x: torch.where(x > 0, x, x.masked_fill(x > 0, 0).expm1())),
        ("gelu", lambda x: functional.gelu(x, approximate="tanh")),
    ],
)
def test_an_activation_is_accurate_from_tiny_inputs_to_huge_ones_and_keeps_nan(kind, function):
    sizes = np.concatenate([np.geomspace(1e-30, 1e9, 400), np.linspace(0.01, 100, 2000)])
    rows = np.concatenate([sizes, -sizes, [0, np.nan]]).astype(np.float32)[:, None]
    graph = Graph()
    x = value_of(graph, rows, padding=0)
    y = activate(graph, x, kind)
    y.gradients.append(np.ones_like(y.data))
    graph.backward()
    graph.finish()
    graph.run()
    exact = torch.tensor(rows, dtype=torch.float64, requires_grad=True)
    function(exact).sum().backward()
    np.testing.assert_allclose(y.numpy(), function(exact).detach(), rtol=1e-6, atol=1e-7 if kind == "gelu" else 1e-35)
    np.testing.assert_allclose(x.gradients[0][0, : len(rows) - 1], exact.grad[:-1, 0], atol=3e-6)


@kernel
def has_reached(count, limit):
    return count >= limit


def test_a_program_repeats_skips_and_stops():
    graph, updates, thirds, limit = Graph(), Variable(0), Variable(0), Variable(100)
    graph.call(count_update, updates.cell)
    with graph.when(every(graph, updates, 3, after=3)):
        graph.call(count_update, thirds.cell)
    graph.call(has_reached, updates, limit)
    graph.finish()
    assert not graph.run(10)
    assert (updates.cell[0], thirds.cell[0]) == (10, 2)
    limit.set(13)
    assert graph.run(10)
    assert (updates.cell[0], thirds.cell[0]) == (13, 3)


def test_python_goes_on_during_a_run():
    program, count, stop = Program(), Variable(0), Variable(0)
    program.call(count_update, count.cell)
    program.call(has_reached, stop, 1)
    program.finish()
    stopped = []
    thread = threading.Thread(target=lambda: stopped.append(program.run(10**10)))
    thread.start()
    while not count.cell[0]:
        pass
    stop.set(1)
    thread.join()
    assert stopped == [True]


@kernel
def allocating(count):
    return np.zeros(count).sum() > 0


def test_a_kernel_cannot_allocate():
    assert numba.njit(allocating)(3) is False
    with pytest.raises(numba.TypingError):
        Program().call(allocating, 3)


def test_a_variable_refuses_an_array_of_another_kind():
    with pytest.raises(TypeError, match="takes float32_1C was given float64_1C"):
        Variable(np.zeros(3, np.float32)).set(np.zeros(3))


def test_scratch_memory_is_lent_again_only_after_its_last_view_is_gone():
    scratch = Scratch()
    row = scratch.matrix(2, 8)[1]
    address = row.ctypes.data
    other = scratch.matrix(2, 8)
    assert not np.shares_memory(row, other)
    del row
    assert scratch.matrix(2, 8)[1].ctypes.data == address
