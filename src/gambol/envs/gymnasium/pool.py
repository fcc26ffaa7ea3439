"""Environments spread over workers, which report through shared memory where there is any."""

import contextlib
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import gymnasium

from gambol.core.errors import InputError
from gambol.core.global_random import seed_globals
from gambol.core.samplers import Sampler
from gambol.core.seeds import derive_seed
from gambol.core.spaces import Codec
from gambol.core.specs import BehaviorSpec
from gambol.core.types import Array, State
from gambol.envs.gymnasium.buffers import RUNNING, Buffers
from gambol.envs.gymnasium.goals import GoalInfo, find_goal_info
from gambol.envs.gymnasium.group import EnvGroup, Replay
from gambol.envs.gymnasium.maker import EnvMaker, wrapper_names
from gambol.envs.gymnasium.settings import GymSettings
from gambol.envs.pettingzoo.games import is_pettingzoo
from gambol.envs.workers.packing import packed
from gambol.envs.workers.process import SPAWN
from gambol.envs.workers.worker_pool import Command, WorkerPool, WorkerSettings, shares


class Description(NamedTuple):
    spec: BehaviorSpec
    goal_info: GoalInfo
    wrappers: list[str]


def describe(env: gymnasium.Env[Any, Any], settings: GymSettings) -> Description:
    spec = Codec(env.observation_space, env.action_space, settings.interpretation).spec
    goal_info = find_goal_info(env) if settings.hindsight else GoalInfo()
    return Description(spec, goal_info, wrapper_names(env))


class _Probe:
    """One environment, made only to be described."""

    def __init__(self, maker: EnvMaker, settings: GymSettings) -> None:
        self._env = maker.make(settings.seed, 0)
        self._settings = settings
        self.close = self._env.close

    def greeting(self) -> Description | None:
        env = self._env
        if is_pettingzoo(env):
            return None
        if not isinstance(env, gymnasium.Env):
            raise InputError("A VectorEnv steps its own copies, so it cannot go to workers. Set env.workers to 0.")
        return describe(env, self._settings)


def probe(maker: EnvMaker, settings: GymSettings, worker_settings: WorkerSettings) -> Description | None:
    """Describe the environment, or give None for a PettingZoo one.

    It is made in a worker, because some simulators allow only one instance in a process.
    """
    with contextlib.closing(WorkerPool(worker_settings, lambda _: [])) as worker_pool:
        served = packed(maker.name, partial(_Probe, maker, settings))
        worker_pool.workers.append(worker_settings.factory("Worker 0", served))
        found: Description | None = worker_pool.greetings()[0]
    return found


class _Share:
    """Runs in a worker, and steps that worker's share of the environments."""

    def __init__(
        self, maker: EnvMaker, share: range, total: int, settings: GymSettings, goal_info: GoalInfo, memory: Any
    ) -> None:
        seed_globals(derive_seed(settings.seed, "worker", share.start))
        with contextlib.ExitStack() as on_failure:
            envs: list[Any] = [
                on_failure.enter_context(contextlib.closing(maker.make(settings.seed, copy))) for copy in share
            ]
            codec = Codec(envs[0].observation_space, envs[0].action_space, settings.interpretation)
            buffers = Buffers(codec, total, settings.keys, goal_info.size, memory)
            self._group = EnvGroup(envs, share.start, codec, settings, goal_info, buffers)
            on_failure.pop_all()
        self._share = share
        self.close = self._group.close

    def greeting(self) -> None:
        """The trainer knows the spaces already."""

    def run(
        self, orders: bytes | None, method: str, *arguments: Any
    ) -> tuple[Any, bytes | None, dict[int, Any], dict[int, Any]]:
        """Without shared memory, its rows of the buffers travel with each command and answer."""
        group = self._group
        buffers = group.buffers
        if orders is not None:
            buffers.unpack(buffers.orders, self._share, orders)
        result = getattr(group, method)(*arguments)
        origins, group.origins = group.origins, {}
        terms, group.reward_terms = group.reward_terms, {}
        reports = None if orders is None else buffers.pack(buffers.reports, self._share)
        return result, reports, origins, terms


class Pool:
    """Gives the same results as one EnvGroup, bit for bit, whatever the number of workers and wherever they run."""

    def __init__(
        self,
        maker: EnvMaker,
        codec: Codec,
        count: int,
        settings: GymSettings,
        goal_info: GoalInfo,
        worker_settings: WorkerSettings,
    ) -> None:
        self.origins: dict[int, State | None] = {}
        self.reward_terms: dict[int, dict[str, float]] = {}
        self._worker_pool = WorkerPool(worker_settings, self._restart_commands)
        self._shares = shares(count, worker_settings.workers)
        self._samplers: Mapping[str, Sampler] = {}
        self._restarted: set[int] = set()  # Workers whose lost episodes have yet to be reported.
        self._shared = worker_settings.factory.shares_memory
        memory = None
        if self._shared:
            size = Buffers(codec, count, settings.keys, goal_info.size).size
            memory = SPAWN.RawArray("b", size)
        self.buffers = Buffers(codec, count, settings.keys, goal_info.size, memory)
        try:
            for index, share in enumerate(self._shares):
                who = f"Worker {index} (environments {share[0]} to {share[-1]})"
                served = packed(maker.name, partial(_Share, maker, share, count, settings, goal_info))
                self._worker_pool.workers.append(worker_settings.factory(who, served, memory))
            self._worker_pool.greetings()
        except BaseException:
            self.close()
            raise

    def _command(self, index: int, *call: Any) -> Command:
        if self._shared:
            return "run", None, *call
        orders = self.buffers.pack(self.buffers.orders, self._shares[index])
        return "run", orders, *call

    def _restart_commands(self, index: int) -> list[Command]:
        return [self._command(index, "set_parameters", self._samplers), self._command(index, "reset")]

    def _ask(self, *call: Any, more_time: float = 0.0) -> list[Any]:
        answers = self._worker_pool.ask([self._command(index, *call) for index in range(len(self._shares))], more_time)
        for share, (_, reports, origins, terms) in zip(self._shares, answers, strict=True):
            self.reward_terms |= terms
            self.origins |= origins
            if reports is not None:
                self.buffers.unpack(self.buffers.reports, share, reports)
        self._restarted.update(self._worker_pool.replaced)
        for index in self._restarted:
            self.buffers.ending[self._shares[index].start : self._shares[index].stop] = RUNNING
        return [result for result, *_ in answers]

    def set_parameters(self, samplers: Mapping[str, Sampler]) -> None:
        self._samplers = samplers
        self._ask("set_parameters", samplers)

    def picture(self) -> tuple[Array, float]:
        picture: tuple[Array, float] = self._worker_pool.ask_first("run", None, "picture")[0]
        return picture

    def reset(self) -> None:
        self._ask("reset")
        self._restarted.clear()

    def step(self) -> list[int]:
        self._ask("step")
        restarted, self._restarted = sorted(self._restarted), set()
        return [env for index in restarted for env in self._shares[index]]

    def replay(self, replay: Replay) -> bool:
        return all(self._ask("replay", replay, more_time=float(replay.lengths.sum()) + replay.seconds))

    def judge(self, achieved: Array, desired: Array, info: Array | None = None) -> tuple[Array, Array]:
        judged: tuple[Array, Array] = self._worker_pool.ask_first("run", None, "judge", achieved, desired, info)[0]
        return judged

    def close(self) -> None:
        self._worker_pool.close()
