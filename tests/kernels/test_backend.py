"""Which path a run takes, what it says of that, and the cache of compiled kernels."""

import os
import subprocess
import sys

import pytest

TRAIN = [
    "train",
    "--env",
    "CartPole-v1",
    "--steps",
    "64",
    "--set",
    "learner.buffer_size=32",
    "--set",
    "learner.batch_size=16",
]
TINY_PROGRAM = """
import logging
from gambol.kernels.arguments import Variable
from gambol.kernels.minibatches import count_update
from gambol.kernels.program import Program
logging.basicConfig(level=logging.INFO)
program, count = Program(), Variable(0)
program.call(count_update, count.cell)
program.finish()
program.run(5)
assert count.cell[0] == 5
"""


def start(code, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    return subprocess.Popen(
        [sys.executable, "-c", code], env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def output_of(process):
    output = process.communicate()[0]
    assert process.returncode == 0, output
    return output


def line_of(output):
    (line,) = (each for each in output.splitlines() if " learns with " in each)
    return line


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([], "Numba's kernels"),
        (["--set", "backend=torch"], "torch, because backend is torch"),
        (["--algo", "sac", "--set", "network.memory=true"], "torch, because sac has no kernels for memory"),
        (["--algo", "poca"], "torch, because poca has no kernels"),
        (["--algo", "support.plug_ins:Unchanged"], "torch, because support.plug_ins:Unchanged has no kernels"),
        (["--env", "arena/GridWorld"], "torch, because kernels cover no encoder of images"),
    ],
)
def test_a_run_says_in_one_line_which_path_it_took_and_why(cli, arguments, expected):
    assert expected in line_of("".join(cli(*TRAIN, *arguments)))


def test_a_run_that_only_plays_names_no_path(cli):
    cli(*TRAIN)
    assert " learns " not in "".join(cli("train", "--resume", "--inference", "--stop-at", "80"))


def test_kernels_that_are_asked_for_and_do_not_apply_are_an_error(cli):
    result = cli(*TRAIN, "--algo", "poca", "--set", "backend=kernels", code=2)
    assert "has backend: kernels, but poca has no kernels. Set backend to auto." in result.err


def test_without_numba_it_trains_with_autograd_and_says_so():
    code = f"import sys; sys.modules['numba'] = None; from gambol.cli.main import main; sys.exit(main({TRAIN}))"
    assert "torch, because Numba cannot be imported" in line_of(output_of(start(code)))


def test_two_runs_that_start_at_once_fill_the_cache_for_a_third(tmp_path):
    first, second = (start(TINY_PROGRAM, GAMBOL_CACHE=tmp_path) for _ in range(2))
    assert "Compiling kernels" in output_of(first) + output_of(second)
    assert output_of(start(TINY_PROGRAM, GAMBOL_CACHE=tmp_path)) == ""
    for path in tmp_path.rglob("*.nbc"):  # As a lost block of the disk would.
        data = path.read_bytes()
        path.write_bytes(data[:500] + bytes(500) + data[1000:])
    assert "Compiling kernels" in output_of(start(TINY_PROGRAM, GAMBOL_CACHE=tmp_path))
    assert output_of(start(TINY_PROGRAM, GAMBOL_CACHE=tmp_path)) == ""


def test_a_cache_that_cannot_be_written_costs_only_time(tmp_path):
    (tmp_path / "file").touch()
    output = output_of(start(TINY_PROGRAM, GAMBOL_CACHE=tmp_path / "file"))
    assert output.count("set GAMBOL_CACHE to") == 1
