"""Opening the world that a config names."""

import logging
import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.vector import VectorEnv

from gambol.config.fields import file_name
from gambol.config.schema import Config
from gambol.core.errors import InputError, suggest
from gambol.core.imports import create
from gambol.core.samplers import Sampler
from gambol.core.world import Parameterized, World
from gambol.worlds.arenas import make_arena
from gambol.worlds.arenas.arena import Arena
from gambol.worlds.arenas.kit.task import Task
from gambol.worlds.gym.maker import EnvMaker, find_spec, locate
from gambol.worlds.gym.opening import open_gym_world
from gambol.worlds.gym.world import GymWorld
from gambol.worlds.pettingzoo.games import is_pettingzoo
from gambol.worlds.pettingzoo.roster import Role
from gambol.worlds.pettingzoo.world import PettingZooWorld
from gambol.worlds.repeating import Repeating
from gambol.worlds.unity.build import find_executable, looks_like_path, require_executable
from gambol.worlds.unity.settings import TIMEOUT, UnitySettings

log = logging.getLogger(__name__)

EDITOR = "editor"


def is_arena(name: str | None) -> bool:
    return name is not None and name.startswith("arena/")


def name_of(source: Any) -> tuple[str | None, str]:
    """For an environment given as a Python object: an id that finds it again if there is one, and a label."""
    if isinstance(source, World) and not isinstance(source, type):
        return None, type(source).__name__
    if isinstance(source, gymnasium.Env | VectorEnv):
        return None, source.spec.id if source.spec else type(source.unwrapped).__name__
    if is_pettingzoo(source):
        raise InputError("Give a function that makes the PettingZoo environment, such as env=tictactoe_v3.env.")
    if not callable(source):
        raise InputError(f"env must be an id, a function or a Gymnasium environment, but is {source!r:.60}.")
    module, name = getattr(source, "__module__", ""), getattr(source, "__qualname__", "<")
    if module == "__main__" or "<" in name or hasattr(source, "__self__"):
        return None, "Agent" if "<" in name else name
    return f"{module}:{name}", name


def is_unity(name: str | None) -> bool:
    """A build is tried first, so that `C:\\Games\\Ball` is never read as module:callable."""
    if name is None or name == EDITOR or find_executable(name) or looks_like_path(name):
        return True
    # What is left is an id or a build that is not there: a folder of that name tells them apart.
    return "/" in name and not is_arena(name) and ":" not in name and Path(name).parent.is_dir() and not find_spec(name)


def unity_settings(config: Config, logs: Path, *, beside_training: bool = False) -> UnitySettings:
    """The players to train with or, `beside_training`, one more on the next port."""
    env, unity = config.env, config.unity
    build = None if env.id in (None, EDITOR) else require_executable(str(env.id))
    first = (env.num_envs or 1) if beside_training else 0
    return UnitySettings(
        build,
        unity.base_port + first if build else unity.editor_port,
        logs,
        players=1 if beside_training else env.num_envs or 1,
        first_worker=first,
        timeout=env.timeout,
        max_restarts=env.max_restarts,
        **unity.model_dump(exclude={"base_port", "editor_port", "side_channels"}),
    )


