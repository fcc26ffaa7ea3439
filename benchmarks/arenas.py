"""Each arena's random, scripted and trained return, and the controls: `python benchmarks/arenas.py [ROW...]`.

A score is the mean of 100 deterministic episodes of the last checkpoint, with every parameter at its default. A preset
must close 80% of the gap from random to scripted, and a control must not. Presets are tuned on seeds below 100 and
reported on those from 301. The exit code is 1 if any seed misses.
"""

import argparse
import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from statistics import median
from typing import Any, NamedTuple

import gambol
from gambol.config.layers import setting_layer
from gambol.evaluation.scores import Evaluation, evaluate_players
from gambol.evaluation.setup import EvaluationSetup


class Row(NamedTuple):
    arena: str
    settings: Mapping[str, Any] = {}
    control: bool = False
    seeds: int = 2


# An LSTM finds the ball's velocity far sooner when the value loss trains it too.
FOR_MEMORY = {
    "steps": 2_000_000,
    "network": {"stack": 1, "hidden": [32], "shared_critic": True},
    "learner": {"learning_rate": 5e-3, "epochs": 6, "gae_lambda": 0.8, "entropy_weight": 0.005},
    "rewards.extrinsic": {"gamma": 0.95, "normalize": True},
}
ROWS = {
    **{name: Row(name) for name in ("Ball", "BallHard", "GridWorld", "Hallway", "FoodCollector", "Bouncer")},
    **{name: Row(name) for name in ("PushBlock", "WallJump", "Pyramids", "Reacher")},
    "Crawler": Row("Crawler", seeds=1),
    "BallHard-memory": Row("BallHard", FOR_MEMORY | {"network.memory": {"size": 32, "sequence_length": 8}}),
    "BallHard-forgetful": Row("BallHard", FOR_MEMORY, control=True),
    "BallHard-neither": Row("BallHard", {"network.stack": 1}, control=True),
    "Hallway-forgetful": Row("Hallway", {"network.memory": None}, control=True),
}


def score(subject: str, row: Row, *, random: bool = False) -> dict[str, Evaluation]:
    layers = [setting_layer(key, value, "") for key, value in row.settings.items() if key.startswith("env.")]
    setup = replace(EvaluationSetup.of(subject, "latest", None, layers, 0, random=random), parameters={})
    with setup.opened(100) as (world, players):
        return evaluate_players(world, players, episodes=100, seed=0)


def train_and_score(name: str, seed: int, folder: str) -> tuple[dict[str, Evaluation], int, float]:
    """With the steps, and the minutes of CPU time."""
    row, train, started = ROWS[name], gambol.train, time.process_time()
    options = {"results_dir": folder, "run_id": f"{name}-{seed}", "force": True, "quiet": True}
    run = train(env=f"arena/{row.arena}", seed=seed, settings={"threads": 1, **row.settings}, **options)
    minutes = (time.process_time() - started) / 60
    return score(str(run.path), row), run.steps, minutes


def report(name: str, results: list[tuple[dict[str, Evaluation], int, float]]) -> bool:
    row, passed = ROWS[name], True
    trained, steps, minutes = zip(*results, strict=True)
    random = score(f"arena/{row.arena}", row, random=True)
    scripted = {} if row.arena == "Crawler" else score(f"arena/{row.arena}", row)
    for behavior in random:
        low, high = random[behavior].mean_return, scripted[behavior].mean_return if scripted else None
        scores = [each[behavior] for each in trained]
        closed = [(each.mean_return - low) / (high - low) for each in scores if high is not None]
        passed &= all((share >= 0.8) != row.control for share in closed)
        cells = (
            name + f" ({behavior})" * (len(random) > 1),
            f"{low:.2f}",
            "" if high is None else f"{high:.2f}",
            ", ".join(f"{each.mean_return:.2f}" for each in scores),
            ", ".join(f"{share:.0%}" for share in closed),
            ", ".join(f"{each.success_rate:.0%}" for each in scores if each.success_rate is not None),
            f"{max(steps):,}",
            f"{median(minutes):.1f}",
        )
        print(f"| {' | '.join(cells)} |", flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of: {', '.join(ROWS)}")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--results-dir", help="keep the runs here")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(unknown)}")
    print("| Row | Random | Scripted | Trained | Gap closed | Success | Steps | Minutes |\n" + "|---" * 8 + "|")
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn")) as pool,
    ):
        folder = arguments.results_dir or scratch
        jobs = {
            name: [pool.submit(train_and_score, name, 301 + seed, folder) for seed in range(ROWS[name].seeds)]
            for name in arguments.rows or ROWS
        }
        verdicts = [report(name, [job.result() for job in each]) for name, each in jobs.items()]
    return not all(verdicts)


if __name__ == "__main__":
    sys.exit(main())
