"""A task under no name, in other units. What `auto` learns should not depend on either."""

import gymnasium
import numpy as np
from gymnasium import spaces

LOW, HIGH = 3.0, 40.0  # The new range of continuous actions.


class Disguised(gymnasium.Env):
    """Its observations are shuffled, and each is multiplied by its own factor from 0.01 to 1,000."""

    def __init__(self, inner: gymnasium.Env, reward_factor: float) -> None:
        self._inner, self._reward_factor = inner, reward_factor
        (size,) = inner.observation_space.shape
        rng = np.random.default_rng(0)
        self._order, self._factors = rng.permutation(size), rng.permutation(np.geomspace(0.01, 1000, size))
        self.observation_space = spaces.Box(-np.inf, np.inf, (size,), np.float32)
        self.action_space = inner.action_space
        if isinstance(inner.action_space, spaces.Box):
            self.action_space = spaces.Box(LOW, HIGH, inner.action_space.shape, np.float32)

    def _shown(self, observation: np.ndarray) -> np.ndarray:
        return (observation[self._order] * self._factors).astype(np.float32)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple:
        super().reset(seed=seed)
        return self._shown(self._inner.reset(seed=seed)[0]), {}

    def step(self, action: np.ndarray) -> tuple:
        own = self._inner.action_space
        if isinstance(own, spaces.Box):
            action = own.low + (action - LOW) / (HIGH - LOW) * (own.high - own.low)
        observation, reward, terminated, truncated, _ = self._inner.step(action)
        return self._shown(observation), reward * self._reward_factor, terminated, truncated, {}

    def close(self) -> None:
        self._inner.close()


def disguised(name: str, reward_factor: float) -> gymnasium.Env:
    return Disguised(gymnasium.make(name, disable_env_checker=True), reward_factor)
