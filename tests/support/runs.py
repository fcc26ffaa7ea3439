"""Starting runs, and reading what they leave."""

import ctypes
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from gambol.storage.run_folder import find_checkpoint

TESTS = Path(__file__).resolve().parents[1]
SAMPLES = TESTS.parents[1] / "shared" / "unity" / "samples"
needs_samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason="Unity's sample files are not beside the checkout")
windows_only = pytest.mark.skipif(os.name != "nt", reason="only Windows behaves so")
UNDER_WINE = os.name == "nt" and hasattr(ctypes.windll.ntdll, "wine_get_version")
# As a terminal would start it: with a console, or a process group, of its own.
IN_A_TERMINAL = {"creationflags": subprocess.CREATE_NO_WINDOW} if os.name == "nt" else {"start_new_session": True}
_PRESS = """
import ctypes, sys
kernel = ctypes.windll.kernel32
kernel.FreeConsole()
assert kernel.AttachConsole(int(sys.argv[1]))
kernel.SetConsoleCtrlHandler(None, True)
assert kernel.GenerateConsoleCtrlEvent(0, 0)
"""

# Small enough for several updates in a fraction of a second.
QUICK = {"learner.buffer_size": 64, "learner.batch_size": 32, "learner.epochs": 2, "network.hidden": [16]}


def flags(settings):
    return [part for key, value in settings.items() for part in ("--set", f"{key}={json.dumps(value)}")]


def start(*arguments, program=("-m", "gambol"), env=None, **options):
    """Gambol in a process of its own, which can import `support`."""
    return subprocess.Popen(
        [sys.executable, *program, *map(str, arguments)],
        env={**os.environ, "PYTHONPATH": str(TESTS), **(env or {})},
        **{"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "errors": "replace", **options},
    )


def press_ctrl_c(process):
    """It reaches every process of one that was started `IN_A_TERMINAL`."""
    if os.name == "nt":
        subprocess.run([sys.executable, "-S", "-c", _PRESS, str(process.pid)], check=True, capture_output=True)
    else:
        os.killpg(process.pid, signal.SIGINT)


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def finish(process, code=0):
    try:
        output, _ = process.communicate(timeout=180)
    finally:
        process.kill()
    assert process.returncode == code, output
    return output.replace("Failed to create DXGI factory.\n", "")  # onnxruntime says so under Wine with no display.


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def metrics(path):
    return [json.loads(line) for line in (Path(path) / "metrics.jsonl").read_text().splitlines()]


def untimed(rows):
    return [{key: value for key, value in row.items() if not key.startswith(("seconds", "Speed/"))} for row in rows]


def assert_same_run(first, second):
    """Everything in the last checkpoints, bit for bit, and every metric but the timings."""
    one, other = find_checkpoint(Path(first)), find_checkpoint(Path(second))
    for part in ("policies", "training"):
        np.testing.assert_equal(one.read(part), other.read(part))
    assert untimed(metrics(first)) == untimed(metrics(second))


_REPLAYING = {"learner.buffer_size": 200, "learner.batch_size": 16, "learner.warmup_steps": 30}
_REPLAYING |= {"learner.steps_per_update": 5, "network.hidden": [16]}
# Each learner at its smallest, on a task with every kind of action that it takes.
LEARNERS = {
    "ppo": QUICK | {"env.id": "support.envs:Everything"},
    "a2c": {"env.id": "support.envs:Everything", "network.hidden": [16]},
    "trpo": QUICK | {"env.id": "support.envs:Everything", "learner.conjugate_steps": 3},
    "sac": _REPLAYING | {"env.id": "support.envs:Bounded", "learner.n_steps": 3},
    "tqc": _REPLAYING | {"env.id": "Pendulum-v1", "network.sigma": "gsde", "learner.gsde_redraw_every": 7},
    "td3": _REPLAYING | {"env.id": "Pendulum-v1", "learner.action_noise": "ou", "learner.train_every": "episode"},
    "ddpg": _REPLAYING | {"env.id": "arena/Ball", "network.critic_form": "residual", "learner.train_every": 20},
    "crossq": _REPLAYING | {"env.id": "support.envs:Bounded", "network.critic_hidden": [16]},
    "droq": _REPLAYING | {"env.id": "support.envs:Masked", "learner.policy_delay": 3},
    "dqn": _REPLAYING | {"env.id": "arena/BitFlip", "env.kwargs.bits": 5, "learner.hindsight": True},
    "qrdqn": _REPLAYING | {"env.id": "support.envs:Masked", "network.quantiles": 5, "network.dueling": True},
    "ars": {"env.id": "support.envs:Everything", "network.hidden": [4], "learner.directions": 2},
}
LEARNERS = {algo: {"algo": algo} | settings for algo, settings in LEARNERS.items()}
