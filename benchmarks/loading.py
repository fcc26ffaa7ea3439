"""The time from a cold process to a loaded policy's first action, and then the time of one decision.

Run `python benchmarks/loading.py`. The exit code is 1 if a first action takes half a second, or imports torch.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

import gambol
from gambol.config.network import NetworkConfig
from gambol.core.specs import ActionSpec, BehaviorSpec, SensorSpec

LIMIT = 0.5  # Seconds.
REPEATS = 7
RUNS: dict[str, dict[str, Any]] = {
    "PPO, 2 x 64": {"env": "CartPole-v1"},
    "SAC, 2 x 256": {"env": "Pendulum-v1", "algo": "sac", "settings": {"network.hidden": [256, 256]}},
    "PPO, LSTM": {"env": "arena/Hallway", "settings": {"network.memory": True}},
    "PPO, camera": {"env": "arena/GridWorld"},
}
FIRST_ACTION = """
import sys, time
start, cpu_start = time.perf_counter(), time.process_time()
import gambol
policy = gambol.load(sys.argv[1])
policy.act(policy.observation_space.sample())
print(time.perf_counter() - start, time.process_time() - cpu_start, "torch" in sys.modules)
"""


def first_action(run: Path, bytecode: Path) -> tuple[float, float]:
    """The median wall and CPU seconds of import, load and act. Bytecode is cached, as it is after `pip install`."""
    environment = os.environ | {"PYTHONPYCACHEPREFIX": str(bytecode), "PYTHONDONTWRITEBYTECODE": ""}
    command = [sys.executable, "-c", FIRST_ACTION, str(run)]
    rows = [subprocess.check_output(command, env=environment, text=True).split() for _ in range(REPEATS + 1)][1:]
    if any(imported == "True" for _, _, imported in rows):
        raise SystemExit(f"Loading {run} imported torch.")
    return statistics.median(float(row[0]) for row in rows), statistics.median(float(row[1]) for row in rows)


def decision(width: int, agents: int) -> float:
    """The CPU microseconds in which SAC's policy in training samples an action for each agent."""
    spec = BehaviorSpec((SensorSpec("state", (8,)),), ActionSpec.unit(2, ()))
    config = NetworkConfig(hidden=(width, width), activation="relu", sigma="state", squash=True)
    rng = np.random.default_rng(0)
    observations = [rng.standard_normal((agents, 8), np.float32)]
    decide = partial(gambol.Policy("p", spec, config).decide, observations, None, rng)
    return min(timeit.repeat(decide, timer=time.process_time, number=1000, repeat=REPEATS)) * 1000


def main() -> int:
    torch.set_num_threads(1)
    slowest = 0.0
    print("| Policy | Wall seconds | CPU seconds |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for label, arguments in RUNS.items():
            run = gambol.train({}, results_dir=folder, stop_at=0, seed=0, quiet=True, **arguments)
            wall, cpu = first_action(run.path, Path(folder, "bytecode"))
            print(f"| {label} | {wall:.2f} | {cpu:.2f} |")
            slowest = max(slowest, wall)
    print("\n| Microseconds to decide for | 1 agent | 12 | 128 |\n|---|---|---|---|")
    for width in (64, 256):
        print(f"| 2 x {width} |", *(f"{decision(width, agents):.0f} |" for agents in (1, 12, 128)))
    return int(slowest >= LIMIT)


if __name__ == "__main__":
    sys.exit(main())
