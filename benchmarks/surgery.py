"""What `--initialize-from` keeps of a brain when its game changes: `python benchmarks/surgery.py [CHANGE...]`.

A score is the mean return of 100 deterministic episodes, after `load`. Steps are those until an evaluation, which
comes after every update, first reaches the old score. The exit code is 1 if under 97% is kept, or if training on takes
a third of the steps of a fresh start.
"""

import argparse
import contextlib
import sys
import tempfile
from pathlib import Path
from typing import Any

from peers import HERE

import gambol

TASK, OLD_STEPS, MOST_STEPS, UPDATE = "changes:Hunter", 60_000, 150_000, 2048
SETTINGS = {
    "network.normalize": True,
    "network.hidden": [64, 64],
    "learner.buffer_size": UPDATE,
    "learner.batch_size": 256,
    "learner.epochs": 4,
    "learner.learning_rate": 1e-3,
    "evaluation.check_sampling": False,
    "threads": 1,
}
GAME = ("longer vector", "sensor added", "sensor removed", "sensors reordered", "denser rays", "wider rays")
GAME += ("another tag", "another action", "another branch", "another choice", "renamed")
CHANGES: dict[str, dict[str, Any]] = {
    **{change: {"env.kwargs.change": change} for change in GAME},
    "wider layers": {"network.hidden": [128, 96]},
    "memory": {"network.memory": {"size": 64, "sequence_length": 16}},
}


def score(run: gambol.Run, seed: int) -> float:
    return gambol.evaluate(gambol.load(run.path), TASK, episodes=100, seed=seed).mean_return


def measure(names: list[str], seed: int, folder: Path) -> bool:
    def train(settings: dict[str, Any], **arguments: Any) -> gambol.Run:
        return gambol.train(
            env=TASK, seed=seed, results_dir=folder, settings=SETTINGS | settings, quiet=True, **arguments
        )

    old = train({}, steps=OLD_STEPS)
    old_score = score(old, seed)
    print(
        f"The old brain scores {old_score:.3f}.\n\n| Change | Score | Kept | Steps on | Steps afresh |\n{'|---' * 5}|"
    )
    # On the same episodes as that score.
    race = {"evaluation.every": UPDATE + 256, "evaluation.episodes": 100, "evaluation.target_return": old_score}
    missed = False
    for name in names:
        kept = score(train(CHANGES[name], initialize_from=old.path, stop_at=0), seed)
        going_on = train(CHANGES[name] | race, steps=MOST_STEPS, initialize_from=old.path).steps
        afresh = train(CHANGES[name] | race, steps=MOST_STEPS).steps
        missed |= kept < 0.97 * old_score or going_on >= afresh / 3
        steps = " | ".join(f"over {MOST_STEPS:,}" if each >= MOST_STEPS else f"{each:,}" for each in (going_on, afresh))
        print(f"| {name} | {kept:.3f} | {kept / old_score:.1%} | {steps} |", flush=True)
    return missed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("changes", nargs="*", metavar="CHANGE", help=f"any of: {', '.join(CHANGES)}")
    parser.add_argument("--seed", type=int, default=101)
    arguments = parser.parse_args()
    if unknown := set(arguments.changes) - set(CHANGES):
        parser.error(f"no such change: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(HERE):
        return measure(arguments.changes or list(CHANGES), arguments.seed, Path(folder))


if __name__ == "__main__":
    sys.exit(main())
