"""Probe tasks, each isolating one skill, and environments that misbehave on purpose."""

import copy
import os
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces


def box(*shape, low=-np.inf, high=np.inf):
    return spaces.Box(low, high, shape, np.float32)


class Steady(gymnasium.Env):
    """Pays 1 for every step. Ends after `length` of them, by a time limit or for real."""

    observation_space, action_space = box(1), spaces.Discrete(2)

    def __init__(self, length=5, truncate=True):
        self.length, self.truncate = length, truncate

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.observe(), {}

    def observe(self):
        return np.array([0.0 if self.truncate else self.time], np.float32)

    def step(self, action):
        self.time += 1
        over = self.time >= self.length
        info = {"time": self.time, **({"is_success": True} if over else {})}
        return self.observe(), 1.0, over and not self.truncate, over and self.truncate, info


ACTION_SPACES = {
    "discrete": spaces.Discrete(3, start=-1),
    "multi_discrete": spaces.MultiDiscrete([3, 3], start=[-1, -1]),
    "multi_binary": spaces.MultiBinary(2),
    "continuous": spaces.Box(np.float32([-2, -1]), np.float32([2, 5])),
    "hybrid": spaces.Dict(push=box(1, low=-1, high=1), pick=spaces.Discrete(3, start=-1)),
}


class Mimic(gymnasium.Env):
    """Shows a sign, hidden far from zero if asked, and pays for every part of the action that matches it."""

    def __init__(self, actions="discrete", offset=0.0):
        self.observation_space, self.action_space, self.offset = box(1), ACTION_SPACES[actions], offset

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.sign = self.np_random.choice([-1.0, 1.0])
        return np.array([self.sign + self.offset], np.float32), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        values = np.concatenate(
            [np.ravel(part) for part in (action.values() if isinstance(action, dict) else [action])]
        )
        if isinstance(self.action_space, spaces.MultiBinary):
            values = 2 * values - 1
        return np.array([self.offset], np.float32), -float(np.abs(values - self.sign).mean()), True, False, {}


class Greedy(Mimic):
    """More is always better."""

    def __init__(self):
        super().__init__("continuous")

    def step(self, action):
        return np.zeros(1, np.float32), float(action.sum()), True, False, {}


class Masked(gymnasium.Env):
    """Higher actions pay more, but a random one is forbidden, and taking it is an error."""

    observation_space, action_space = box(1), spaces.Discrete(4)

    def __init__(self, by="method"):
        self.by = by
        if by == "method":
            self.action_masks = lambda: self.mask

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.observe()

    def observe(self):
        self.mask = np.arange(4) != self.np_random.integers(2, 4)
        return np.zeros(1, np.float32), {"action_mask": self.mask.astype(np.int8)} if self.by == "info" else {}

    def step(self, action):
        assert self.mask[action], "took a forbidden action"
        self.time += 1
        observation, info = self.observe()
        return observation, float(action), self.time >= 3 + self.np_random.integers(3), False, info


