"""What `auto` learns with no tuning: `python benchmarks/out_of_the_box.py [ROW...] [--jobs N]`.

A score is the mean return of 100 deterministic episodes of the last checkpoint, after `load`. `auto` was tuned on the
rows in TUNED_ON, with seeds below 100, and never on the others. The exit code is 1 unless the median seed reaches the
mark on all but two rows, every disguised row does, no seed is left at random play, and no run takes ten minutes.
"""

import argparse
import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from statistics import median
from typing import NamedTuple

import gymnasium
from disguise import disguised
from peers import peer_python
from speed import script

import gambol
from gambol.evaluation.scores import evaluate_players
from gambol.evaluation.setup import EvaluationSetup

LONGEST_RUN = 600  # CPU seconds.
MISSES_ALLOWED = 2
RANDOM_EPISODES = 20
BARELY_LEARNED = 0.1  # Of the way from random play to the mark.


class Task(NamedTuple):
    """A `factor` disguises the task, and multiplies its rewards."""

    env: str
    steps: int
    mark: float
    success: bool = False
    factor: float | None = None

    @property
    def source(self) -> str | Callable[[], gymnasium.Env]:
        return self.env if self.factor is None else partial(disguised, self.env, self.factor)


TUNED_ON = {
    "cartpole": Task("CartPole-v1", 100_000, 475),
    "mountaincar": Task("MountainCar-v0", 300_000, -130),
    "pendulum": Task("Pendulum-v1", 10_000, -200),
    "mountaincar-continuous": Task("MountainCarContinuous-v0", 60_000, 90),
    "lunarlander": Task("LunarLander-v3", 300_000, 200),
    "bipedalwalker": Task("BipedalWalker-v3", 150_000, 280),
    "halfcheetah": Task("HalfCheetah-v5", 50_000, 6000),
    "hopper": Task("Hopper-v5", 50_000, 1500),
    "doorkey": Task("MiniGrid-DoorKey-6x6-v0", 500_000, 0.9),
}
HELD_OUT = {
    "acrobot": Task("Acrobot-v1", 100_000, -100),
    "lunarlander-continuous": Task("LunarLanderContinuous-v3", 100_000, 200),
    "double-pendulum": Task("InvertedDoublePendulum-v5", 30_000, 9000),
    "walker2d": Task("Walker2d-v5", 50_000, 1100),
    "ant": Task("Ant-v5", 50_000, 850),
    "taxi": Task("Taxi", 300_000, 7),
    "breakout": Task("MinAtar/Breakout-v1", 2_000_000, 20),
    "reach": Task("PandaReach-v3", 10_000, 0.95, success=True),
}
PLAIN = TUNED_ON | HELD_OUT
DISGUISED = {
    f"{name}-disguised": PLAIN[name]._replace(factor=factor)
    for name, factor in (("acrobot", 0.01), ("pendulum", 100.0), ("double-pendulum", 0.01))
}
ROWS = PLAIN | DISGUISED


def train_and_score(task: Task, seed: int, algo: str | None, settings: dict) -> tuple[float, float]:
    """The score in the task's own units, and the CPU seconds of training."""
    with tempfile.TemporaryDirectory() as folder:
        started, options = time.process_time(), {"steps": task.steps, "seed": seed, "results_dir": folder}
        run = gambol.train(env=task.source, algo=algo, settings={"threads": 1, **settings}, quiet=True, **options)
        seconds = time.process_time() - started
        result = gambol.evaluate(gambol.load(run.path), task.source, episodes=100)
    return (result.success_rate or 0.0) if task.success else result.mean_return / (task.factor or 1), seconds


def random_score(task: Task) -> float:
    setup = EvaluationSetup.of(task.env, "latest", None, [], 0, random=True)
    with setup.opened(RANDOM_EPISODES) as (world, players):
        (result,) = evaluate_players(world, players, episodes=RANDOM_EPISODES, seed=0).values()
    return (result.success_rate or 0.0) if task.success else result.mean_return


def sb3_score(task: Task, seed: int) -> float:
    return script(peer_python("sb3"), "default_ppo.py", task.env, task.steps, seed, int(task.success))()[0]


def listed(task: Task, values: list[float]) -> str:
    return ", ".join(f"{each:.0%}" if task.success else f"{each:.4g}" for each in values)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of: {', '.join(ROWS)}")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--first-seed", type=int, default=301)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--peer-seeds", type=int, default=1, help="how many of those SB3's default PPO is given")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(unknown)}")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    print("| Row | Steps | Random | Mark | Score of each seed | CPU seconds | SB3's PPO |\n" + "|---" * 7 + "|")
    missed, failed = [], False
    with ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn")) as pool:
        jobs = {}
        for name in arguments.rows or ROWS:
            own = [pool.submit(train_and_score, ROWS[name], seed, "auto", {}) for seed in seeds]
            peer_seeds = seeds[: arguments.peer_seeds] if name in PLAIN else []
            jobs[name] = own, [pool.submit(sb3_score, ROWS[name], seed) for seed in peer_seeds]
        for name, (own, peers) in jobs.items():
            task = ROWS[name]
            scores, seconds = zip(*(each.result() for each in own), strict=True)
            if median(scores) < task.mark:
                missed.append(name)
            at_random = random_score(task)
            failed |= min(scores) < at_random + BARELY_LEARNED * (task.mark - at_random)
            failed |= max(seconds) > LONGEST_RUN
            figures = (listed(task, each) for each in ([at_random], [task.mark], scores))
            cells = [name, f"{task.steps:,}", *figures, f"{max(seconds):.0f}"]
            print(f"| {' | '.join(cells)} | {listed(task, [each.result() for each in peers])} |", flush=True)
    print(f"\nShort of the mark: {', '.join(missed) or 'none'}")
    return failed or len(missed) > MISSES_ALLOWED or bool(DISGUISED.keys() & missed)


if __name__ == "__main__":
    sys.exit(main())
