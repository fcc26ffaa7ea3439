"""What reaches standard output, the console and the program's own logging."""

import json
import pickle
import subprocess
from pathlib import Path

import pytest

from gambol.config.schema import Config

from support.runs import TESTS, finish, start

NOISY = """
import atexit, ctypes, logging, os, subprocess, sys
from support.homemade import Plain

logging.basicConfig(level=logging.INFO)
print("from Python")
print("from the first stream", file=sys.__stdout__)
os.write(1, b"from a descriptor")
subprocess.run([sys.executable, "-c", "print('from a child')"])
atexit.register(print, "at exit")
if os.name != "nt":
    ctypes.CDLL(None).printf(b"from C, buffered")
"""


@pytest.mark.parametrize("command", [["eval", "--random", "--episodes=1"], ["inspect"]])
def test_json_is_all_that_standard_output_holds(command):
    Path("noisy.py").write_text(NOISY)
    out, err = start(*command, "noisy:Plain", "--json", stderr=subprocess.PIPE).communicate()
    assert json.loads(out) and "from a child" in err and "at exit" in err


@pytest.mark.parametrize(
    "arguments",
    [
        ("-m", "gambol", "train", "--env=noisy:Plain", "--steps=9"),
        ("-c", "import gambol; gambol.train(env='noisy:Plain', steps=9)"),
        ("-c", "import gambol, noisy; gambol.train(env='noisy:Plain', steps=9)"),
    ],
)
def test_a_line_appears_once_when_the_program_has_set_up_logging(arguments):
    Path("noisy.py").write_text(NOISY)
    assert finish(start(program=arguments)).count("Stopped at step 9") == 1


@pytest.mark.parametrize(("value", "threads"), [("2", "2 threads"), ("1,4", "1 thread."), ("many", "is not used")])
def test_omp_num_threads_is_obeyed(value, threads, cli, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    large = ["--set=network.hidden=[1024,1024]"] * (value == "1,4")
    assert threads in cli("train", "--env=CartPole-v1", "--stop-at=0", *large).out


def test_a_shortened_flag_is_taken_and_named(cli):
    out, err = cli("check", "--env=CartPole-v1", "--see=3", "--js")
    assert json.loads(out)["seed"] == 3 and "--see is taken for --seed" in err and "--js is taken for --json" in err
    assert "taken for" not in cli("check", "--seed", 3, "--env-args", "--see", "--js").err


def test_a_config_that_arrives_in_a_fresh_process_can_be_dumped_by_any_pydantic():
    script = f"import pickle; print(type(pickle.loads({pickle.dumps(Config())!r}).learner).__pydantic_complete__)"
    assert finish(start(program=("-c", script))).strip() == "True"


def test_the_pettingzoo_extra_brings_what_its_games_import():
    assert "pygame" in next(
        line for line in (TESTS.parent / "pyproject.toml").read_text().splitlines() if line.startswith("pettingzoo")
    )