class Everything(gymnasium.Env):
    """Every kind of space at once, with masks, and observations that depend on the whole episode."""

    observation_space = spaces.Dict(
        [
            ("place", box(2, 2)),
            ("camera", spaces.Box(0, 255, (5, 4, 3), np.uint8)),
            ("parts", spaces.Tuple([spaces.Discrete(3, start=5), spaces.MultiBinary(2), spaces.MultiDiscrete([2, 3])])),
        ]
    )
    action_space = spaces.Tuple(
        [spaces.Box(np.float32([0, -np.inf]), np.float32([3, np.inf])), spaces.MultiDiscrete([2, 3], start=[1, -1])]
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = np.full((2, 2), 100, np.float32)
        return self.observe()

    def observe(self):
        draw = self.np_random.integers
        parts = (5 + draw(3), draw(2, size=2).astype(np.int8), draw([2, 3]))
        self.mask = np.array([True, True, *(np.arange(3) != draw(3))])
        observation = {"place": self.place.copy(), "camera": draw(256, size=(5, 4, 3)).astype(np.uint8), "parts": parts}
        return observation, {"action_mask": self.mask}

    def step(self, action):
        assert self.action_space.contains(action) and self.mask[3 + action[1][1]]
        self.place += np.float32([action[0], action[1]])
        observation, info = self.observe()
        return observation, float(action[0][0]), *(self.np_random.random(2) < 0.05).tolist(), info


class Bounded(Everything):
    action_space = spaces.Tuple([spaces.Box(np.float32([0, -1]), np.float32([3, 2])), Everything.action_space[1]])


class Reach(gymnasium.Env):
    """Move a point to a goal, which ends the episode or, as in the Fetch tasks, does not."""

    observation_space = spaces.Dict(observation=box(2), achieved_goal=box(2), desired_goal=box(2))
    action_space = box(2, low=-1, high=1)

    def __init__(self, ends=True):
        self.ends = ends

    def compute_reward(self, achieved, desired, info):
        return -(np.linalg.norm(achieved - desired, axis=-1) > 0.15).astype(np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        (self.place, self.goal), self.time = self.np_random.uniform(-1, 1, (2, 2)).astype(np.float32), 0
        return {"observation": self.place, "achieved_goal": self.place, "desired_goal": self.goal}, {}

    def step(self, action):
        self.place, self.time = (self.place + 0.3 * action).clip(-1, 1), self.time + 1
        reward = float(self.compute_reward(self.place, self.goal, {}))
        seen = {"observation": self.place, "achieved_goal": self.place, "desired_goal": self.goal}
        return seen, reward, self.ends and not reward, self.time == 12, {"is_success": not reward}


class Scene(gymnasium.Env):
    """Two cameras, two lists, a goal and a vector, with hybrid actions and masks. `side` is the larger camera's."""

    def __init__(self, side=20, discrete=False):
        self.action_space = spaces.MultiDiscrete([2, 3]) if discrete else copy.deepcopy(Bounded.action_space)
        cameras = {
            "front": spaces.Box(0, 255, (side + 2, side, 3), np.uint8),
            "top": spaces.Box(0, 255, (1, side, side), np.uint8),
        }
        lists = {"foes": box(3, 2), "coins": box(2, 4)}
        self.observation_space = spaces.Dict(
            [("speed", box(2)), *lists.items(), *cameras.items(), ("order", spaces.Discrete(3))]
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        return self.observe()

    def observe(self):
        seen = self.observation_space.sample()
        for name in ("foes", "coins"):
            seen[name][self.np_random.random(len(seen[name])) < 0.5] = 0
        return seen, {"action_mask": np.array([True, True, *(np.arange(3) != self.np_random.integers(3))])}

    def step(self, action):
        seen, info = self.observe()
        return seen, self.np_random.random(), *(self.np_random.random(2) < 0.06).tolist(), info


class Cue(gymnasium.Env):
    """Shows a sign as a number, a picture or an entity, waits, and pays for naming it. A goal may ask for its opposite."""

    action_space = spaces.Discrete(2)

    def __init__(self, form="number", delay=0, goal=False):
        self.form, self.delay, self.goal = form, delay, goal
        shown = {"number": box(1), "picture": spaces.Box(0, 255, (20, 20, 3), np.uint8), "entity": box(4, 2)}[form]
        self.observation_space = spaces.Dict(shown=shown, goal=spaces.Discrete(2))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.sign, self.flip, self.time = self.np_random.integers(2), self.goal * self.np_random.integers(2), 0
        return self.observe(), {}

    def observe(self):
        shown = np.zeros_like(self.observation_space["shown"].low)
        if not self.time:
            spot = self.np_random.integers(4)
            index = {
                "number": 0,
                "picture": (slice(4 * spot, 4 * spot + 6), ..., self.sign),
                "entity": (spot, self.sign),
            }
            shown[index[self.form]] = {"number": 2 * self.sign - 1, "picture": 255, "entity": 1}[self.form]
        return {"shown": shown, "goal": self.flip}

    def step(self, action):
        self.time += 1
        over = self.time > self.delay
        return self.observe(), float(over and action == self.sign ^ self.flip), over, False, {}


class Tunable(Steady):
    """Observes its `level`, which a curriculum sets, and succeeds while that is under 3."""

    level = 0.0

    def observe(self):
        return np.float32([self.level])

    def step(self, action):
        *result, _ = super().step(action)
        return *result, {"is_success": self.level < 3, "height": 10 - self.level}


class Counter(gymnasium.Env):
    """Observes (the seed's digits, time) and pays the time, so that any mix-up shows."""

    observation_space, action_space = box(2), spaces.Discrete(2)

    def __init__(self, length=3):
        self.length = length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.tag, self.time = self.np_random.integers(1000), 0
        return np.float32([self.tag, 0]), {}

    def step(self, action):
        self.time += 1
        over = self.time == self.length
        odd = self.length % 2 == 1
        return np.float32([self.tag, self.time]), float(self.time), over and odd, over and not odd, {"time": self.time}


class Unrepeatable(Steady):
    def observe(self):
        return np.float32([np.random.default_rng().random()])


class Faulty(Steady):
    """Goes wrong on its `at`-th step: every time or, given a `marker` file, once among all copies."""

    def __init__(self, fault, at=40, marker=None, continuous=False):
        super().__init__(length=7)
        self.action_space = box(1, low=-1, high=1) if continuous else self.action_space
        self.fault, self.at, self.marker, self.steps = fault, at, marker, 0

    def step(self, action):
        observation, reward, *rest = super().step(action)
        self.steps += 1
        if self.steps != self.at or not self.claim():
            return observation, reward, *rest
        if self.fault == "raise":
            raise RuntimeError("the simulator fell over")
        if self.fault == "die":
            os._exit(3)
        if self.fault == "hang":
            time.sleep(600)
        return {
            "nan": (np.float32([np.nan]), reward, *rest),
            "inf_reward": (observation, np.inf, *rest),
            "shape": (np.zeros(3, np.float32), reward, *rest),
            "old_api": (observation, reward, False, {}),
            "all_masked": (observation, reward, False, False, {"action_mask": [0, 0]}),
            "mask_width": (observation, reward, False, False, {"action_mask": [1, 1, 1]}),
        }[self.fault]

    def claim(self):
        try:
            return self.marker is None or Path(self.marker).touch(exist_ok=False) is None
        except FileExistsError:
            return False


class OutOfBounds(Steady):
    observation_space = box(1, low=0, high=1)

    def observe(self):
        return np.array([float(self.time)])


class Continuous(gymnasium.ActionWrapper):
    """Any task, for a learner that takes only continuous actions."""

    action_space = box(1, low=-1, high=1)

    def action(self, action):
        return 0


class Scale(gymnasium.ObservationWrapper):
    def __init__(self, env, by):
        super().__init__(env)
        self.by = by

    def observation(self, observation):
        return observation * np.float32(self.by)


def vector_cartpole(mode="NextStep"):
    return gymnasium.make_vec("CartPole-v1", 3, "sync", vector_kwargs={"autoreset_mode": mode})


def circle(observation):
    """A player for FoodCollector."""
    return [0.5, 0, -0.7], 0
