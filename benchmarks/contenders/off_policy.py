"""Prints one library's steps/s for an off-policy algorithm at SB3's default settings, with one environment.

The warm-up and the first updates, which cover compilation, are not timed.
"""

import sys
import time

from laps import SEED, timed_laps

# The task, and the steps in a lap. The first lap is not timed, and the next three are.
TASKS = {"sac": ("Pendulum-v1", 250), "tqc": ("Pendulum-v1", 250), "dqn": ("CartPole-v1", 5000)}
LAPS = 3


def time_gambol(algo: str) -> float:
    env, lap = TASKS[algo]
    # Gambol's defaults are SB3's too, but for double DQN.
    return timed_laps({"env": env, "algo": algo, "learner": {"double": False} if algo == "dqn" else {}}, lap, LAPS)


def time_peer(algo: str, library: str, threads: int) -> float:
    import importlib

    import torch

    torch.set_num_threads(threads)
    module = "sbx" if library == "sbx" else "sb3_contrib" if algo == "tqc" else "stable_baselines3"
    env, lap = TASKS[algo]
    # SBX's DQN is wider by default.
    options = {"policy_kwargs": {"net_arch": [64, 64]}, "train_freq": 4} if algo == "dqn" else {}
    model = getattr(importlib.import_module(module), algo.upper())("MlpPolicy", env, seed=SEED, device="cpu", **options)
    model.learn(lap)
    started = time.perf_counter()
    model.learn(lap * LAPS, reset_num_timesteps=False)
    return time.perf_counter() - started


if __name__ == "__main__":
    name, who, *more = sys.argv[1:]
    seconds = time_gambol(name) if who == "gambol" else time_peer(name, who, int(more[0]))
    print(TASKS[name][1] * LAPS / seconds)
