"""Curiosity, GAIL and cloning, each beside its control: `python benchmarks/imitation.py [ROW...]`.

Demonstrations are the arena's scripted player's or, for a control, random play. A score is the share of the gap from
random to scripted that 100 deterministic episodes of the last checkpoint close, or their success rate. Settings are
tuned on seeds below 100 and reported on those from 101. The exit code is 1 if any seed misses.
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
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from arenas import Row, score

import gambol
from gambol.evaluation.recording import record
from gambol.evaluation.setup import EvaluationSetup

DEMOS = "demos.demo"


class Experiment(NamedTuple):
    """A `control` must stay under the mark. `episodes` are recorded first, at `random` for a control."""

    arena: str
    settings: Mapping[str, Any]
    mark: float
    control: bool = False
    episodes: int = 0
    random: bool = False
    success: bool = False

    def with_random_demonstrations(self) -> "Experiment":
        return self._replace(control=True, random=True)


def gail(steps: int, **options: Any) -> dict[str, Any]:
    signal = {
        "demo_path": DEMOS,
        "gamma": 0.9,
        "learning_rate": 1e-3,
        "gradient_penalty": 0.1,
        "network": {"hidden": [64], "normalize": True},
    }
    return {
        "steps": steps,
        "rewards": {"extrinsic": None, "gail": signal | options},
        "learner.buffer_size": 2048,
        "learner.epochs": 2,
        "env.num_envs": 64,
    }


CURIOSITY = {
    "strength": 0.005,
    "normalize": True,
    "sensors": ["VectorSensor_size6"],
    "network": {"hidden": [64, 32], "normalize": True},
}
HELP = {
    "cloning": {"demo_path": DEMOS, "pretrain_epochs": 30, "steps": 50_000},
    "rewards.gail": gail(0, strength=0.01, use_actions=True)["rewards"]["gail"],
}
EVALUATING = {"steps": 200_000, "evaluation": {"every": 8192, "episodes": 100, "target_return": 4.5}}
ROWS = {
    "pyramids-rnd": Experiment("Pyramids", {}, 0.7, success=True),
    "pyramids-curiosity": Experiment(
        "Pyramids", {"rewards.rnd": None, "rewards.curiosity": CURIOSITY}, 0.7, success=True
    ),
    "pyramids-plain": Experiment("Pyramids", {"rewards.rnd": None}, 0.2, control=True, success=True),
    "gail-discrete": Experiment("PushBlock", gail(400_000, use_actions=True, endless=True), 0.8, episodes=20),
    "gail-continuous": Experiment("Reacher", gail(300_000), 0.8, episodes=20),
    "vail": Experiment("Reacher", gail(300_000, use_vail=True), 0.8, episodes=20),
    "bc-ball": Experiment("Ball", {"algo": "bc", "learner.demo_path": DEMOS, "steps": 500_000}, 0.9, episodes=100),
    "bc-grid": Experiment(
        "GridWorld",
        {
            "algo": "bc",
            "learner.demo_path": DEMOS,
            "steps": 500_000,
            "network.hidden": [64, 64],
            "learner.learning_rate": 3e-3,
            "learner.learning_rate_end": 0,
        },
        0.9,
        episodes=16_000,
    ),
    "student": Experiment("FoodCollector", {"algo": "bc"}, 0.8),
    "student-control": Experiment(
        "FoodCollector", {"algo": "bc", "behaviors.Teacher.player": "random"}, 0.8, control=True
    ),
    "pushblock-helped": Experiment("PushBlock", HELP | EVALUATING, 0.8, episodes=20),
    "pushblock-alone": Experiment("PushBlock", EVALUATING, 0.8),
}
ROWS |= {
    f"{name}-control": ROWS[name].with_random_demonstrations()
    for name in ("gail-discrete", "gail-continuous", "vail", "bc-ball", "bc-grid")
}


def train_and_score(experiment: Experiment, seed: int) -> tuple[float, int, float]:
    """With the steps, and the minutes of CPU time."""
    name, train = f"arena/{experiment.arena}", gambol.train
    with tempfile.TemporaryDirectory() as folder:
        settings = json.loads(json.dumps(experiment.settings).replace(DEMOS, (path := Path(folder, DEMOS)).as_posix()))
        if episodes := experiment.episodes:
            # Random episodes last far longer or shorter, so the control is held to the expert's count of steps.
            with EvaluationSetup.of(name, "latest", None, [], seed, random=False).opened(episodes) as (world, players):
                data = record(world, players, None, episodes, seed)
            if experiment.random:
                with EvaluationSetup.of(name, "latest", None, [], seed, random=True).opened(1024) as (world, players):
                    steps, data = len(data.rewards), record(world, players, None, max(episodes // 4, 800), seed)
                data = data.select(data.lengths.cumsum() - data.lengths < steps)
            gambol.write_demonstrations(data, path)
        started, options = time.process_time(), {"seed": seed, "results_dir": folder, "quiet": True}
        run = train(env=name, settings={"threads": 1, **settings}, **options)
        minutes, row = (time.process_time() - started) / 60, Row(experiment.arena)
        trained = next(result for behavior, result in score(str(run.path), row).items() if behavior in run.models)
    if experiment.success:
        return trained.success_rate or 0.0, run.steps, minutes
    low, high = (next(iter(score(name, row, random=each).values())).mean_return for each in (True, False))
    return (trained.mean_return - low) / (high - low), run.steps, minutes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of: {', '.join(ROWS)}")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--seeds", type=int, nargs="+", default=[101, 102, 103])
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(unknown)}")
    print("| Row | Arena | Mark | Score of each seed | Steps | Minutes |\n" + "|---" * 6 + "|")
    missed = False
    with ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn")) as pool:
        jobs = {
            name: [pool.submit(train_and_score, ROWS[name], seed) for seed in arguments.seeds]
            for name in arguments.rows or ROWS
        }
        for name, futures in jobs.items():
            row, (scores, steps, minutes) = ROWS[name], zip(*(each.result() for each in futures), strict=True)
            missed |= any((each >= row.mark) == row.control for each in scores)
            mark = "under " * row.control + f"{row.mark:.0%}" + " success" * row.success
            counts = ", ".join(f"{each:,}" for each in (steps if len(set(steps)) > 1 else steps[:1]))
            cells = (
                name,
                row.arena,
                mark,
                ", ".join(f"{each:.0%}" for each in scores),
                counts,
                f"{median(minutes):.1f}",
            )
            print(f"| {' | '.join(cells)} |", flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(main())
