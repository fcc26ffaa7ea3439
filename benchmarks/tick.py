"""What a tick costs besides the environment, the policy and the update: `python benchmarks/tick.py [CASE ...]`.

Each case trains with no update ever due, and with a policy that repeats its first decisions. Stretches of that take
turns with stretches in which the same environments get the same actions in a bare loop, and the difference is
Gambol's own. The policy is untrained, so a CartPole's episode lasts about 20 steps. Times are CPU time.
"""

import argparse
import itertools
import logging
import tempfile
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple
from unittest import mock

import gymnasium
import numpy as np

import gambol
from gambol.algorithms.off_policy.driver import OffPolicy
from gambol.algorithms.on_policy.driver import OnPolicy
from gambol.core.steps import Actions
from gambol.envs.arenas import make_arena
from gambol.policy.policy import Decision

STRETCH = 200  # Ticks, and one of Pendulum's episodes.
STRETCHES = 30
DECISIONS = 3 * STRETCH


class Case(NamedTuple):
    algo: str
    env: str
    copies: int
    settings: Mapping[str, Any] = {}


CASES = {
    "sac-pendulum": Case("sac", "Pendulum-v1", 1),
    "ppo-pendulum": Case("ppo", "Pendulum-v1", 8),
    "ppo-cartpole": Case("ppo", "CartPole-v1", 8),
    "dqn-cartpole": Case("dqn", "CartPole-v1", 1),
    "ppo-ball-12": Case("ppo", "arena/Ball", 12, {"network.normalize": True}),
    "ppo-ball-128": Case("ppo", "arena/Ball", 128, {"network.normalize": True}),
    "ppo-hallway-lstm": Case("ppo", "arena/Hallway", 16, {"network.memory.size": 128}),
}


def bare_gymnasium(case: Case, decided: list[Actions]) -> Callable[[], None]:
    envs = [gymnasium.make(case.env, disable_env_checker=True) for _ in range(case.copies)]
    for seed, env in enumerate(envs):
        env.reset(seed=seed)
    ticks = itertools.cycle(
        [list(each.continuous if each.continuous.size else each.discrete[:, 0]) for each in decided]
    )

    def stretch() -> None:
        for actions in itertools.islice(ticks, STRETCH):
            for env, action in zip(envs, actions, strict=True):
                _, _, terminated, truncated, _ = env.step(action)
                if terminated or truncated:
                    env.reset()

    return stretch


def bare_arena(case: Case, decided: list[Actions]) -> Callable[[], None]:
    arena = make_arena(case.env, case.copies)
    arena.reset(0)
    ticks = itertools.cycle([dict.fromkeys(arena.specs, each) for each in decided])

    def stretch() -> None:
        for actions in itertools.islice(ticks, STRETCH):
            arena.step(actions)

    return stretch


def measure(case: Case) -> tuple[float, float]:
    """Microseconds a tick: Gambol's own, and the bare environments'. Both are lower quartiles of the stretches."""
    driver = OnPolicy if case.algo == "ppo" else OffPolicy
    make_bare = bare_arena if case.env.startswith("arena/") else bare_gymnasium
    explore = driver.explore
    asked: list[Any] = []
    whole: list[float] = []
    alone: list[float] = []

    def decide() -> Any:
        decisions: list[Decision] = []
        for _ in range(DECISIONS):
            decisions.append(explore(*asked))
            yield decisions[-1]
        bare_stretch = make_bare(case, [each.actions for each in decisions])
        repeated = itertools.cycle(decisions)
        while True:
            started = time.thread_time()
            yield from itertools.islice(repeated, STRETCH)
            middle = time.thread_time()
            bare_stretch()
            whole.append(middle - started)
            alone.append(time.thread_time() - middle)

    decisions = decide()

    def repeat(*arguments: Any) -> Any:
        asked[:] = arguments
        return next(decisions)

    steps = (DECISIONS + STRETCHES * STRETCH) * case.copies
    never_due = "learner.buffer_size" if case.algo == "ppo" else "learner.warmup_steps"
    settings = {never_due: 2 * steps, "evaluation.every": 0, "threads": 1, **case.settings}
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(driver, "explore", repeat):
        options: dict[str, Any] = {"settings": settings, "results_dir": folder, "quiet": True}
        gambol.train(env=case.env, algo=case.algo, num_envs=case.copies, steps=steps, seed=1, **options)
    together, bare = np.quantile([whole, alone], 0.25, axis=1) / STRETCH * 1e6
    return together - bare, bare


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of: {', '.join(CASES)}")
    names = parser.parse_args().cases
    if unknown := set(names) - set(CASES):
        parser.error(f"no such case: {', '.join(unknown)}")
    logging.disable(logging.WARNING)  # Each run would say that it made no update.
    print("| Work | Copies | Gambol, us a tick | Environments, us a tick |\n|---|---|---|---|")
    for name in names or CASES:
        own, bare = measure(CASES[name])
        print(f"| {name} | {CASES[name].copies} | {own:.1f} | {bare:.1f} |", flush=True)


if __name__ == "__main__":
    main()
