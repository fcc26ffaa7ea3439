"""Prints the score of SB3's PPO at its defaults: `default_ppo.py ENV STEPS SEED BY_SUCCESS`."""

import importlib
import sys
from statistics import fmean

import gymnasium
import torch
from stable_baselines3 import PPO


def make(name: str) -> gymnasium.Env:
    """With the least that SB3 needs to take it."""
    if name.startswith("MiniGrid"):
        image_only = importlib.import_module("minigrid.wrappers").ImgObsWrapper
        return gymnasium.wrappers.FlattenObservation(image_only(gymnasium.make(name)))
    if name.startswith("MinAtar"):
        if name not in gymnasium.registry:
            importlib.import_module("minatar.gym").register_envs()
    elif name.startswith("Panda"):
        importlib.import_module("panda_gym")
    return gymnasium.make(name)


def episode(model: PPO, env: gymnasium.Env, seed: int) -> tuple[float, float]:
    """Its return, and whether it succeeded."""
    (observation, info), total, over = env.reset(seed=seed), 0.0, False
    while not over:
        action = model.predict(observation, deterministic=True)[0]
        observation, reward, terminated, truncated, info = env.step(action if action.ndim else action.item())
        total, over = total + float(reward), terminated or truncated
    return total, float(info.get("is_success", 0))


if __name__ == "__main__":
    task, (steps, first_seed, by_success) = sys.argv[1], map(int, sys.argv[2:])
    torch.set_num_threads(1)
    world = make(task)
    kind = "MultiInputPolicy" if isinstance(world.observation_space, gymnasium.spaces.Dict) else "MlpPolicy"
    trained = PPO(kind, world, seed=first_seed, device="cpu").learn(steps)
    print(fmean(episode(trained, world, 10_000 + number)[by_success] for number in range(100)))
