import gc
import os
import random
import secrets
from typing import NamedTuple

# Before torch and NumPy load. The tests fill every core, where those libraries' idle threads would spin.
os.environ["OMP_WAIT_POLICY"] = "PASSIVE"
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import pytest
import torch
from hypothesis import settings

from gambol.cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)


def pytest_addoption(parser):
    parser.addoption("--campaign", action="store_true", help="run every fault and all the fuzzing, and not a sample")
    parser.addoption("--share", default="0/1", help="I/N runs every Nth test, from number I")


def pytest_collection_modifyitems(config, items):
    number, count = map(int, config.getoption("--share").split("/"))
    items[:] = items[number::count]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    """A run with no seed draws one, and tests must repeat."""
    secrets.randbelow = random.Random(0).randrange


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call():
    secrets.randbelow = random.Random(1).randrange  # Whichever fixtures have just been made.


def pytest_collection_finish():
    gc.freeze()  # Everything has been imported, and each full collection would walk it all.


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)


class Result(NamedTuple):
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Runs the command in this process, and checks its exit code."""

    def run(*arguments, code=0):
        capsys.readouterr()
        try:
            actual = main([str(argument) for argument in arguments])
        except SystemExit as leaving:
            actual = leaving.code
        result = Result(*capsys.readouterr())
        assert actual == code, result
        return result

    return run
