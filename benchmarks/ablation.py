"""What each part of `auto`'s recipes earns: `python benchmarks/ablation.py [RECIPE...] [--jobs N]`.

Each row leaves something out, on tasks that `auto` was tuned on. Scores are those of out_of_the_box.py.
"""

import argparse
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from statistics import fmean
from typing import Any, NamedTuple

from out_of_the_box import TUNED_ON, listed, train_and_score

RAW_UNITS = {"network.normalize": False, "rewards.extrinsic.normalize": False}
NO_NORMS = {"network.critic_form": "plain", "network.layer_norm": False}


class Ablation(NamedTuple):
    tasks: tuple[str, ...]
    variants: dict[str, dict[str, Any]]


RECIPES = {
    "sac": Ablation(
        ("hopper", "halfcheetah"),
        {
            "The whole recipe": {},
            "Without bins": {"network.bins": 1},
            "Without unit weights": {"learner.unit_weights": False},
            "With layer norms in the critics": {"network.critic_form": "layer_norm"},
            "Without norms or unit weights": NO_NORMS,
            "Without those, bins or scaling": NO_NORMS | RAW_UNITS,
        },
    ),
    "dqn": Ablation(
        ("lunarlander", "mountaincar"),
        {
            "The whole recipe": {},
            "Without layer norms": {"network.layer_norm": False},
            "With returns of one step": {"learner.n_steps": 1},
            "Without actions that last": {"learner.longest_repeat": 1},
            "Without scaling": RAW_UNITS,
        },
    ),
}


def print_table(pool: ProcessPoolExecutor, recipe: str, seeds: range) -> None:
    names, variants = RECIPES[recipe]
    tasks = [TUNED_ON[name] for name in names]
    jobs = {
        label: [[pool.submit(train_and_score, task, seed, "auto", settings) for seed in seeds] for task in tasks]
        for label, settings in variants.items()
    }
    print(f"| `{recipe}` | {' | '.join(names)} | CPU seconds |\n" + "|---" * (len(names) + 2) + "|")
    for label, by_task in jobs.items():
        results = [[job.result() for job in each] for each in by_task]
        scores = [listed(task, [score for score, _ in each]) for task, each in zip(tasks, results, strict=True)]
        seconds = fmean(seconds for each in results for _, seconds in each)
        print(f"| {label} | {' | '.join(scores)} | {seconds:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="*", metavar="RECIPE", help=f"any of: {', '.join(RECIPES)}")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--first-seed", type=int, default=101)
    parser.add_argument("--seeds", type=int, default=2)
    arguments = parser.parse_args()
    if unknown := set(arguments.recipes) - set(RECIPES):
        parser.error(f"no such recipe: {', '.join(unknown)}")
    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    with ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn")) as pool:
        for recipe in arguments.recipes or RECIPES:
            print_table(pool, recipe, range(arguments.first_seed, arguments.first_seed + arguments.seeds))


if __name__ == "__main__":
    main()
