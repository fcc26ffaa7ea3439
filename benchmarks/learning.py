"""What the presets learn, over seeds: `python benchmarks/learning.py [ROW...] [--jobs N]`.

A score is the mean return of 100 deterministic episodes of the last checkpoint, after `load`. Presets are
tuned on seeds below 100 and reported on those from 101. The exit code is 1 if any seed misses its mark.
"""

import argparse
import multiprocessing
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from statistics import median
from typing import NamedTuple

import gambol


class Task(NamedTuple):
    env: str
    algo: str
    mark: float
    seeds: int


ROWS = {
    "cartpole-ppo": Task("CartPole-v1", "ppo", 475, 5),
    "pendulum-ppo": Task("Pendulum-v1", "ppo", -220, 5),
    "ball-ppo": Task("arena/Ball", "ppo", 95, 5),
    "lunarlander-ppo": Task("LunarLander-v3", "ppo", 200, 3),
}


def train_and_score(task: Task, seed: int) -> tuple[float, int, float]:
    """The score, the steps taken, and the seconds of training."""
    with tempfile.TemporaryDirectory() as folder:
        train, started = gambol.train, time.perf_counter()
        run = train(env=task.env, algo=task.algo, seed=seed, results_dir=folder, settings={"threads": 1}, quiet=True)
        seconds = time.perf_counter() - started
        return gambol.evaluate(gambol.load(run.path), task.env, episodes=100).mean_return, run.steps, seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of: {', '.join(ROWS)}")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--first-seed", type=int, default=101)
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(unknown)}")
    print("| Task | Algorithm | Steps | Mark | Score of each seed | Passed | Seconds |\n|---|---|---|---|---|---|---|")
    missed = False
    with ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn")) as pool:
        tasks = [ROWS[row] for row in arguments.rows or ROWS]
        first = arguments.first_seed
        jobs = [[pool.submit(train_and_score, task, first + seed) for seed in range(task.seeds)] for task in tasks]
        for task, futures in zip(tasks, jobs, strict=True):
            scores, steps, seconds = zip(*(future.result() for future in futures), strict=True)
            passed = sum(score >= task.mark for score in scores)
            missed |= passed < task.seeds
            each = ", ".join(f"{score:.1f}" for score in scores)
            cells = (task.env, task.algo, f"{max(steps):,}", f"{task.mark:g}", each, f"{passed} of {task.seeds}")
            print(f"| {' | '.join(cells)} | {median(seconds):.0f} |", flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(main())
