"""Are planted mistakes named, and are healthy runs left alone? `python benchmarks/diagnosis.py planted|healthy|cost`.

`planted` puts each mistake in an arena, a Gymnasium task and a task over the Unity wire, and trains for at most 50,000
steps. `healthy` trains presets to their end, and counts what was said at any time. `cost` gives the share of a run's
time that goes on diagnosis. The exit code is 1 on a miss, a false alarm or 3%.
"""

import argparse
import contextlib
import logging
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from peers import HERE

import gambol
from gambol.config.presets import presets
from gambol.diagnosis.recorder import Recorder
from gambol.training.hooks.diagnosis import DiagnosisHook

STEPS = 50_000
PPO = {"learner.buffer_size": 2048, "learner.batch_size": 128, "learner.learning_rate": 1e-3, "learner.epochs": 4}
# Each mistake, with any settings that are part of it.
MISTAKES: dict[str, dict[str, Any]] = {
    "": {},
    "no-reward": {},
    "constant-observation": {},
    "unscaled-observation": {},
    "action-has-no-effect": {},
    "episodes-never-end": {},
    "one-step-episodes": {},
    "reward-without-success": {},
    "rewarded-for-dying": {},
    "huge-reward": {},
    "short-horizon": {"rewards.extrinsic.gamma": 0.7},
    "entropy-collapsed": {"learner.learning_rate": 0.3, "learner.entropy_weight": 0.0},
    "plateau": {"learner.learning_rate": 1e-9},
    "still-improving": {"steps": 10_000},
}
WORLDS = ("arena", "gymnasium", "wire")
# For `cost`: the tasks of the speed table, with as many steps as it times.
COSTED = {
    "dqn-cartpole": ("CartPole-v1", "dqn", 1, 50_000, {"learner.warmup_steps": 100}),
    "ppo-cartpole": ("CartPole-v1", "ppo", 8, 100_000, {"learner.epochs": 10}),
    "ppo-pendulum": ("Pendulum-v1", "ppo", 8, 100_000, {}),
    "sac-pendulum": ("Pendulum-v1", "sac", 1, 15_000, {}),
    "ball-12": ("arena/Ball", "ppo", 12, 100_000, {}),
    "ball-128": ("arena/Ball", "ppo", 128, 300_000, {}),
    "hallway-lstm": ("arena/Hallway", "ppo", 16, 60_000, {}),
    "gridworld-camera": ("arena/GridWorld", "ppo", 16, 20_000, {}),
    "soccer": ("arena/Soccer", "poca", 16, 100_000, {}),
}


