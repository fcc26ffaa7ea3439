"""Choosing how to run a Gymnasium or PettingZoo environment."""

import contextlib
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from gymnasium.vector import VectorEnv

from gambol.core.errors import InputError
from gambol.core.spaces import Codec
from gambol.core.steps import SUCCESS
from gambol.core.world import World
from gambol.worlds.blame import blaming
from gambol.worlds.gym.buffers import Buffers
from gambol.worlds.gym.group import EnvGroup
from gambol.worlds.gym.maker import EnvMaker, warn_of_hidden_state, wrapper_names
from gambol.worlds.gym.pool import Pool, probe
from gambol.worlds.gym.vector import VectorWorld
from gambol.worlds.gym.world import GymWorld
from gambol.worlds.pettingzoo.games import is_pettingzoo
from gambol.worlds.pettingzoo.roster import Role, Roster
from gambol.worlds.pettingzoo.world import PettingZooWorld
from gambol.worlds.workers.crew import Staffing, shares
from gambol.worlds.workers.shards import ShardedWorld


def open_gym_world(
    behavior: str,
    maker: EnvMaker,
    *,
    copies: int | None = None,
    staffing: Staffing | None = None,
    shared_seeds: int = 1,
    info_keys: Sequence[str] = (),
    roles: Mapping[str, Role] | None = None,
    rivals: bool = False,
) -> World:
    """`roles` and `rivals` are for PettingZoo's, whose agents name their own behaviours."""
    keys = list(dict.fromkeys([SUCCESS, *info_keys]))
    if staffing:
        parts = shares(count := copies or staffing.workers, staffing.workers)
        if codec := probe(maker, staffing):
            return GymWorld(behavior, codec, keys, Pool(maker, codec, count, keys, staffing), shared_seeds)
        opener = partial(open_gym_world, behavior, maker, info_keys=info_keys, roles=roles, rivals=rivals)
        return ShardedWorld(maker.name, [partial(opener, copies=len(part)) for part in parts], staffing)
    with contextlib.ExitStack() as on_failure:
        first = on_failure.enter_context(contextlib.closing(maker()))
        warn_of_hidden_state(wrapper_names(first))
        world: World
        if isinstance(first, VectorEnv):
            if copies not in (None, first.num_envs):
                raise InputError(
                    f"{maker.name} is a VectorEnv with {first.num_envs} copies of its own, but env.num_envs is "
                    f"{copies}. Leave num_envs out, and size the VectorEnv where it is made."
                )
            world = VectorWorld(behavior, first, keys)
        else:
            envs: list[Any] = [first]
            envs += [on_failure.enter_context(contextlib.closing(maker())) for _ in range((copies or 1) - 1)]
            if len({id(env.unwrapped) for env in envs}) < len(envs):
                raise InputError(
                    f"{maker.name} is one environment object, but {copies} copies are needed. Give a function "
                    "that makes a new one each time."
                )
            if is_pettingzoo(first):
                with blaming(lambda: maker.name):
                    world = PettingZooWorld(envs, Roster(first, roles or {}, rivals=rivals), keys)
            else:
                codec = Codec(first.observation_space, first.action_space)
                group = EnvGroup(envs, 0, codec, keys, Buffers(codec, len(envs), keys))
                world = GymWorld(behavior, codec, keys, group, shared_seeds)
        on_failure.pop_all()
    return world
