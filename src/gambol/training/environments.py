"""Opening the world that a config names."""

from dataclasses import dataclass
from typing import Any

import gymnasium
from gymnasium.vector import VectorEnv

from gambol.config.fields import file_name
from gambol.config.resolve import Resolved
from gambol.config.schema import EnvConfig
from gambol.core.errors import InputError
from gambol.core.world import World
from gambol.worlds.arenas import make_arena
from gambol.worlds.gym.maker import EnvMaker, locate
from gambol.worlds.gym.opening import open_gym_world


def is_arena(name: str | None) -> bool:
    return name is not None and name.startswith("arena/")


def name_of(source: Any) -> tuple[str | None, str]:
    """For an environment given as a Python object: an id that finds it again if there is one, and a label."""
    if isinstance(source, World):
        return None, type(source).__name__
    if isinstance(source, gymnasium.Env | VectorEnv):
        return None, source.spec.id if source.spec else type(source.unwrapped).__name__
    if not callable(source):
        raise InputError(f"env must be an id, a function or a Gymnasium environment, but is {source!r:.60}.")
    module, name = getattr(source, "__module__", ""), getattr(source, "__qualname__", "<")
    if module == "__main__" or "<" in name or hasattr(source, "__self__"):
        return None, "Agent" if "<" in name else name
    return f"{module}:{name}", name


def check_env_id(resolved: Resolved) -> None:
    """Reject an id that names nothing, as far as that shows without running any of the user's code."""
    env = resolved.config.env
    try:
        if is_arena(env.id):
            make_arena(str(env.id), 1, env.kwargs)
        elif env.id is not None and ":" not in env.id:
            locate(env.id)
    except InputError as error:
        raise InputError(f"{resolved.place_of('env', 'id')}{error}") from None


@dataclass(frozen=True)
class Environment:
    """A way to open a world, as often as needed.

    Attributes:
        source: the factory, environment or world that the caller gave, if any.
        behavior: what to call a Gymnasium environment's behaviour, which has no name of its own.
    """

    config: EnvConfig
    source: Any = None
    behavior: str | None = None

    @property
    def label(self) -> str:
        return self.config.id or self.config.factory or "the environment"

    @property
    def can_open_twice(self) -> bool:
        return not isinstance(self.source, (gymnasium.Env, VectorEnv, World))

    def maker(self) -> EnvMaker:
        config = self.config
        if self.source is None and config.id is None:
            if config.factory:
                raise InputError(
                    f"This run's environment ({config.factory}) was a Python object, which is not saved. Give "
                    "it again: env=... in Python, or --env module:callable."
                )
            raise InputError("No environment is named. Give one with --env, such as --env arena/Ball.")
        if self.source is None:
            source = locate(str(config.id))
        elif self.can_open_twice:
            source = self.source
        else:
            source = _Borrowed(self.source)
        return EnvMaker(self.label, source, config.kwargs, [(each.id, each.kwargs) for each in config.wrappers])

    def open(self, episodes: int | None = None) -> World:
        """The world to train in or, given a number of `episodes`, one sized for evaluating them."""
        config = self.config
        if isinstance(self.source, World):
            return self.source
        if is_arena(config.id) and not (config.wrappers or config.workers):
            return make_arena(str(config.id), min(episodes, 1024) if episodes else config.num_envs, config.kwargs)
        behavior = self.behavior or file_name(self.label.rpartition(":")[2].rpartition("/")[2])
        if is_arena(config.id):  # Through Gymnasium, which is where wrappers and workers apply.
            (behavior,) = make_arena(str(config.id), 1, config.kwargs).specs
        return open_gym_world(
            behavior,
            self.maker(),
            copies=config.num_envs,
            workers=config.workers,
            info_keys=config.info_keys,
            timeout=config.timeout,
            max_restarts=config.max_restarts,
        )


@dataclass(frozen=True)
class _Borrowed:
    """Hands out the caller's own environment, which stays theirs to close."""

    env: Any

    def __call__(self) -> Any:
        wrapper: Any = gymnasium.vector.VectorWrapper if isinstance(self.env, VectorEnv) else gymnasium.Wrapper
        borrowed = wrapper(self.env)
        borrowed.close = lambda **_: None
        return borrowed
