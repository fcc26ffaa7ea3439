"""Choosing the engine for a config."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from gambol.config.engines import ENGINES
from gambol.config.schema import Config
from gambol.core.errors import InputError
from gambol.envs.engine import Engine, OpenOptions
from gambol.envs.gymnasium.packages import package_of

if TYPE_CHECKING:
    from gambol.core.world import World


class GivenWorld(Engine):
    """For a `World` that the caller has made."""

    @property
    def can_open_twice(self) -> bool:
        return False

    def make_world(self) -> "World":
        world: World = self.options.source
        return world


def engine_type(name: str | None, engine: str | None = None, *, is_object: bool = False) -> type[Engine]:
    """From `env.id` and `env.engine`. It imports a user's engine, but no environment."""
    if engine is None and is_object:
        engine = "gymnasium"
    if engine is not None:
        found: type[Engine] = ENGINES.find(engine)
        return found
    kinds: Iterator[type[Engine]] = map(ENGINES.find, ENGINES.built_in)
    return next(kind for kind in kinds if kind.recognizes(name))


def named_engine(config: Config) -> Engine:
    """For questions about a config. A user's `module:Name` counts as Gymnasium's, since that is not imported."""
    env = config.env
    return engine_type(env.id, env.engine, is_object=bool(env.factory))(config, OpenOptions())


def engine_for(config: Config, options: OpenOptions = OpenOptions()) -> Engine:  # noqa: B008 (immutable)
    """For opening worlds. It imports a user's `module:Name` to see what that is."""
    from gambol.core.world import World
    from gambol.envs.arenas.kit.task import Task
    from gambol.envs.gymnasium.maker import locate

    env, source = config.env, options.source
    if env.engine and source is not None:
        raise InputError(f"env.engine is {env.engine}, which opens its own worlds. Remove it, or the env argument.")
    kind = engine_type(env.id, env.engine, is_object=bool(env.factory) or source is not None)
    if env.engine or kind is not ENGINES.find("gymnasium"):
        return kind(config, options)
    found = source
    if found is None and ":" in str(env.id):
        found = locate(str(env.id))
    if isinstance(found, type) and issubclass(found, Engine):
        raise InputError(f"{env.id or env.factory} is an engine. Name it with --engine, and not with --env.")
    if isinstance(found, type) and issubclass(found, Task):
        kind = ENGINES.find("arena")
    elif isinstance(source, World) and not isinstance(source, type):
        kind = GivenWorld
    return kind(config, options)


def names_game(name: str) -> bool:
    """Whether this is a game, though it may be a folder as a run is."""
    return bool(ENGINES.find("godot").recognizes(name))


def names_environment(name: str) -> bool:
    """Whether this can only be an environment, and not the path of a run."""
    in_known_namespace = "/" in name and package_of(name) is not None and re.search(r"-v\d+$", name) is not None
    return ":" in name[2:] or in_known_namespace or ENGINES.find("arena").recognizes(name)


def name_of(source: Any) -> tuple[str | None, str]:
    """For an environment given as a Python object: an id that finds it again if there is one, and a label."""
    import gymnasium
    from gymnasium.vector import VectorEnv

    from gambol.core.world import World
    from gambol.envs.gymnasium.foreign import is_foreign
    from gambol.envs.pettingzoo.games import is_pettingzoo

    if isinstance(source, World) and not isinstance(source, type):
        return None, type(source).__name__
    if isinstance(source, gymnasium.Env | VectorEnv):
        return None, source.spec.id if source.spec else type(source.unwrapped).__name__
    if is_foreign(source):
        return None, type(getattr(source, "unwrapped", source)).__name__
    if is_pettingzoo(source):
        raise InputError("Give a function that makes the PettingZoo environment, such as env=tictactoe_v3.env.")
    if not callable(source):
        raise InputError(
            f"env must be an id, a function or a Gymnasium environment, but is {source!r:.60}. A tensor simulator "
            "needs `step`, `num_envs` and `device`."
        )
    module, name = getattr(source, "__module__", ""), getattr(source, "__qualname__", "<")
    if module == "__main__" or "<" in name or hasattr(source, "__self__"):
        return None, "Agent" if "<" in name else name
    return f"{module}:{name}", name
