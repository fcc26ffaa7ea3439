"""Opening the world that a config names."""

import logging
import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.vector import VectorEnv

from gambol.config.fields import file_name
from gambol.config.schema import Config
from gambol.core.errors import InputError, suggest
from gambol.core.imports import create
from gambol.core.samplers import Sampler
from gambol.core.sensors import Interpretation
from gambol.core.world import Parameterized, World
from gambol.envs.action_repeat import ActionRepeat
from gambol.envs.arenas import make_arena
from gambol.envs.arenas.arena import Arena
from gambol.envs.arenas.kit.task import Task
from gambol.envs.gymnasium.maker import EnvMaker, locate
from gambol.envs.gymnasium.opening import open_gym_world
from gambol.envs.gymnasium.settings import GymSettings
from gambol.envs.gymnasium.world import GymWorld
from gambol.envs.names import EDITOR, is_arena, is_unity
from gambol.envs.pettingzoo.agent_mapping import Role
from gambol.envs.pettingzoo.games import is_pettingzoo
from gambol.envs.pettingzoo.world import PettingZooWorld
from gambol.envs.unity.build import require_executable
from gambol.envs.unity.settings import TIMEOUT, UnitySettings
from gambol.envs.workers.cluster import Actors
from gambol.envs.workers.process import Processes
from gambol.envs.workers.shards import ShardedWorld
from gambol.envs.workers.worker_pool import WorkerSettings, shares

log = logging.getLogger(__name__)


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
            if self.config.env.agents and (self.is_arena or not isinstance(world, PettingZooWorld | ShardedWorld)):
                raise InputError(f"env.agents is for PettingZoo environments, and {self.label} is not one. Remove it.")
            self._review_observations(world)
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
        return ActionRepeat(world, times) if times > 1 else world

    def _review_observations(self, world: World) -> None:
        named = self.config.env.observations
        if named and self.is_arena and not self.config.env.wrappers:
            raise InputError(f"{self.label} is an arena, which says what its sensors are. Remove env.observations.")
        known = {sensor.name for spec in world.specs.values() for sensor in spec.sensors}
        if known and (unknown := sorted(named.keys() - known)):
            raise InputError(f"env.observations names {unknown[0]!r}, and there is none. {suggest(unknown[0], known)}")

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

    def _worker_settings(self, workers: int) -> WorkerSettings | None:
        env = self.config.env
        if not workers:
            return None
        return WorkerSettings(
            Actors() if self.config.run.ray else Processes(), workers, env.timeout or TIMEOUT, env.max_restarts
        )

    def _open_unity(self, second: bool) -> World:
        if not self.config.run.ray:
            own = () if second else self.side_channels
            return _unity_world(self.config, self.logs, None, second, own, self.while_waiting)
        if self.is_editor or self.side_channels or self.config.unity.stepping != "lock_step":
            raise InputError(
                "--ray takes a build that steps in lock_step, and only side channels that the config names."
            )
        worker_settings = self._worker_settings(1 if second else self.config.env.num_envs or 1)
        assert worker_settings
        # A player that fails is restarted where it runs, which the trainer must wait out.
        worker_settings = replace(worker_settings, timeout=3 * worker_settings.timeout)
        openers = [partial(_unity_world, self.config, None, index, second) for index in range(worker_settings.workers)]
        return ShardedWorld(self.label, openers, worker_settings, consecutive_seeds=True)

    def _awaited_statistics(self) -> list[str]:
        lessons = [lesson for each in self.config.parameters.values() for lesson in each]
        return [lesson.until.statistic for lesson in lessons if lesson.until and lesson.until.statistic]

    def _open(self, episodes: int | None) -> World:
        config = self.config.env
        if isinstance(self.source, World) and not isinstance(self.source, type):
            return self.source
        task = self.source if isinstance(self.source, type) and issubclass(self.source, Task) else None
        if config.wrappers and (task or (self.is_arena and not is_arena(config.id))):
            raise InputError(f"{self.label} is an arena, which steps all its copies at once. Remove env.wrappers.")
        if task or (self.is_arena and not config.wrappers):
            make = partial(Arena, self.label, task) if task else partial(make_arena, str(config.id))
            return self._open_arena(partial(make, settings=config.kwargs), episodes)
        behavior = self.behavior or file_name(self.label.rpartition(":")[2].rpartition("/")[2])
        if is_arena(config.id):  # Through Gymnasium, which is where wrappers apply.
            log.warning("With wrappers, an arena runs as separate Gymnasium copies, which is far slower.")
            (behavior,) = make_arena(str(config.id), 1, config.kwargs).specs
        return open_gym_world(
            behavior,
            self.maker(),
            self._gym_settings(evaluating=bool(episodes)),
            copies=config.num_envs,
            worker_settings=self._worker_settings(config.workers),
            roles={pattern: Role(role.behavior, role.team) for pattern, role in config.agents.items()},
            rivals=self.config.has_self_play or self.for_matches or bool(episodes and self.config.evaluation.opponents),
        )

    def _gym_settings(self, *, evaluating: bool) -> GymSettings:
        env, behaviors = self.config.env, [self.config, *self.config.behaviors.values()]
        entity_lists = {name: "vector" for each in behaviors for name in each.network.entity_sensors}
        return GymSettings(
            Interpretation(env.pictures, entity_lists | env.observations),
            seed=self.config.seed or 0,
            seed_every_episode=env.seeding == "every_episode",
            shared_seeds=1 if evaluating else env.shared_seeds,
            info_keys=[*env.info_keys, *self._awaited_statistics()],
            hindsight=not evaluating and any(getattr(each.learner, "hindsight", None) for each in behaviors),
        )

    def _open_arena(self, make: Callable[[int | None], Arena], episodes: int | None) -> World:
        config = self.config.env
        if episodes or not (worker_settings := self._worker_settings(config.workers)):
            return make(min(episodes, 1024) if episodes else config.num_envs)
        self._review_lessons(sample := make(1))
        parts = shares(config.num_envs or sample.task.areas, worker_settings.workers)
        return ShardedWorld(self.label, [partial(make, len(part)) for part in parts], worker_settings)


def _unity_world(
    config: Config,
    logs: Path | None,
    only: int | None,
    second: bool,
    channels: Sequence[Any] = (),
    while_waiting: Callable[[], None] = lambda: None,
) -> World:
    """All the players or, on a Ray node, `only` one of them, whose log stays in that node's temporary folder."""
    from gambol.envs.unity.world import UnityWorld  # gRPC is slow to import.

    settings = unity_settings(
        config, logs or Path(tempfile.gettempdir(), f"gambol-players-{os.getpid()}"), beside_training=second
    )
    if only is not None:
        settings = replace(settings, players=1, port=settings.port + only, first_worker=settings.first_worker + only)
    return UnityWorld(settings, [*map(create, config.unity.side_channels), *channels], while_waiting)


@dataclass(frozen=True)
class _Borrowed:
    """Hands out the caller's own environment, which stays theirs to close."""

    env: Any

    def __call__(self) -> Any:
        wrapper: Any = gymnasium.vector.VectorWrapper if isinstance(self.env, VectorEnv) else gymnasium.Wrapper
        borrowed = wrapper(self.env)
        borrowed.close = lambda **_: None
        return borrowed
