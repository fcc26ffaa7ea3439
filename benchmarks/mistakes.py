"""Three tasks with a beginner's mistake planted in each, for `diagnosis.py`. `mistake` is a finding's code."""

from typing import Any

import gymnasium
import numpy as np

from gambol.arenas import Actions, ActionSpec, BehaviorSpec, Outcome, SensorSpec, Task
from gambol.core.types import Array

NEVER = 10**9


class Planted(Task):
    """An agent at `_place` looks for `_target`, on a platform that it can fall from. A subclass says how it moves."""

    areas, limit = 12, 100
    actions: ActionSpec
    reach: float

    def __init__(self, areas: int, mistake: str = "") -> None:
        self._mistake = mistake
        self._place, self._target, self._speed = np.zeros((3, areas, 2))
        self._ages, self._owed = np.zeros((2, areas))
        continuous, branches = self.actions.continuous, self.actions.branches
        if mistake == "action-has-no-effect":
            continuous, branches = (continuous + 1, ()) if continuous else (0, (*branches, 2))
        sensor = SensorSpec("VectorSensor_size6", (6,))
        self.behaviors = {type(self).__name__: BehaviorSpec((sensor,), ActionSpec.unit(continuous, branches))}
        self.limit = {"episodes-never-end": NEVER, "one-step-episodes": 1}.get(mistake, self.limit)

    def begin(self, areas: Array, rng: np.random.Generator) -> None:
        self._place[areas] = rng.uniform(-0.3, 0.3, (len(areas), 2))
        self._target[areas] = rng.uniform(-0.8, 0.8, (len(areas), 2))
        self._speed[areas] = self._ages[areas] = self._owed[areas] = 0

    def push(self, actions: Actions) -> Array:
        raise NotImplementedError

    def advance(self, actions: Actions, rng: np.random.Generator) -> Outcome:
        mistake = self._mistake
        self._speed = 0.7 * self._speed + 0.04 * self.push(actions)
        self._place += self._speed
        self._ages += 1
        distance = np.linalg.norm(self._target - self._place, axis=1)
        won, fell = distance < self.reach, np.abs(self._place).max(axis=1) > 1
        reward, ended = won.astype(float), won | fell
        if mistake in ("episodes-never-end", "short-horizon"):
            self._place, ended = self._place.clip(-1, 1), np.zeros_like(won)
        if mistake == "short-horizon":  # The score is paid when time is up.
            self._owed += won
            reward = self._owed / self.limit * (self._ages == self.limit)
        elif mistake == "reward-without-success":
            reward += 0.1 * (1 - distance / 2)
        elif mistake == "rewarded-for-dying":  # The target is out of reach, behind the penalty.
            won &= self._ages > 40
            reward, ended = won - 0.1 - 0.2 * fell, won | fell
        reward *= {"no-reward": 0, "huge-reward": 10_000}.get(mistake, 1)
        return Outcome(reward.astype(np.float32), ended, won)

    def observe(self, areas: Any) -> tuple[Array, ...]:
        seen = np.concatenate([self._place, self._target, 10 * self._speed], axis=1, dtype=np.float32)[areas]
        if self._mistake == "constant-observation":
            seen[:, 2:4] = 0
        elif self._mistake == "unscaled-observation":
            seen[:, :4] = 3000 + 500 * seen[:, :4]
        return (seen,)


class Seeker(Planted):
    actions, reach = ActionSpec.unit(2), 0.2

    def push(self, actions: Actions) -> Array:
        return actions.continuous[:, :2]


class Stepper(Planted):
    actions, reach = ActionSpec.unit(0, (5,)), 0.25

    def push(self, actions: Actions) -> Array:
        return np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]])[actions.discrete[:, 0]]


class Pole(gymnasium.Wrapper):
    """CartPole. Where the mistake needs a goal, that is to bring the cart to the right."""

    def __init__(self, mistake: str = "") -> None:
        super().__init__(gymnasium.make("CartPole-v1", max_episode_steps=NEVER if "never" in mistake else 200))
        self._mistake, self._owed = mistake, 0.0
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (4,), np.float32)
        if mistake == "action-has-no-effect":
            self.action_space = gymnasium.spaces.MultiDiscrete([2, 3])

    def _seen(self, values: Array) -> Array:
        scale = {"constant-observation": (1, 0, 1, 1), "unscaled-observation": (5000, 1, 1, 1)}
        return values * np.array(scale.get(self._mistake, 1), np.float32)

    def reset(self, **options: Any) -> tuple[Array, dict]:
        values, info = self.env.reset(**options)
        self._owed = 0.0
        return self._seen(values), info

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict]:
        mistake = self._mistake
        values, reward, terminated, truncated, info = self.env.step(int(np.ravel(action)[0]))
        if mistake == "episodes-never-end" and terminated:
            values, reward, terminated = self.env.reset()[0], 0.0, False
        elif mistake == "one-step-episodes":
            reward, terminated = float(values[2]), True
        elif mistake == "reward-without-success":
            info["is_success"] = won = bool(values[0] > 2)
            reward, terminated = reward + won, terminated or won
        elif mistake == "short-horizon":
            self._owed += reward
            reward = self._owed / 100 * (terminated or truncated)
        reward *= {"no-reward": 0, "huge-reward": 1000, "rewarded-for-dying": -1}.get(mistake, 1)
        return self._seen(values), reward, terminated, truncated, info
