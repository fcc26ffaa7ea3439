"""What kernels add to the start of a run, with an empty cache and with a full one: `python benchmarks/starting.py`.

Each figure is the time of a process that makes its first few updates, less that of one with `backend: torch`.
The exit code is 1 if a cold start adds more than 20 seconds, or a warm one more than 1.
"""

import os
import subprocess
import sys
import tempfile
import time
from statistics import median

COLD_LIMIT, WARM_LIMIT, REPEATS = 20, 1, 5
ON_POLICY = ["--set=learner.batch_size=64", "--steps=130", "--set=learner.buffer_size=128", "--set=learner.epochs=1"]
OFF_POLICY = [
    "--set=learner.train_every=1",
    "--steps=108",
    "--set=learner.warmup_steps=104",
    "--set=learner.steps_per_update=1",
]
RUNS = {
    "PPO": ["--env=CartPole-v1", *ON_POLICY],
    "PPO with an LSTM": ["--env=Pendulum-v1", "--set=network.memory=true", *ON_POLICY],
    "SAC": ["--env=Pendulum-v1", "--algo=sac", *OFF_POLICY],
    "CrossQ": ["--env=Pendulum-v1", "--algo=crossq", *OFF_POLICY],
    "DQN": ["--env=CartPole-v1", "--algo=dqn", *OFF_POLICY],
}


def seconds(arguments: list[str], backend: str, folder: str) -> float:
    command = [sys.executable, "-m", "gambol", "train", *arguments, f"--set=backend={backend}", "--force"]
    began = time.perf_counter()
    subprocess.run(command, check=True, cwd=folder, env=os.environ | {"GAMBOL_CACHE": folder}, capture_output=True)
    return time.perf_counter() - began


def main() -> int:
    missed = False
    print("| Seconds | With torch | Cold adds | Warm adds |\n|---|---|---|---|")
    for name, arguments in RUNS.items():
        with tempfile.TemporaryDirectory() as folder:
            cold = seconds(arguments, "kernels", folder)
            pairs = [[seconds(arguments, each, folder) for each in ("torch", "kernels")] for _ in range(REPEATS)]
        usual, warm = map(median, zip(*pairs, strict=True))
        missed |= cold - usual > COLD_LIMIT or warm - usual > WARM_LIMIT
        print(f"| {name} | {usual:.1f} | {cold - usual:.1f} | {warm - usual:.2f} |", flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(main())
