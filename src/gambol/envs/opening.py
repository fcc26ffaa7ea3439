"""Opening any engine's world: checking it against the config, and giving it its parameters and action repeat."""

from collections.abc import Mapping

from gambol.config.schema import Config
from gambol.core.errors import InputError, suggest
from gambol.core.imports import blaming_users_code
from gambol.core.samplers import Sampler
from gambol.core.steps import Actions, Tick
from gambol.core.world import Parameterized, World, WorldWrapper
from gambol.envs.action_repeat import ActionRepeat
from gambol.envs.arenas.arena import Arena
from gambol.envs.engine import Engine
from gambol.envs.env_errors import blaming
from gambol.envs.gymnasium.world import GymWorld
from gambol.envs.pettingzoo.world import PettingZooWorld
from gambol.envs.programs import TIMEOUT
from gambol.envs.workers.cluster import Actors
from gambol.envs.workers.process import Processes
from gambol.envs.workers.shards import ShardedWorld
from gambol.envs.workers.worker_pool import WorkerSettings


class _UsersWorld(WorldWrapper):
    """Reports a failure as that of the user's engine."""

    def __init__(self, inner: World, label: str) -> None:
        super().__init__(inner)
        self._label = label

    def reset(self, seed: int) -> Tick:
        with blaming(lambda: self._label):
            return self.inner.reset(seed)

    def step(self, actions: Mapping[str, Actions]) -> Tick:
        with blaming(lambda: self._label):
            return self.inner.step(actions)


def open_world(engine: Engine, parameters: Mapping[str, Sampler]) -> World:
    world = engine.make_world() if type(engine).__module__.startswith("gambol.") else _users_world(engine)
    try:
        _review(engine, world)
        if isinstance(world, Parameterized):
            world.set_parameters(parameters)
        elif parameters:
            cure = "since it resets by itself. Give a function that makes one Env, and set --num-envs"
            if isinstance(world, _UsersWorld):
                cure = "since its world has no `set_parameters` method"
            names = ", ".join(parameters)
            raise InputError(
                f"The config has environment parameters ({names}), which {engine.label} cannot take, {cure}."
            )
    except BaseException:
        world.close()
        raise
    times = engine.config.env.action_repeat
    return ActionRepeat(world, times) if times > 1 else world


def takes_any_copies(world: World) -> bool:
    """Whether it is made of separate environments, as many as `env.num_envs` says."""
    return isinstance(world.inner if isinstance(world, ActionRepeat) else world, GymWorld | PettingZooWorld)


def _users_world(engine: Engine) -> World:
    label = f"The engine {engine.config.env.engine}"
    with blaming_users_code(label):
        world = engine.make_world()
    missing = [name for name in ("specs", "reset", "step", "close") if not hasattr(world, name)]
    if missing:
        raise InputError(f"{label} made a {type(world).__name__}, which is no world: it lacks `{missing[0]}`.")
    return _UsersWorld(world, label)


def _review(engine: Engine, world: World) -> None:
    env, label = engine.config.env, engine.label
    if engine.options.side_channels and engine.section != "unity":
        raise InputError(f"Side channels are for Unity, and {label} has none. Leave them out.")
    if env.shared_seeds > 1 and not isinstance(world, GymWorld):
        raise InputError(f"env.shared_seeds is for copies of a Gymnasium Env, and {label} seeds itself. Remove it.")
    if env.agents and not isinstance(world, PettingZooWorld | ShardedWorld):
        raise InputError(f"env.agents is for PettingZoo environments, and {label} is not one. Remove it.")
    known = {sensor.name for spec in world.specs.values() for sensor in spec.sensors}
    unknown = sorted(env.observations.keys() - known)
    if known and unknown:
        raise InputError(f"env.observations names {unknown[0]!r}, and there is none. {suggest(unknown[0], known)}")
    if isinstance(world, Arena | GymWorld):
        review_lessons(engine.config, world)


def review_lessons(config: Config, world: Arena | GymWorld) -> None:
    """These worlds know their behaviours and parameters from the start, so no lesson need fail later."""
    for name, lessons in config.parameters.items():
        for lesson in lessons:
            if isinstance(world, Arena):
                world.check_parameter(name, lesson.value.sampler(0))
            behavior = lesson.until and lesson.until.behavior
            if behavior and behavior not in world.specs:
                hint = suggest(behavior, world.specs)
                raise InputError(f"A lesson of {name!r} waits on the behavior {behavior!r}. {hint}")


def worker_settings(config: Config, workers: int) -> WorkerSettings:
    factory = Actors() if config.run.ray else Processes()
    return WorkerSettings(factory, workers, config.env.timeout or TIMEOUT, config.env.max_restarts)
