"""The learners that faults are tried on, and runs in processes that can be made to suffer."""

import contextlib
import errno
import multiprocessing
import os
import sys
from pathlib import Path

import numpy as np

import gambol
from gambol.cli.main import main
from gambol.envs.arenas import make_arena
from gambol.evaluation.recording import record
from gambol.policy.players import RandomPlayer

from support.runs import LEARNERS, QUICK, flags

_BASE = {"seed": 3, "steps": 480, "summary_every": 60, "checkpoints.every": 80, "env.num_envs": 2, "device": "cpu"}
_SELF_PLAY = {"save_steps": 70, "team_change": 200, "swap_steps": 25, "window": 2}
_MORE = {
    "poca": QUICK | {"algo": "poca", "env.id": "support.games:Duel", "self_play": _SELF_PLAY},
    "bc": {"algo": "bc", "env.id": "arena/Ball", "learner.demo_path": "shown.npz", "network.hidden": [8]},
    "threaded": QUICK
    | {
        "env.id": "arena/Ball",
        "threaded": True,
        "network.memory": {"size": 4},
        "rewards.rnd": {"network": {"hidden": [4]}},
    },
}
_MORE["bc"] |= {"learner.batch_size": 32, "steps": 24_000, "summary_every": 3000, "checkpoints.every": 4000}
RUNS = {name: _BASE | settings for name, settings in (LEARNERS | _MORE).items()}
RUNS["td3"] |= {"learner.train_every": 4}  # Its episodes are as long as these runs.

# A server that has imported torch starts a run in a tenth of a second, where there is such a thing.
_FORKS = "forkserver" in multiprocessing.get_all_start_methods()
_CONTEXT = multiprocessing.get_context("forkserver" if _FORKS else "spawn")
if _FORKS:
    _CONTEXT.set_forkserver_preload(["gambol.api", "gambol.cli.train_command"])


def prepare():
    """The files that the runs read."""
    Path("c.yaml").write_text("{}")
    world = make_arena("arena/Ball", 4)
    players = {name: RandomPlayer(name, spec, np.random.default_rng(0)) for name, spec in world.specs.items()}
    gambol.write_demonstrations(record(world, players, "3DBall", episodes=12, seed=0), "shown.npz")


def command(settings, run_id):
    return ["train", "c.yaml", "--run-id", run_id, *flags(settings)]


def _fill_the_disk(room):
    """The system then cuts short every write that would take a file past that size."""
    import resource

    sys.dont_write_bytecode = True  # Python would leave half a .pyc, which breaks every later import.
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))


def _make_read_only(after):
    """From some write on. Permissions would not stop an administrator, so this refuses as the system would."""
    left = [after]

    def hook(event, arguments):
        writes = event in ("os.mkdir", "os.rename", "os.remove", "os.rmdir", "os.truncate")
        if (writes or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))) and "results" in str(
            arguments[0]
        ):
            left[0] -= 1
            if left[0] < 0:
                raise OSError(errno.EROFS, os.strerror(errno.EROFS), str(arguments[0]))

    sys.addaudithook(hook)


def _run(folder, arguments, fault, amount, pipe):
    os.chdir(folder)
    said = []
    sys.stdout = sys.stderr = type(
        "Kept", (), {"write": said.append, "flush": lambda _: None, "isatty": lambda _: False}
    )()
    pipe.send("")
    if fault:
        {"full": _fill_the_disk, "read-only": _make_read_only}[fault](amount)
    code = main(arguments)
    pipe.send((code, "".join(said)))


@contextlib.contextmanager
def running(arguments, fault=None, amount=None):
    """Gives the process once it has begun, and a function that waits for its exit code and output."""
    ours, theirs = _CONTEXT.Pipe()
    process = _CONTEXT.Process(target=_run, args=(Path.cwd(), arguments, fault, amount, theirs))
    process.start()
    theirs.close()
    try:
        ours.recv()
        yield process, ours.recv
    finally:
        process.kill()
        process.join()
