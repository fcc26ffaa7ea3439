"""A world with one agent, as a Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np

from gambol.core.spaces import Codec
from gambol.core.steps import Rows, Tick
from gambol.core.world import World
from gambol.worlds.arenas import make_arena


class WorldEnv(gymnasium.Env[Any, Any]):
    def __init__(self, world: World) -> None:
        self._world = world
        ((self._behavior, spec),) = world.specs.items()
        self._codec = Codec.of(spec)
        self.observation_space = self._codec.observation_space
        self.action_space = self._codec.action_space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        tick = self._world.reset(int(self.np_random.integers(2**31)))
        return self._observation(tick[self._behavior].deciding), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        tick: Tick = self._world.step({self._behavior: self._codec.encode_actions(action, 1)})
        ended, deciding, _ = tick[self._behavior]
        rows = ended if len(ended) else deciding
        terminated = bool(len(ended) and ended.terminated[0])
        return (self._observation(rows), float(rows.reward[0]), terminated, bool(len(ended)) and not terminated, {})

    def _observation(self, rows: Rows) -> Any:
        parts = tuple(np.array(observation[0]) for observation in rows.observations)
        return parts[0] if len(parts) == 1 else parts

    def close(self) -> None:
        self._world.close()


def arena_env(name: str, **parameters: Any) -> WorldEnv:
    return WorldEnv(make_arena(name, 1, parameters))
