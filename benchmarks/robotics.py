"""Tensor simulators and privileged critics, on `examples/drones.py`.

python benchmarks/robotics.py overhead [--device cuda]
python benchmarks/robotics.py critic [--seeds 101 102 ...]
"""

import argparse
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from statistics import median
from typing import Any

import gambol
from gambol.algorithms.on_policy.values import StateValues
from gambol.kernels.program import Program

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from examples.drones import Drones

COPIES = 4096
NETWORKS = {"the default": ({}, 60), "a legged robot's": ({"network.hidden": [512, 256, 128]}, 10)}  # And updates.
CRITIC_COPIES, CRITIC_STEPS, MARK = 16, 120_000, 66.0
SECONDS: Counter[str] = Counter()


def charge(owner: type, method: str, part: str) -> None:
    original = getattr(owner, method)

    def timed(*arguments: Any) -> Any:
        began = time.perf_counter()
        try:
            return original(*arguments)
        finally:
            SECONDS[part] += time.perf_counter() - began

    setattr(owner, method, timed)


class Clock(gambol.Callback):
    """From the end of the first update, which compiles, to the end of the last."""

    def __init__(self) -> None:
        self.marks: list[tuple[float, int, Counter[str]]] = []

    def on_update(self, progress: gambol.Progress, metrics: Mapping[str, float]) -> None:
        self.marks.append((time.perf_counter(), progress.step, SECONDS.copy()))


def overhead(device: str, results: str) -> None:
    charge(Drones, "step", "simulator")
    charge(Program, "run", "networks")  # Acting and the updates.
    charge(StateValues, "values", "networks")
    for name, (settings, updates) in NETWORKS.items():
        clock = Clock()
        settings = settings | {"network.critic_only": ["critic"], "evaluation.check_sampling": False}
        options = {"steps": 24 * COPIES * (updates + 1), "results_dir": results, "quiet": True, "seed": 1}
        gambol.train(env=Drones(COPIES, device), settings=settings, callbacks=[clock], **options)
        (began, first_step, before), (ended, last_step, after) = clock.marks[0], clock.marks[-1]
        shares = {part: (after[part] - before[part]) / (ended - began) for part in ("simulator", "networks")}
        line = f"{name}: {(last_step - first_step) / (ended - began):,.0f} steps/s"
        split = f", simulator {shares['simulator']:.1%}, networks {shares['networks']:.1%}"
        print(line + (f"{split}, the rest {1 - sum(shares.values()):.1%}" if device == "cpu" else ""))


class Blind(Drones):
    """Without the `critic` group."""

    def _observe(self) -> dict[str, Any]:
        return {"policy": super()._observe()["policy"]}


def steps_to_mark(seed: int, results: str, *, privileged: bool) -> tuple[float, float]:
    """The first evaluation that reaches the mark, and the shipped model's score."""
    settings = {"env.kwargs.num_envs": CRITIC_COPIES, "evaluation": {"every": 4096, "episodes": 256}}
    settings |= {"network.critic_only": ["critic"] * privileged, "threads": 1, "evaluation.check_sampling": False}
    kind = Drones if privileged else Blind
    run = gambol.train(env=kind, steps=CRITIC_STEPS, seed=seed, settings=settings, results_dir=results, quiet=True)
    columns = run.metrics()
    reached = columns["step"][columns["Evaluation/Return"] >= MARK]
    score = gambol.evaluate(gambol.load(run), Blind(100), seed=seed + 1000).mean_return
    return (reached[0] if len(reached) else float("inf")), score


def critic(seeds: list[int], results: str) -> None:
    for privileged in (False, True):
        steps, scores = zip(*(steps_to_mark(seed, results, privileged=privileged) for seed in seeds), strict=True)
        listed = ", ".join(f"{each:,.0f}" for each in steps)
        print(f"critic_only {privileged}: {MARK:g} after {listed} steps (median {median(steps):,.0f})", end="; ")
        print("scores", ", ".join(f"{each:.1f}" for each in scores), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["overhead", "critic"])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seeds", type=int, nargs="+", default=[101, 102, 103, 104, 105])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as results:
        if arguments.what == "overhead":
            overhead(arguments.device, results)
        else:
            critic(arguments.seeds, results)


if __name__ == "__main__":
    main()
