"""Prints the seconds and steps from a run's first step to a solved task: `solving.py TASK LIBRARY SEED [THREADS]`.

Every so many steps the clock stops, and the policy plays deterministic episodes. It has solved the task when ten
reach the mark on average, and a hundred others do too. A run is ended after `LONGEST` seconds, and its
steps are then given as 0, since it would have taken longer.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Mapping

import gymnasium
import numpy as np

# The environment, its mark, and the steps between looks.
TASKS = {
    "cartpole": ("CartPole-v1", 475, 1024),
    "pendulum": ("Pendulum-v1", -200, 256),
    "lunarlander": ("LunarLander-v3", 200, 16_384),
}
LONGEST = 200.0


class Examiner:
    def __init__(self, task: str) -> None:
        self.name, self._mark, self.every = TASKS[task]
        self._envs = [gymnasium.make(self.name) for _ in range(110)]
        self._spent, self._since, self.result = 0.0, time.perf_counter(), (LONGEST, 0)

    def start(self) -> None:
        self._since = time.perf_counter()

    def _reaches(self, act: Callable, seeds: range) -> bool:
        playing, total = {seed: self._envs[seed].reset(seed=10**6 + seed)[0] for seed in seeds}, 0.0
        while playing:
            for seed, action in zip(list(playing), act(np.array(list(playing.values()))), strict=True):
                playing[seed], reward, terminated, truncated, _ = self._envs[seed].step(action)
                total += reward
                if terminated or truncated:
                    del playing[seed]
        return total / len(seeds) >= self._mark

    def solved(self, act: Callable, steps: int) -> bool:
        """Or out of time."""
        self._spent += time.perf_counter() - self._since
        if self._reaches(act, range(10)) and self._reaches(act, range(10, 110)):
            self.result = self._spent, steps
        self.start()
        return bool(self.result[1]) or self._spent > LONGEST


def with_gambol(task: str, seed: int, examiner: Examiner) -> None:
    import gambol
    from gambol.training.loop import Loop

    class Examined(gambol.Callback):
        def on_summary(self, progress: gambol.Progress, metrics: Mapping[str, float]) -> None:
            if examiner.solved(progress.policy.act, progress.step):
                progress.stop()

    def first_tick(loop: Loop) -> None:
        Loop._tick = tick
        examiner.start()
        tick(loop)

    tick, Loop._tick = Loop._tick, first_tick
    settings = {"summary_every": examiner.every, "evaluation.every": 0, "algo": "sac" if task == "pendulum" else "ppo"}
    with tempfile.TemporaryDirectory() as folder:
        gambol.train(
            env=examiner.name, seed=seed, results_dir=folder, settings=settings, callbacks=[Examined()], quiet=True
        )


def with_sb3(task: str, seed: int, examiner: Examiner, threads: int) -> None:
    """The RL Zoo's tuned settings."""
    import torch
    from stable_baselines3 import PPO, SAC
    from stable_baselines3.common.callbacks import BaseCallback
    from stable_baselines3.common.env_util import make_vec_env

    class Examined(BaseCallback):
        def _on_training_start(self) -> None:
            self.solved = False
            examiner.start()

        def _on_rollout_start(self) -> None:
            if (steps := self.model.num_timesteps) and not steps % examiner.every:
                self.solved = examiner.solved(lambda seen: self.model.predict(seen, deterministic=True)[0], steps)

        def _on_step(self) -> bool:
            return not self.solved

    torch.set_num_threads(threads)
    falling = {"learning_rate": lambda left: 1e-3 * left, "clip_range": lambda left: 0.2 * left}
    kind, envs, steps, settings = {
        "cartpole": (
            PPO,
            8,
            100_000,
            dict(n_steps=32, batch_size=256, gae_lambda=0.8, gamma=0.98, n_epochs=20, **falling),
        ),
        "pendulum": (SAC, 1, 20_000, {"learning_rate": 1e-3}),
        "lunarlander": (
            PPO,
            16,
            10**6,
            {"n_steps": 1024, "gae_lambda": 0.98, "gamma": 0.999, "n_epochs": 4, "ent_coef": 0.01},
        ),
    }[task]
    kind("MlpPolicy", make_vec_env(examiner.name, envs, seed), seed=seed, device="cpu", **settings).learn(
        steps, Examined()
    )


if __name__ == "__main__":
    name, library, number, *more = sys.argv[1:]
    judge = Examiner(name)
    with_gambol(name, int(number), judge) if library == "gambol" else with_sb3(name, int(number), judge, int(more[0]))
    print(*judge.result)
