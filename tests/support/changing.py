"""A game that is learned in a second, and that can be changed."""

import gymnasium
import numpy as np

from gambol.arenas import ActionSpec, BehaviorSpec, Canvas, Outcome, SensorSpec, Task


class Keyed(gymnasium.Env):
    """It pays the action itself, so the return shows what the policy made of each key."""

    action_space = gymnasium.spaces.Box(-1, 1, (1,))

    def __init__(self, keys):
        self.observation_space = gymnasium.spaces.Dict([(key, gymnasium.spaces.Box(-9, 9, (1,))) for key in keys])
        self._seen = {key: np.float32([{"a": -3, "b": 1, "c": 2}[key]]) for key in keys}

    def reset(self, *, seed=None, options=None):
        return self._seen, {}

    def step(self, action):
        return self._seen, float(action[0]), True, False, {}


class Aim(Task):
    """Point at the target. The second slot is a clock, and an `extra` one, `first` or `last`, is noise."""

    areas, limit = 32, 5

    def __init__(self, areas, name="Aim", extra="", scale=1.0):
        size = 2 + bool(extra)
        self.behaviors = {name: BehaviorSpec((SensorSpec(f"VectorSensor_size{size}", (size,)),), ActionSpec.unit(1))}
        self._extra, self._scale = extra, scale
        self._target, self._clock, self._noise = np.zeros((3, areas))

    def begin(self, areas, rng):
        self._target[areas], self._noise[areas] = rng.uniform(-1, 1, (2, len(areas)))
        self._clock[areas] = 10

    def advance(self, actions, rng):
        reward = 1 - np.abs(actions.continuous[:, 0] - self._target)
        self._target, self._noise = rng.uniform(-1, 1, (2, len(reward)))
        self._clock += 1
        return Outcome(reward.astype(np.float32), np.zeros(len(reward), bool))

    def observe(self, areas):
        columns = [self._target, self._scale * self._clock]
        if self._extra:
            columns.insert(0 if self._extra == "first" else 2, 100 + 20 * self._noise)
        return (np.column_stack(columns)[areas].astype(np.float32),)

    def draw(self):
        return Canvas((0, 5, -5), (0, 0, 0))
