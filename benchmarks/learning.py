"""What the presets learn, over seeds: `python benchmarks/learning.py [ROW...] [--jobs N]`.

A score is the mean return of 100 deterministic episodes of the last checkpoint, after `load`. Presets are
tuned on seeds below 100 and reported on those from 301. The exit code is 1 if any seed misses its mark.
"""

import argparse
import json
import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from statistics import median
from typing import Any, NamedTuple

import gambol


class Task(NamedTuple):
    """A `control` must stay under its mark. A mark of `success` is a success rate."""

    env: str
    algo: str
    mark: float
    seeds: int
    settings: Mapping[str, Any] = {}
    success: bool = False
    control: bool = False
    checkpoint: str = "latest"


ROWS = {
    "cartpole-ppo": Task("CartPole-v1", "ppo", 475, 5),
    "pendulum-ppo": Task("Pendulum-v1", "ppo", -220, 5),
    "cartpole-trpo": Task("CartPole-v1", "trpo", 450, 3),
    "pendulum-trpo": Task("Pendulum-v1", "trpo", -220, 3),
    "ball-ppo": Task("arena/Ball", "ppo", 95, 5),
    "lunarlander-ppo": Task("LunarLander-v3", "ppo", 200, 3),
    "cartpole-lstm": Task("CartPoleNoVel-v1", "ppo", 475, 3),
    "pendulum-sac": Task("Pendulum-v1", "sac", -200, 5),
    "pendulum-tqc": Task("Pendulum-v1", "tqc", -200, 5),
    "pendulum-td3": Task("Pendulum-v1", "td3", -200, 3),
    "pendulum-ddpg": Task("Pendulum-v1", "ddpg", -200, 3),
    "pendulum-crossq": Task("Pendulum-v1", "crossq", -200, 3),
    "pendulum-droq": Task("Pendulum-v1", "droq", -200, 3),
    "mountaincar-gsde": Task("MountainCarContinuous-v0", "sac", 90, 3),
    "cartpole-dqn": Task("CartPole-v1", "dqn", 475, 5, checkpoint="best"),
    "bitflip-online": Task("arena/BitFlip", "dqn", 0.9, 5, success=True),
    "bitflip-offline": Task("arena/BitFlip", "dqn", 0.9, 5, {"learner.hindsight.online": False}, success=True),
    "bitflip-alone": Task("arena/BitFlip", "dqn", 0.1, 5, {"learner.hindsight": None}, success=True, control=True),
    "cartpole-ars": Task("CartPole-v1", "ars", 475, 5),
    "pendulum-ars": Task("Pendulum-v1", "ars", -300, 3),
    "reach-tqc": Task("PandaReach-v3", "tqc", 0.95, 10, success=True),
    "push-tqc": Task("PandaPush-v3", "tqc", 0.8, 2, success=True),
    "acrobot-ppo": Task("Acrobot-v1", "ppo", -100, 3),
    "mountaincar-ppo": Task("MountainCar-v0", "ppo", -130, 1),
    "acrobot-dqn": Task("Acrobot-v1", "dqn", -100, 1),
    "mountaincar-dqn": Task("MountainCar-v0", "dqn", -130, 1),
    "lunarlander-dqn": Task("LunarLander-v3", "dqn", 200, 1),
    **{f"lunarlander-{algo}": Task("LunarLanderContinuous-v3", algo, 200, 1) for algo in ("sac", "td3")},
    **{
        f"{body.lower()}-{algo}": Task(f"{body}-v5", algo, mark, 1)
        for body, mark in (("HalfCheetah", 5000), ("Hopper", 1500), ("Walker2d", 1500))
        for algo in ("ppo", "sac", "tqc", "td3")
    },
}


class Result(NamedTuple):
    """`critic` is the largest `Health/Critic Scale` of any summary."""

    score: float
    latest: float
    steps: int
    seconds: float
    critic: float


def train_and_score(task: Task, seed: int) -> Result:
    def score(checkpoint: str) -> float:
        result = gambol.evaluate(gambol.load(run.path, checkpoint=checkpoint), task.env, episodes=100)
        return (result.success_rate or 0.0) if task.success else result.mean_return

    with tempfile.TemporaryDirectory() as folder:
        train, started, settings = gambol.train, time.process_time(), {"threads": 1, **task.settings}
        run = train(env=task.env, algo=task.algo, seed=seed, results_dir=folder, settings=settings, quiet=True)
        seconds = time.process_time() - started
        rows = map(json.loads, (run.path / "metrics.jsonl").read_text().splitlines())
        critic = max(row.get("Health/Critic Scale", 0.0) for row in rows)
        latest = score("latest")
        return Result(
            latest if task.checkpoint == "latest" else score(task.checkpoint), latest, run.steps, seconds, critic
        )


def table_row(name: str, task: Task, results: list[Result], passed: int) -> str:
    def listed(values: Any) -> str:
        return ", ".join(f"{value:.0%}" if task.success else f"{value:.1f}" for value in values)

    scores, latest, steps, seconds, critic = zip(*results, strict=True)
    each = listed(scores) + (f" ({task.checkpoint}); {listed(latest)} (last)" if task.checkpoint != "latest" else "")
    mark = "under " * task.control + listed([task.mark]).removesuffix(".0")
    cells = (name, task.env, f"{max(steps):,}", mark, each, f"{passed} of {task.seeds}", f"{median(seconds):.0f}")
    return f"| {' | '.join(cells)} | {max(critic):.2f} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of: {', '.join(ROWS)}")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--first-seed", type=int, default=301)
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(unknown)}")
    print(
        "| Row | Task | Steps | Mark | Score of each seed | Passed | CPU seconds | Critic scale |\n" + "|---" * 8 + "|"
    )
    missed = False
    with ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn")) as pool:
        tasks, first = {row: ROWS[row] for row in arguments.rows or ROWS}, arguments.first_seed
        jobs = [
            [pool.submit(train_and_score, task, first + seed) for seed in range(task.seeds)] for task in tasks.values()
        ]
        for (name, task), futures in zip(tasks.items(), jobs, strict=True):
            results = [future.result() for future in futures]
            passed = sum((result.score >= task.mark) != task.control for result in results)
            missed |= passed < task.seeds
            print(table_row(name, task, results, passed), flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(main())
