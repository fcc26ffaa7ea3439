"""Tasks written as people write their first ones."""

import random

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv


class Plain(gymnasium.Env):
    """Pays 1 for each of `length` steps. Subclasses say what it shows."""

    observation_space, action_space = spaces.Box(-1, 1, (2,), np.float32), spaces.Discrete(2)

    def __init__(self, length=7):
        self.length = length

    def look(self):
        return np.zeros(2, np.float32)

    def info(self):
        return {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.look(), self.info()

    def step(self, action):
        self.time += 1
        return self.look(), 1.0, self.time >= self.length, False, self.info()


class Drawing(Plain):
    """Draws from a generator that is not `np_random` as it is made, reset and stepped."""

    def __init__(self, source):
        self.source, self.rng, self.python = source, np.random.default_rng(), random.Random()
        self.offset = self.draw()

    def draw(self):
        if self.source == "torch":
            import torch

            return float(torch.rand(()))
        if self.source == "own":
            return self.rng.random() + self.python.random()
        return {"random": random.random(), "numpy": np.random.randn()}.get(
            self.source, np.random.rand() + random.random()
        )

    def reset(self, *, seed=None, options=None):
        if self.source == "passed on":  # Even when it is None.
            np.random.seed(seed)
            random.seed(seed)
        self.length = 3 + int(abs(self.draw()) * 9)
        return super().reset(seed=seed)

    def look(self):
        return np.float32([self.draw(), self.offset])


class Days(Plain):
    """Walks through its data, and rewinds when it is seeded."""

    def reset(self, *, seed=None, options=None):
        self.day = 0 if seed is not None else self.day + 1
        return super().reset(seed=seed)

    def look(self):
        return np.float32([self.day / 100, self.np_random.random()])

    def info(self):
        return {"day": self.day}


class Board(Plain):
    """Six rows, seven columns and a plane for each player."""

    observation_space = spaces.Box(0, 2, (6, 7, 2), np.int8)

    def look(self):
        return self.np_random.integers(3, size=(6, 7, 2)).astype(np.int8)


class Guests(ParallelEnv):
    """Two agents at a time, each with a name that is never used again."""

    metadata = {"name": "guests"}  # noqa: RUF012

    def __init__(self):
        self.born = 0

    def observation_space(self, agent):
        return Plain.observation_space

    def action_space(self, agent):
        return Plain.action_space

    def join(self):
        self.born += 1
        self.ages[f"guest_{self.born}"] = 0
        self.agents = list(self.ages)

    def look(self):
        return {agent: np.float32([age / 10, self.time / 10]) for agent, age in self.ages.items()}

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.born = seed % 1000 * 10
        self.ages, self.time = {}, 0
        self.join()
        self.join()
        return self.look(), {}

    def step(self, actions):
        self.time += 1
        self.ages = {agent: age + 1 for agent, age in self.ages.items()}
        seen, leaving = (
            self.look(),
            {agent: self.time == 9 or (action and self.time % 3 == 0) for agent, action in actions.items()},
        )
        for agent in filter(leaving.get, leaving):
            del self.ages[agent]
            if self.time < 9:
                self.join()
        self.agents = list(self.ages)
        return seen | self.look(), {agent: float(action) for agent, action in actions.items()}, leaving, {}, {}


class LateDrawing(gymnasium.Env):
    """It draws from `random` only towards the end of a long episode."""

    observation_space, action_space = Plain.observation_space, Plain.action_space

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return np.zeros(self.observation_space.shape, np.float32), {}

    def step(self, action):
        self.time += 1
        reward = random.random() if self.time > 250 else 0.0
        return np.zeros(self.observation_space.shape, np.float32), reward, self.time == 290, False, {}