@contextlib.contextmanager
def codes_said() -> Iterator[dict[str, int | None]]:
    """Each code, with the step at which it was first said, or None for the closing summary."""
    said: dict[str, int | None] = {}

    class Listener(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if found := re.match(r"(?:Step ([\d,]+): )?\[([a-z-]+)\]", record.getMessage()):
                said.setdefault(found[2], int(found[1].replace(",", "")) if found[1] else None)

    logger, listener = logging.getLogger("gambol"), Listener()
    logger.addHandler(listener)
    logger.setLevel(logging.INFO)
    try:
        yield said
    finally:
        logger.removeHandler(listener)


def train(config: Any = None, /, *, settings: dict[str, Any], **arguments: Any) -> dict[str, int | None]:
    with tempfile.TemporaryDirectory() as folder, codes_said() as said:
        gambol.train(config, results_dir=folder, settings={"threads": 1, **settings}, **arguments)
    return said


def plant(mistake: str, world: str, seed: int) -> dict[str, int | None]:
    settings = {"steps": STEPS, **PPO, **MISTAKES[mistake]}
    if mistake == "entropy-collapsed" and world == "arena":  # A continuous policy's spread is set, and falls slowly.
        settings |= {"learner.learning_rate": 1e-5, "network.log_std_init": -4.0}
    if world != "wire":
        env = "mistakes:Seeker" if world == "arena" else "mistakes:Pole"
        return train(env=env, seed=seed, settings=settings | {"env.kwargs.mistake": mistake})
    with tempfile.TemporaryDirectory() as folder:
        serve = ["serve", "mistakes:Stepper", f"--set=mistake='{mistake}'", "--make-build", f"{folder}/game"]
        subprocess.run([sys.executable, "-m", "gambol", *serve], check=True, capture_output=True, cwd=HERE)
        config = {"behaviors": {"Stepper": {"trainer_type": "ppo"}}}
        port = {"unity.base_port": 6000 + seed * 20 + list(MISTAKES).index(mistake)}
        return train(config, env=next(Path(folder).iterdir()), seed=seed, settings=settings | port)


def listed(said: dict[str, int | None]) -> str:
    return ", ".join(f"{code} ({f'{step:,}' if step else 'end'})" for code, step in said.items()) or "nothing"


def alarms(said: dict[str, int | None]) -> list[str]:
    return [code for code in said if code not in ("plateau", "still-improving")]


def planted(names: list[str], seed: int) -> int:
    missed = 0
    for mistake in [each for each in MISTAKES if (each or "none") in names] or MISTAKES:
        for world in [each for each in WORLDS if each in names] or WORLDS:
            said = plant(mistake, world, seed)
            is_right = mistake in said if mistake else not alarms(said)
            missed += not is_right
            print(
                f"| {mistake or 'none'} | {world} | {'right' if is_right else 'WRONG'} | {listed(said)} |", flush=True
            )
    return missed


def healthy(names: list[str], seed: int) -> int:
    false = 0
    for env, algo in presets():
        if algo != "bc" and (not names or f"{env}:{algo}" in names):
            said = train(env=env, algo=algo, seed=seed, settings={"evaluation.check_sampling": False})
            false += bool(alarms(said))
            print(f"| {env} | {algo} | {'WRONG' if alarms(said) else 'right'} | {listed(said)} |", flush=True)
    return false


def share_of_time(env: str, algo: str, copies: int, steps: int, settings: dict[str, Any], seed: int) -> float:
    """The time in those calls, timer included, over that from the first step to the last."""
    spans: list[tuple[float, float]] = []

    def timed(function: Callable[..., None]) -> Callable[..., None]:
        def call(*arguments: Any) -> None:
            started = time.perf_counter()
            function(*arguments)
            spans.append((started, time.perf_counter()))

        return call

    methods = [(Recorder, "record"), (Recorder, "observe")]
    methods += [(DiagnosisHook, "between_ticks"), (DiagnosisHook, "after_saving")]
    with contextlib.ExitStack() as stack:
        for owner, name in methods:
            stack.enter_context(mock.patch.object(owner, name, timed(getattr(owner, name))))
        settings = settings | {"evaluation.every": 0, "evaluation.opponents": []}
        train(env=env, algo=algo, num_envs=copies, steps=steps, seed=seed, settings=settings)
    return sum(end - start for start, end in spans) / (spans[-1][1] - spans[0][0])


def cost(names: list[str], seed: int) -> int:
    over = 0
    for name in names or COSTED:
        env, algo, copies, steps, settings = COSTED[name]
        share_of_time(env, algo, copies, min(steps, 10_000), settings, seed)  # It compiles the kernels.
        share = share_of_time(env, algo, copies, steps, settings, seed)
        over += share >= 0.03
        print(f"| {name} | {steps:,} | {share:.1%} |", flush=True)
    return over


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["planted", "healthy", "cost"])
    parser.add_argument("names", nargs="*", help="only these codes and worlds, presets as ENV:ALGO, or rows")
    parser.add_argument("--seed", type=int, default=101)
    arguments = parser.parse_args()
    with contextlib.chdir(HERE):  # The player looks for `mistakes` there.
        return bool(
            {"planted": planted, "healthy": healthy, "cost": cost}[arguments.part](arguments.names, arguments.seed)
        )


if __name__ == "__main__":
    sys.exit(main())
