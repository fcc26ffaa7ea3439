"""Whether ML-Agents' default PPO settings always learn an easy task: `python benchmarks/roller.py [--seeds N]`.

A ball rolls to a target in a walled room, and earns 1. Nothing else pays. A score is the success rate of 100
deterministic episodes of the last checkpoint, after `load`. The exit code is 1 if any seed is under the mark.
"""

import argparse
import json
import multiprocessing
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import ClassVar

import numpy as np

import gambol
from gambol.arenas import ActionSpec, BehaviorSpec, Outcome, SensorSpec, Task, bodies

MARK = 0.9
ROOM, REACH, PUSH, DRAG, SECONDS = 10.0, 2.0, 14.0, 1.0, 0.1


class Roller(Task):
    """It observes places and speeds in metres, as a first Unity scene does, and has no cost for time."""

    behaviors: ClassVar = {"Roller": BehaviorSpec((SensorSpec("vector", (6,)),), ActionSpec.unit(2))}
    limit = 200

    def __init__(self, areas: int) -> None:
        self.place, self.speed, self.target = np.zeros((3, areas, 2))

    def begin(self, areas: np.ndarray, rng: np.random.Generator) -> None:
        self.speed[areas] = 0
        self.place[areas], self.target[areas] = rng.uniform(-ROOM, ROOM, (2, len(areas), 2))

    def advance(self, actions: tuple, rng: np.random.Generator) -> Outcome:
        self.speed += SECONDS * (PUSH * actions.continuous - DRAG * self.speed)
        self.place = (self.place + SECONDS * self.speed).clip(-ROOM, ROOM)
        reached = bodies.length(self.target - self.place) < REACH
        return Outcome(reached * 1.0, reached, success=reached)

    def observe(self, areas: np.ndarray | slice) -> tuple[np.ndarray]:
        return (np.hstack([self.target[areas], self.place[areas], self.speed[areas]]).astype(np.float32),)


def train_and_score(areas: int, seed: int) -> tuple[float, float]:
    """With the largest mean value that the critic had in any summary."""
    config = {"behaviors": {"Roller": {"trainer_type": "ppo", "summary_freq": 10_000}}}
    with tempfile.TemporaryDirectory() as folder:
        options = {"num_envs": areas, "seed": seed, "results_dir": folder, "settings": {"threads": 1}}
        run = gambol.train(config, env=Roller, quiet=True, **options)
        rows = map(json.loads, (run.path / "metrics.jsonl").read_text().splitlines())
        value = max(row.get("Policy/Extrinsic Value Estimate", 0.0) for row in rows)
        return gambol.evaluate(gambol.load(run.path), Roller).success_rate or 0.0, value


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=101)
    parser.add_argument("--areas", type=int, default=32)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    seeds, scores = range(arguments.first_seed, arguments.first_seed + arguments.seeds), []
    with ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn")) as pool:
        for seed, (score, value) in zip(seeds, pool.map(partial(train_and_score, arguments.areas), seeds), strict=True):
            scores.append(score)
            print(f"Seed {seed}: {score:.0%}, and a largest value of {value:.2f}", flush=True)
    return min(scores) < MARK


if __name__ == "__main__":
    sys.exit(main())
