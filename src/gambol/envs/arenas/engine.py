"""Arenas as an engine: the built-in ones, and a user's `Task`. With wrappers, ours run through Gymnasium."""

import logging
import math
from functools import partial
from typing import TYPE_CHECKING, Any

from gambol.config.schema import Config
from gambol.core.errors import InputError
from gambol.envs.arenas import make_arena
from gambol.envs.engine import Engine, TryOut
from gambol.envs.gymnasium.engine import GymnasiumEngine

if TYPE_CHECKING:
    from collections.abc import Callable

    from gambol.core.world import World
    from gambol.envs.arenas.arena import Arena

log = logging.getLogger(__name__)

_MOST_EVALUATED = 1024  # Areas.


class ArenaEngine(GymnasiumEngine):
    @classmethod
    def recognizes(cls, name: str | None) -> bool:
        return name is not None and name.startswith("arena/")

    @property
    def idle_env_keys(self) -> tuple[str, ...]:
        return () if self.config.env.wrappers else ("seeding", "pictures")

    def _require_exists(self) -> None:
        if self.recognizes(self.name):
            make_arena(str(self.name), 1, self.config.env.kwargs)

    def _behavior_name(self) -> str:
        (name,) = make_arena(str(self.name), 1, self.config.env.kwargs).specs
        return name

    def make_world(self) -> "World":
        env = self.config.env
        if env.agents:
            raise InputError(f"env.agents is for PettingZoo environments, and {self.label} is not one. Remove it.")
        if env.wrappers and not self.recognizes(self.name):
            raise InputError(f"{self.label} is an arena, which steps all its copies at once. Remove env.wrappers.")
        if env.wrappers:
            log.warning("With wrappers, an arena runs as separate Gymnasium copies, which is far slower.")
            return super().make_world()
        if env.observations:
            raise InputError(f"{self.label} is an arena, which says what its sensors are. Remove env.observations.")
        make = self._maker()
        if self.episodes:
            return make(min(self.episodes, _MOST_EVALUATED))
        return self._in_workers(make) if env.workers else make(env.num_envs)

    def _maker(self) -> "Callable[[int | None], Arena]":
        """It takes the number of areas."""
        from gambol.envs.arenas.arena import Arena

        if self.options.source is None:
            return partial(make_arena, str(self.name), settings=self.config.env.kwargs)
        return partial(Arena, self.label, self.options.source, settings=self.config.env.kwargs)

    def _in_workers(self, make: "Callable[[int | None], Arena]") -> "World":
        from gambol.envs.opening import review_lessons, worker_settings
        from gambol.envs.workers.shards import ShardedWorld
        from gambol.envs.workers.worker_pool import shares

        env, sample = self.config.env, make(1)
        review_lessons(self.config, sample)
        openers = [partial(make, len(part)) for part in shares(env.num_envs or sample.task.areas, env.workers)]
        return ShardedWorld(self.label, openers, worker_settings(self.config, env.workers))

    def for_pictures(self) -> Config:
        return super().for_pictures() if self.config.env.wrappers else Engine.for_pictures(self)

    def describe(self, try_out: TryOut) -> dict[str, Any]:
        make = self._maker()
        parameters = {}
        for key, each in make(1).task.parameters.items():
            parameters[key] = each._asdict() | {"high": None if each.high == math.inf else each.high}
        return {"kind": "arena", "env": self.name, "parameters": parameters, **try_out(partial(make, 4))}