@dataclass(frozen=True)
class Environment:
    """A way to open a world, as often as needed.

    Attributes:
        source: the factory, environment or world that the caller gave, if any.
        behavior: what to call a Gymnasium environment's behaviour, which has no name of its own.
        logs: where Unity players write theirs. None is a temporary folder.
        side_channels: the caller's own, for the players that train.
        while_waiting: called while Unity is silent, and may raise to give up.
        for_matches: PettingZoo's agents are to be opponents, as in self-play.
    """

    config: Config
    source: Any = None
    behavior: str | None = None
    logs: Path | None = None
    side_channels: Sequence[Any] = ()
    while_waiting: Callable[[], None] = lambda: None
    for_matches: bool = False

    @property
    def is_unity(self) -> bool:
        return self.source is None and not self.config.env.factory and is_unity(self.config.env.id)

    @property
    def is_arena(self) -> bool:
        """Built in, or the user's own. Finding that out imports their module."""
        name = self.config.env.id
        if self.source is not None or name is None or ":" not in name or self.is_unity:
            return self.source is None and is_arena(name)
        return isinstance(found := locate(name), type) and issubclass(found, Task)

    @property
    def is_editor(self) -> bool:
        return self.is_unity and self.config.env.id in (None, EDITOR)

    @property
    def label(self) -> str:
        return "the Unity Editor" if self.is_editor else str(self.config.env.id or self.config.env.factory)

    @property
    def can_open_twice(self) -> bool:
        return not (self.is_editor or isinstance(self.source, (gymnasium.Env, VectorEnv, World)))

    def maker(self) -> EnvMaker:
        config = self.config.env
        if self.source is None and config.id is None:
            raise InputError(
                f"This run's environment ({config.factory}) was a Python object, which is not saved. Give it again: "
                "env=... in Python, or --env module:callable."
            )
        if self.source is None:
            source = locate(str(config.id))
        elif self.can_open_twice:
            source = self.source
        elif config.kwargs:
            raise InputError(
                "env.kwargs cannot reach an environment that exists already. Give a function that makes it."
            )
        else:
            source = _Borrowed(self.source)
        return EnvMaker(self.label, source, config.kwargs, [(each.id, each.kwargs) for each in config.wrappers])

    def open(self, parameters: Mapping[str, Sampler], episodes: int | None = None, *, second: bool = False) -> World:
        """The world to train in or, given a number of `episodes`, one sized for evaluating them.

        A `second` world is open at the same time as the one that trains.
        """
        world = self._open_unity(second) if self.is_unity else self._open(episodes)
        try:
            if self.side_channels and not self.is_unity:
                raise InputError(f"Side channels are for Unity, and {self.label} has none. Leave them out.")
            if self.config.env.shared_seeds > 1 and not isinstance(world, GymWorld):
                raise InputError(
                    f"env.shared_seeds is for copies of a Gymnasium Env, and {self.label} seeds itself. Remove it."
                )
            if self.config.env.agents and not isinstance(world, PettingZooWorld):
                raise InputError(f"env.agents is for PettingZoo environments, and {self.label} is not one. Remove it.")
            if isinstance(world, Arena | GymWorld):
                self._review_lessons(world)
            if isinstance(world, Parameterized):
                world.set_parameters(parameters)
            elif parameters:
                raise InputError(
                    f"The config has environment parameters ({', '.join(parameters)}), which {self.label} cannot take, "
                    "since it resets by itself. Give a function that makes one Env, and set --num-envs."
                )
        except BaseException:
            world.close()
            raise
        times = self.config.env.action_repeat
        return Repeating(world, times) if times > 1 else world

    def _review_lessons(self, world: Arena | GymWorld) -> None:
        """These worlds know their behaviours and parameters from the start, so no lesson need fail later."""
        for name, lessons in self.config.parameters.items():
            for lesson in lessons:
                if isinstance(world, Arena):
                    world.check_parameter(name, lesson.value.sampler(0))
                if lesson.until and (behavior := lesson.until.behavior) and behavior not in world.specs:
                    raise InputError(
                        f"A lesson of {name!r} waits on the behavior {behavior!r}. {suggest(behavior, world.specs)}"
                    )

    def _open_unity(self, second: bool) -> World:
        from gambol.worlds.unity.world import UnityWorld  # gRPC is slow to import.

        logs = self.logs or Path(tempfile.gettempdir(), f"gambol-players-{os.getpid()}")
        channels = [create(name) for name in self.config.unity.side_channels]
        settings = unity_settings(self.config, logs, beside_training=second)
        return UnityWorld(settings, channels if second else [*channels, *self.side_channels], self.while_waiting)

    def _awaited_statistics(self) -> list[str]:
        lessons = [lesson for each in self.config.parameters.values() for lesson in each]
        return [lesson.until.statistic for lesson in lessons if lesson.until and lesson.until.statistic]

    def _open(self, episodes: int | None) -> World:
        config = self.config.env
        if isinstance(self.source, type) and issubclass(self.source, Task):
            return Arena(self.label, self.source, min(episodes, 1024) if episodes else config.num_envs, config.kwargs)
        if isinstance(self.source, World):
            return self.source
        own = self.source is None and not is_arena(config.id) and self.is_arena
        if own and (config.wrappers or config.workers):
            raise InputError(
                f"{config.id} is an arena, which steps all its copies at once. Remove env.wrappers and env.workers."
            )
        if self.is_arena and not (config.wrappers or config.workers):
            return make_arena(str(config.id), min(episodes, 1024) if episodes else config.num_envs, config.kwargs)
        behavior = self.behavior or file_name(self.label.rpartition(":")[2].rpartition("/")[2])
        if is_arena(config.id):  # Through Gymnasium, which is where wrappers and workers apply.
            log.warning("With workers or wrappers, an arena runs as separate Gymnasium copies, which is far slower.")
            (behavior,) = make_arena(str(config.id), 1, config.kwargs).specs
        return open_gym_world(
            behavior,
            self.maker(),
            copies=config.num_envs,
            workers=config.workers,
            shared_seeds=1 if episodes else config.shared_seeds,
            info_keys=[*config.info_keys, *self._awaited_statistics()],
            timeout=config.timeout or TIMEOUT,
            max_restarts=config.max_restarts,
            roles={pattern: Role(role.behavior, role.team) for pattern, role in config.agents.items()},
            rivals=self.config.has_self_play or self.for_matches or bool(self.config.evaluation.opponents),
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
