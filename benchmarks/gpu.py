"""Steps per second on a GPU beside SB3 on the same one: `python benchmarks/gpu.py [ROW...] [--repeats N]`.

SB3 and its contrib package must be installed beside Gambol, as the dev extra has them. Each pair has the same
networks, minibatches and number of updates. They take turns, and the start of each run is not timed.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import stable_baselines3 as sb3
import torch
from gymnasium import spaces
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecNormalize

import gambol

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from examples.drones import Drones

COPIES = 4096


class Camera(gymnasium.Env):
    """Atari's shapes, from a simulator that costs nothing."""

    observation_space = spaces.Box(0, 255, (4, 84, 84), np.uint8)
    action_space = spaces.Discrete(6)
    frames = np.random.default_rng(0).integers(256, size=(100, 4, 84, 84), dtype=np.uint8)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        self.time = 0
        return self.frames[0], {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        self.time += 1
        return self.frames[self.time], float(action == self.time % 6), self.time == 99, False, {}


class SeenDrones(Drones):
    """Without the `critic` group, which SB3 has no use for."""

    def _observe(self) -> dict[str, Any]:
        return {"policy": super()._observe()["policy"]}


class DronesForSb3(VecEnv):
    """Through the host, with a dict for each copy, as SB3 requires."""

    def __init__(self, device: str) -> None:
        self.drones = SeenDrones(COPIES, device)
        observations = spaces.Box(-np.inf, np.inf, self.reset().shape[1:])
        super().__init__(COPIES, observations, spaces.Box(-1, 1, (self.drones.num_actions,)))

    def reset(self) -> Any:
        return self.drones.reset()[0]["policy"].numpy(force=True)

    def step_async(self, actions: Any) -> None:
        self.actions = torch.as_tensor(actions, device=self.drones.device)

    def step_wait(self) -> Any:
        seen, reward, terminated, truncated, _ = self.drones.step(self.actions)
        results = seen["policy"], reward, terminated | truncated
        return *(each.numpy(force=True) for each in results), [{} for _ in range(COPIES)]

    def get_attr(self, name: str, indices: Any = None) -> list[None]:
        return [None] * COPIES

    set_attr = env_method = env_is_wrapped = close = None


class Row(NamedTuple):
    """`ours` are arguments of `gambol.train`, and `theirs` makes SB3's model. The steps in `timed` are measured."""

    ours: dict[str, Any]
    theirs: Callable[[], Any]
    timed: range


def rows(device: str) -> dict[str, Row]:
    cnn = {"network": {"image_encoder": "nature_cnn", "image_features": 512, "hidden": [], "image_activation": "relu"}}
    shared = {"network": cnn["network"] | {"shared_critic": True}}
    camera_ppo = shared | {"learner": {"buffer_size": 1024, "batch_size": 256, "epochs": 4}}
    replay = {"buffer_size": 20_000, "warmup_steps": 200}
    camera_dqn = cnn | {
        "learner": replay | {"batch_size": 32, "steps_per_update": 4, "train_every": 4, "double": False}
    }
    sac = {"network": {"hidden": [256, 256]}, "learner": replay | {"batch_size": 256, "steps_per_update": 1}}
    size, hidden = 24 * COPIES, [512, 256, 128]
    robots = {"network": {"hidden": hidden, "activation": "elu", "normalize": True}}
    robots["learner"] = {"buffer_size": size, "batch_size": size // 4, "epochs": 5}
    robots |= {"summary_every": 10 * size, "checkpoints": {"every": 50 * size}}
    their_replay = {"buffer_size": 20_000, "learning_starts": 200, "device": device}
    their_robots = {"n_steps": 24, "batch_size": size // 4, "n_epochs": 5, "device": device}
    their_robots["policy_kwargs"] = {"net_arch": hidden, "activation_fn": torch.nn.ELU}
    return {
        "camera-ppo": Row(
            {"config": camera_ppo, "env": Camera, "num_envs": 8},
            lambda: sb3.PPO(
                "CnnPolicy", DummyVecEnv([Camera] * 8), n_steps=128, batch_size=256, n_epochs=4, device=device
            ),
            range(2048, 12_288),
        ),
        "camera-dqn": Row(
            {"config": camera_dqn | {"algo": "dqn"}, "env": Camera},
            lambda: sb3.DQN("CnnPolicy", Camera(), exploration_fraction=1e-6, **their_replay),
            range(400, 2400),
        ),
        "pendulum-sac": Row(
            {"config": sac | {"algo": "sac"}, "env": "Pendulum-v1"},
            lambda: sb3.SAC("MlpPolicy", "Pendulum-v1", **their_replay),
            range(300, 800),
        ),
        "tensor-ppo": Row(
            {"config": robots, "env": partial(SeenDrones, COPIES, device)},
            lambda: sb3.PPO("MlpPolicy", VecNormalize(DronesForSb3(device), norm_reward=False), **their_robots),
            range(2 * size, 8 * size),
        ),
    }


def speed(marks: list[tuple[int, float]], timed: range) -> float:
    """From the first mark at or after its start, to the first at or after its end."""
    (first, began), (last, ended) = (next(each for each in marks if each[0] >= at) for at in (timed.start, timed.stop))
    return (last - first) / (ended - began)


def our_speed(row: Row, device: str, **more: Any) -> float:
    marks = []

    class Clock(gambol.Callback):
        def on_update(self, progress: gambol.Progress, metrics: Mapping[str, float]) -> None:
            marks.append((progress.step, time.perf_counter()))
            if progress.step >= row.timed.stop:
                progress.stop()

    settings = {"learner.epsilon_share": 1e-9} if row.ours["config"].get("algo") == "dqn" else {}
    with tempfile.TemporaryDirectory() as results:
        options = {"steps": 10**9, "device": device, "results_dir": results, "quiet": True}
        gambol.train(**row.ours, **options, settings=settings | more, callbacks=[Clock()])
    return speed(marks, row.timed)


def their_speed(row: Row) -> float:
    marks = []

    class Clock(sb3.common.callbacks.BaseCallback):
        def _on_rollout_start(self) -> None:
            marks.append((self.model.num_timesteps, time.perf_counter()))

        def _on_step(self) -> bool:
            return marks[-1][0] < row.timed.stop

    row.theirs().learn(10**6, Clock())
    return speed(marks, row.timed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of: {', '.join(rows('cpu'))}")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--compile", action="store_true", help="give Gambol that setting")
    arguments = parser.parse_args()
    device, table = arguments.device, rows(arguments.device)
    print(f"{torch.cuda.get_device_name() if device == 'cuda' else device}, torch {torch.__version__}\n")
    print("| Work | Gambol, steps/s | SB3 | Ratio |\n|---|---|---|---|")
    for name in arguments.rows or table:
        row, repeats = table[name], range(arguments.repeats)
        pairs = [(our_speed(row, device, compile=arguments.compile), their_speed(row)) for _ in repeats]
        ours, theirs = map(median, zip(*pairs, strict=True))
        print(f"| {name} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.2f} |", flush=True)


if __name__ == "__main__":
    main()
