"""From a config to a Gymnasium or PettingZoo world."""

from dataclasses import dataclass
from typing import Any

import gymnasium
from gymnasium.vector import VectorEnv

from gambol.config.schema import Config
from gambol.core.errors import InputError
from gambol.core.sensors import Interpretation
from gambol.core.world import World
from gambol.envs.engine import Engine
from gambol.envs.gymnasium import atari
from gambol.envs.gymnasium.foreign import adapted
from gambol.envs.gymnasium.maker import EnvMaker, locate
from gambol.envs.gymnasium.opening import open_gym_world
from gambol.envs.gymnasium.settings import GymSettings
from gambol.envs.opening import worker_settings
from gambol.envs.pettingzoo.agent_mapping import Role


def open_configured(engine: Engine, behavior: str) -> World:
    config, env = engine.config, engine.config.env
    evaluating = bool(engine.episodes)
    meets_opponents = evaluating and bool(config.evaluation.opponents)
    return open_gym_world(
        behavior,
        maker_of(engine),
        _settings(config, evaluating=evaluating),
        copies=env.num_envs,
        worker_settings=worker_settings(config, env.workers) if env.workers else None,
        roles={pattern: Role(role.behavior, role.team) for pattern, role in env.agents.items()},
        as_opponents=config.has_self_play or engine.options.for_matches or meets_opponents,
    )


def maker_of(engine: Engine) -> EnvMaker:
    env, source = engine.config.env, engine.options.source
    if source is None and env.id is None:
        raise InputError(
            f"This run's environment ({env.factory}) was a Python object, which is not saved. Give it again: "
            "env=... in Python, or --env module:callable."
        )
    if source is None:
        source = locate(str(env.id))
    elif not engine.can_open_twice:
        if env.kwargs:
            raise InputError(
                "env.kwargs cannot reach an environment that exists already. Give a function that makes it."
            )
        source = _Borrowed(source)
    changes = {"Atari": atari.FOR_EVALUATION} if engine.episodes else {}
    wrappers = [(each.id, {**each.kwargs, **changes.get(each.id, {})}) for each in env.wrappers]
    return EnvMaker(engine.label, source, env.kwargs, wrappers)


def _settings(config: Config, *, evaluating: bool) -> GymSettings:
    env, behaviors = config.env, [config, *config.behaviors.values()]
    entity_lists = {name: "vector" for each in behaviors for name in each.network.entity_sensors}
    criteria = [lesson.until for lessons in config.parameters.values() for lesson in lessons if lesson.until]
    awaited = [each.statistic for each in criteria if each.statistic]
    return GymSettings(
        Interpretation(env.pictures, entity_lists | env.observations),
        seed=config.seed or 0,
        seed_every_episode=env.seeding == "every_episode",
        shared_seeds=1 if evaluating else env.shared_seeds,
        info_keys=[*env.info_keys, *awaited],
        is_unnormalized=not (evaluating or any(each.network.normalize for each in behaviors)),
        hindsight=not evaluating and any(getattr(each.learner, "hindsight", None) for each in behaviors),
    )


@dataclass(frozen=True)
class _Borrowed:
    """Hands out the caller's own environment, which stays theirs to close."""

    env: Any

    def __call__(self) -> Any:
        borrowed = adapted(self.env)
        if borrowed is self.env:
            wrapper: Any = gymnasium.vector.VectorWrapper if isinstance(self.env, VectorEnv) else gymnasium.Wrapper
            borrowed = wrapper(self.env)
        borrowed.close = lambda **_: None
        return borrowed
