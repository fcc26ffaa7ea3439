"""Choosing how to run a Gymnasium or PettingZoo environment."""

import contextlib
import logging
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from gymnasium.vector import VectorEnv

from gambol.core.errors import InputError
from gambol.core.seeds import derive_seed
from gambol.core.spaces import Codec
from gambol.core.world import World
from gambol.envs.env_errors import blaming
from gambol.envs.gymnasium.buffers import Buffers
from gambol.envs.gymnasium.foreign import is_simulator
from gambol.envs.gymnasium.group import EnvGroup
from gambol.envs.gymnasium.maker import EnvMaker, warn_of_hidden_state, wrapper_names
from gambol.envs.gymnasium.pool import Pool, describe, probe
from gambol.envs.gymnasium.settings import GymSettings
from gambol.envs.gymnasium.vector import VectorWorld
from gambol.envs.gymnasium.world import GymWorld
from gambol.envs.pettingzoo.agent_mapping import AgentMapping, Role
from gambol.envs.pettingzoo.games import is_pettingzoo
from gambol.envs.pettingzoo.world import PettingZooWorld
from gambol.envs.workers.shards import ShardedWorld
from gambol.envs.workers.worker_pool import WorkerSettings, shares

log = logging.getLogger(__name__)


def open_gym_world(
    behavior: str,
    maker: EnvMaker,
    settings: GymSettings = GymSettings(),  # noqa: B008 (immutable)
    *,
    copies: int | None = None,
    worker_settings: WorkerSettings | None = None,
    roles: Mapping[str, Role] | None = None,
    as_opponents: bool = False,
) -> World:
    """`roles` and `as_opponents` apply only to PettingZoo environments, which name behaviours after agents."""
    if worker_settings:
        count = copies or worker_settings.workers
        parts = shares(count, worker_settings.workers)
        if description := probe(maker, settings, worker_settings):
            warn_of_hidden_state(description.wrappers)
            codec = Codec.of(description.spec)
            pool = Pool(maker, codec, count, settings, description.goal_info, worker_settings)
            return GymWorld(behavior, codec, settings, pool)
        opener = partial(open_gym_world, behavior, maker, roles=roles, as_opponents=as_opponents)
        openers = []
        for part in parts:
            seed = derive_seed(settings.seed, "shard", part.start)
            openers.append(partial(opener, settings._replace(seed=seed), copies=len(part)))
        return ShardedWorld(maker.name, openers, worker_settings)
    with contextlib.ExitStack() as on_failure:

        def make(copy: int) -> Any:
            return on_failure.enter_context(contextlib.closing(maker.make(settings.seed, copy)))

        first = make(0)
        warn_of_hidden_state(wrapper_names(first))
        world: World
        if isinstance(first, VectorEnv) or is_simulator(first):
            if copies not in (None, first.num_envs):
                raise InputError(
                    f"{maker.name} has {first.num_envs} copies of its own, but env.num_envs is {copies}. Leave "
                    "num_envs out, and size it where it is made, or through env.kwargs."
                )
            world = _batched(behavior, first, settings)
        else:
            envs = [first, *map(make, range(1, copies or 1))]
            if len({id(env.unwrapped) for env in envs}) < len(envs):
                raise InputError(
                    f"{maker.name} is one environment object, but {copies} copies are needed. Give a function "
                    "that makes a new one each time."
                )
            if is_pettingzoo(first):
                with blaming(lambda: maker.name):
                    agent_mapping = AgentMapping(first, roles or {}, settings.interpretation, as_opponents=as_opponents)
                    world = PettingZooWorld(envs, agent_mapping, settings)
            else:
                world = _in_process(behavior, envs, settings)
        on_failure.pop_all()
    return world


def _batched(behavior: str, env: Any, settings: GymSettings) -> World:
    if is_simulator(env):
        from gambol.envs.tensors.world import TensorWorld

        return TensorWorld(behavior, env, settings)
    if settings.is_unnormalized and getattr(env.unwrapped, "left_out", {}).get("network.normalize"):
        log.warning(
            "VecNormalize is left out, since a model must keep its own statistics. Set network.normalize, unless the "
            "run starts from weights that had none."
        )
    return VectorWorld(behavior, env, settings)


def _in_process(behavior: str, envs: Sequence[Any], settings: GymSettings) -> GymWorld:
    goal_info = describe(envs[0], settings).goal_info
    codec = Codec(envs[0].observation_space, envs[0].action_space, settings.interpretation)
    buffers = Buffers(codec, len(envs), settings.keys, goal_info.size)
    return GymWorld(behavior, codec, settings, EnvGroup(envs, 0, codec, settings, goal_info, buffers))
