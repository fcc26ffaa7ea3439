"""Self-play and POCA, with their controls: `python benchmarks/teams.py [ROW...]`.

Each row trains a preset on seeds from 101, and scores the last checkpoint with `gambol eval`, deterministically.
The exit code is 1 if any seed misses its mark.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

import gambol
from gambol.config.presets import find_preset

SPREAD = "mpe2.simple_spread_v4:parallel_env"


def evaluate(run: object, *flags: str) -> dict[str, Any]:
    command = [sys.executable, "-m", "gambol", "eval", str(run), "--json", *flags]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def plain(run: object, key: str, *flags: str) -> float:
    (result,) = evaluate(run, *flags)["behaviors"].values()
    return result[key]


def tennis(run: object) -> dict[str, float]:
    rivals = {"first snapshot": "0", "scripted": "scripted"}
    return {
        f"wins against {name}": evaluate(run, "--against", each)["match"]["win_rate"] for name, each in rivals.items()
    }


def soccer(run: object) -> dict[str, float]:
    matches = {each: evaluate(run, "--against", each)["match"] for each in ("random", "scripted")}
    decided = {name: each["wins"] + each["losses"] for name, each in matches.items()}
    return {f"decided games won against {name}": matches[name]["wins"] / decided[name] for name in matches} | {
        f"games decided against {name}": count for name, count in decided.items()
    }


def tictactoe(run: object) -> dict[str, float]:
    seats = evaluate(run, "--against", "random", "--episodes", "2000")["match"]["seats"]
    return {f"losses in seat {team}": each["loss_rate"] for team, each in seats.items()}


def spread(run: object) -> dict[str, float]:
    return {
        "return": plain(run, "mean_return", "--episodes=300"),
        "random": plain(run, "mean_return", "--episodes=300", "--random"),
    }


def success(run: object) -> dict[str, float]:
    (result,) = evaluate(run, "--episodes=300")["behaviors"].values()  # 100 games of three.
    return {"success": result["success_rate"], "group return": result["mean_group_return"]}


class Row(NamedTuple):
    """`preset` names the algorithm whose preset it uses. `mark` takes the figures, in order."""

    env: str
    preset: str
    score: Callable[[object], dict[str, float]]
    mark: Callable[..., bool]
    seeds: int = 3
    settings: Mapping[str, Any] = {}


ROWS = {
    "tennis": Row("arena/Tennis", "ppo", tennis, lambda first, scripted: first >= 0.9 and scripted >= 0.5),
    "soccer": Row("arena/Soccer", "poca", soccer, lambda random, *_: random >= 0.9, seeds=1),
    "tictactoe": Row("pettingzoo:classic/tictactoe-v3", "ppo", tictactoe, lambda *seats: max(seats) < 0.03),
    "spread-ppo": Row(SPREAD, "ppo", spread, lambda own, random: own > 0.8 * random),
    "spread-poca": Row(SPREAD, "poca", spread, lambda own, random: own > 0.8 * random),
    "sacrifice": Row("arena/Sacrifice", "poca", success, lambda rate, _: rate >= 0.9),
    "sacrifice-ppo": Row("arena/Sacrifice", "poca", success, lambda rate, _: rate < 0.6, settings={"algo": "ppo"}),
    "push-block": Row("arena/CooperativePushBlock", "poca", success, lambda rate, _: rate >= 0.8, seeds=1),
}


def train_and_score(name: str, seed: int, folder: str) -> tuple[dict[str, float], float]:
    row, train, started = ROWS[name], gambol.train, time.process_time()
    config = {"algo": row.preset, **find_preset(row.env, row.preset), **row.settings, "threads": 1}
    run = train(config, env=row.env, seed=seed, results_dir=folder, run_id=f"{name}-{seed}", force=True, quiet=True)
    return row.score(run.path), (time.process_time() - started) / 60


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of: {', '.join(ROWS)}")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--results-dir", help="keep the runs here")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(unknown)}")
    missed = False
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn")) as pool,
    ):
        cases = [(name, 101 + seed) for name in arguments.rows or ROWS for seed in range(ROWS[name].seeds)]
        jobs = [pool.submit(train_and_score, *case, arguments.results_dir or scratch) for case in cases]
        for (name, seed), job in zip(cases, jobs, strict=True):
            figures, minutes = job.result()
            missed |= (short := not ROWS[name].mark(*figures.values()))
            told = ", ".join(f"{key} {value:.3g}" for key, value in figures.items())
            print(f"{name}, seed {seed}: {told}; {minutes:.1f} minutes{'; MISSED' * short}", flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(main())
