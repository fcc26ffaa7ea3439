"""Time and memory at the usual size and at ten times it: `python benchmarks/scale.py [ROW...]`, on Linux.

Each command runs in a process of its own. Seconds are its CPU time, start-up included, and memory is its peak. The
exit code is 1 if ten times the size takes over twelve times either.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from gambol.storage.record import read_record, update_record

MOST_GROWTH = 12
BALL = ("train", "--env=arena/Ball", "--seed=0", "--set=threads=1")


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def cost_of(folder: Path, *arguments: str) -> Cost:
    process = subprocess.Popen([sys.executable, "-m", "gambol", *arguments], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"gambol {' '.join(arguments)} failed.")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def agents(folder: Path, count: int) -> dict[str, Cost]:
    return {"PPO for 500,000 steps": cost_of(folder, *BALL, f"--num-envs={count}", "--steps=500000")}


def replay(folder: Path, rows: int) -> dict[str, Cost]:
    """Many agents and few updates, so that the replay is most of the work."""
    settings = ("network.hidden=[64,64]", "learner.steps_per_update=256", f"learner.buffer_size={rows}")
    sac = (*BALL, "--algo=sac", "--num-envs=256", f"--steps={rows + 50_000}", *(f"--set={each}" for each in settings))
    return {
        "SAC, until it is full": cost_of(folder, *sac, f"--stop-at={rows}"),
        "A resume, for 50,000 more": cost_of(folder, "train", "--resume"),
    }


def length(folder: Path, steps: int) -> dict[str, Cost]:
    return {
        "PPO": cost_of(folder, *BALL, f"--steps={steps}"),
        "`report`": cost_of(folder, "report", "results/ppo", "--no-film"),
    }


def runs(folder: Path, count: int) -> dict[str, Cost]:
    """Copies of one real run with 200 summaries, in ten groups."""
    cost_of(folder, "train", "--env=CartPole-v1", "--steps=51200", "--set=summary_every=256", "--results-dir=one")
    original = folder / "one" / "ppo"
    config = read_record(original)["config"]
    for number in range(count):
        run = folder / "results" / f"run-{number}"
        shutil.copytree(original, run, ignore=shutil.ignore_patterns("checkpoints", "history", "*.onnx"))
        update_record(run, config=config | {"steps": number % 10, "seed": number})
    return {
        "`runs`": cost_of(folder, "runs"),
        "`compare`, with its report": cost_of(folder, "compare", "--out=report.html"),
    }


ROWS: dict[str, tuple[Callable[[Path, int], dict[str, Cost]], int]] = {
    "agents": (agents, 128),
    "replay": (replay, 1_000_000),
    "length": (length, 500_000),
    "runs": (runs, 200),
}


def costs_at(name: str, size: int) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory() as folder:
        return ROWS[name][0](Path(folder), size)


def main() -> int:
    if not set(sys.argv[1:]) <= ROWS.keys():
        sys.exit(f"The rows are: {', '.join(ROWS)}")
    print("| Row | Usual size | Work | Seconds | At ten times | MB | At ten times |\n" + "|---" * 7 + "|")
    missed = False
    for name in sys.argv[1:] or ROWS:
        size = ROWS[name][1]
        usual, large = costs_at(name, size), costs_at(name, 10 * size)
        for work, small in usual.items():
            missed |= any(more > MOST_GROWTH * less for less, more in zip(small, large[work], strict=True))
            seconds = f"{small.seconds:.1f} | {large[work].seconds:.1f}"
            memory = f"{small.megabytes:,.0f} | {large[work].megabytes:,.0f}"
            print(f"| {name} | {size:,} | {work} | {seconds} | {memory} |", flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(main())
