"""Costs that must not grow: `python benchmarks/growth.py [ROW...]`. It exits with 1 on a miss."""

import contextlib
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from itertools import pairwise
from pathlib import Path
from statistics import median

import psutil
from peers import HERE, official_config

import gambol

_NOISE = 1.1


def laps(config: dict, note: Callable[[], float], until: Callable[[], bool] = lambda: False) -> list[float]:
    """What `note` gives at each summary."""

    class Noting(gambol.Callback):
        def on_summary(self, progress: gambol.Progress, metrics: Mapping[str, float]) -> None:
            notes.append(note())
            if until():
                progress.stop()

    notes: list[float] = []
    with tempfile.TemporaryDirectory() as folder:
        gambol.train(config, seed=0, results_dir=folder, callbacks=[Noting()], quiet=True)
    return notes


def memory() -> bool:
    """Thirty minutes of threaded POCA in self-play, with memory, curiosity, evaluations and checkpoints."""
    config = {"env": {"id": "arena/Soccer", "num_envs": 16}, "algo": "poca", "steps": 10**10, "threaded": True}
    config |= {"network": {"memory": {"size": 32}}, "learner": {"batch_size": 512, "epochs": 2}, "threads": 1}
    config |= {"self_play": {"save_steps": 10_000}, "rewards": {"curiosity": True}, "evaluation": {"every": 200_000}}
    ends = time.monotonic() + 1800
    sizes = laps(config, lambda: psutil.Process().memory_info().rss / 1e6, lambda: time.monotonic() > ends)
    sixths = [median(sizes[len(sizes) * part // 6 : len(sizes) * (part + 1) // 6]) for part in range(6)]
    print(f"MB in each sixth of {len(sizes) * 10_000:,} steps: {', '.join(f'{each:.0f}' for each in sixths)}")
    return sixths[-1] < 1.02 * sixths[1]


def start() -> bool:
    def seconds(*arguments: str | Path) -> float:
        began = time.perf_counter()
        subprocess.run([sys.executable, "-m", "gambol", *arguments], check=True, capture_output=True)
        return time.perf_counter() - began

    commands = (["--help"], ["check", official_config("ppo/3DBall")], ["check", "--env", "CartPole-v1"])
    times = [median(seconds(*each) for _ in range(7)) for each in commands]
    print("--help takes {:.2f} s, check of an ML-Agents file {:.2f} s, and of a Gymnasium task {:.2f} s".format(*times))
    return max(times) < 0.5


_CAMERA = """
import sys, gymnasium, numpy, gambol
class Camera(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 255, (84, 84, 3), numpy.uint8)
    action_space = gymnasium.spaces.Discrete(2)
    def reset(self, *, seed=None, options=None):
        self.time = 0
        return numpy.ones((84, 84, 3), numpy.uint8), {}
    def step(self, action):
        self.time += 1
        return numpy.full((84, 84, 3), self.time, numpy.uint8), 0.0, self.time == 100, False, {}
rows, folder = int(sys.argv[1]), sys.argv[2]
settings = {"learner.buffer_size": rows, "learner.epochs": 1, "network.image_encoder": "simple", "threads": 1}
run = {"env": Camera, "results_dir": folder, "run_id": "run", "quiet": True}
gambol.train(**run, num_envs=16, steps=2 * rows + 16, stop_at=2 * rows - 32, settings=settings)
gambol.train(**run, resume=True)
"""


def rollout() -> bool:
    """PPO's peak with 84-pixel images, through two updates, and a stop and resume with its buffer full."""

    def peak(rows: int) -> int:
        with tempfile.TemporaryDirectory() as folder:
            process, most = psutil.Popen([sys.executable, "-c", _CAMERA, str(rows), folder]), 0
            while process.poll() is None:
                with contextlib.suppress(psutil.Error):
                    most = max(most, process.memory_info().rss)
                time.sleep(0.005)
        if process.returncode:
            sys.exit("The run failed.")
        return most

    size = 32_768 * 84 * 84 * 3
    ratio = (peak(32_768) - peak(128)) / size
    print(f"Beyond a run with a tiny buffer, the peak is {ratio:.2f} times a buffer of {size / 1e6:.0f} MB")
    return ratio < 2.5


def guests() -> bool:
    """A PettingZoo task whose agents never have the same name twice."""
    sys.path.append(str(HERE.parent / "tests"))
    config = {"env": "support.homemade:Guests", "steps": 120_000, "learner": {"epochs": 1}, "threads": 1}
    costs = [100 * (later - earlier) for earlier, later in pairwise(laps(config, time.process_time))]
    early, late = median(costs[:3]), median(costs[-3:])
    print(f"A step costs {early:.0f} microseconds at first, and {late:.0f} after 30,000 agents")
    return late < 1.2 * early


ROWS = {"start": start, "rollout": rollout, "guests": guests, "memory": memory}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= ROWS.keys():
        sys.exit(f"The rows are: {', '.join(ROWS)}")
    met = [ROWS[name]() for name in sys.argv[1:] or ROWS]
    sys.exit(not all(met))
