"""Environments spread over workers, which report through shared memory where there is any."""

import contextlib
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import gymnasium

from gambol.core.errors import InputError
from gambol.core.samplers import Sampler
from gambol.core.spaces import Codec
from gambol.core.specs import BehaviorSpec
from gambol.core.steps import Actions
from gambol.core.types import Array
from gambol.worlds.gym.buffers import RUNNING, Buffers
from gambol.worlds.gym.group import EnvGroup
from gambol.worlds.gym.maker import EnvMaker, warn_of_hidden_state, wrapper_names
from gambol.worlds.pettingzoo.games import is_pettingzoo
from gambol.worlds.workers.crew import Command, Crew, Staffing, packed, shares
from gambol.worlds.workers.process import SPAWN

_Description = tuple[BehaviorSpec, list[str]]


class _Probe:
    """One environment, made only to be described."""

    def __init__(self, maker: EnvMaker) -> None:
        self._env = maker()
        self.close = self._env.close

    def greeting(self) -> _Description | None:
        if is_pettingzoo(env := self._env):
            return None
        if not isinstance(env, gymnasium.Env):
            raise InputError("A VectorEnv steps its own copies, so it cannot go to workers. Set env.workers to 0.")
        return Codec(env.observation_space, env.action_space).spec, wrapper_names(env)


def probe(maker: EnvMaker, staffing: Staffing) -> Codec | None:
    """The spaces, or None for PettingZoo's. The trainer makes none itself: some simulators allow one in a process."""
    with contextlib.closing(Crew(staffing, lambda _: [])) as crew:
        crew.workers.append(staffing.hire("Worker 0", packed(maker.name, partial(_Probe, maker))))
        (found,) = crew.greetings()
    if found is None:
        return None
    warn_of_hidden_state(found[1])
    return Codec.of(found[0])


class _Share:
    """The worker's side of some of the environments."""

    def __init__(self, maker: EnvMaker, share: range, total: int, keys: Sequence[str], memory: Any) -> None:
        with contextlib.ExitStack() as on_failure:
            envs: list[Any] = [on_failure.enter_context(contextlib.closing(maker())) for _ in share]
            codec = Codec(envs[0].observation_space, envs[0].action_space)
            self._group = EnvGroup(envs, share.start, codec, keys, Buffers(codec, total, keys, memory))
            on_failure.pop_all()
        self._share, self.close = share, self._group.close

    def greeting(self) -> None:
        """The trainer knows the spaces already."""

    def run(self, orders: bytes | None, method: str, *arguments: Any) -> tuple[Any, bytes | None]:
        """Without shared memory, its rows of the buffers travel with each command and answer."""
        buffers = self._group.buffers
        if orders is None:
            return getattr(self._group, method)(*arguments), None
        buffers.unpack(buffers.orders, self._share, orders)
        return getattr(self._group, method)(*arguments), buffers.pack(buffers.reports, self._share)


class Pool:
    """Gives the same results as one EnvGroup, bit for bit, whatever the number of workers and wherever they run."""

    def __init__(self, maker: EnvMaker, codec: Codec, count: int, keys: Sequence[str], staffing: Staffing) -> None:
        self._crew, self._shares = Crew(staffing, self._briefing), shares(count, staffing.workers)
        self._samplers: Mapping[str, Sampler] = {}
        self._shared = staffing.hire.shares_memory
        memory = SPAWN.RawArray("b", Buffers(codec, count, keys).size) if self._shared else None
        self.buffers = Buffers(codec, count, keys, memory)
        try:
            for index, share in enumerate(self._shares):
                who = f"Worker {index} (environments {share[0]} to {share[-1]})"
                served = packed(maker.name, partial(_Share, maker, share, count, keys))
                self._crew.workers.append(staffing.hire(who, served, memory))
            self._crew.greetings()
        except BaseException:
            self.close()
            raise

    def _command(self, index: int, *call: Any) -> Command:
        return "run", None if self._shared else self.buffers.pack(self.buffers.orders, self._shares[index]), *call

    def _briefing(self, index: int) -> list[Command]:
        return [self._command(index, "set_parameters", self._samplers), self._command(index, "reset")]

    def _ask(self, *call: Any, more_time: float = 0.0) -> list[Any]:
        answers = self._crew.ask([self._command(index, *call) for index in range(len(self._shares))], more_time)
        for share, (_, reports) in zip(self._shares, answers, strict=True):
            if reports is not None:
                self.buffers.unpack(self.buffers.reports, share, reports)
        for index in self._crew.replaced:
            self.buffers.ending[self._shares[index].start : self._shares[index].stop] = RUNNING
        return [result for result, _ in answers]

    def set_parameters(self, samplers: Mapping[str, Sampler]) -> None:
        self._samplers = samplers
        self._ask("set_parameters", samplers)

    def picture(self) -> tuple[Array, float]:
        picture: tuple[Array, float] = self._crew.ask_first("run", None, "picture")[0]
        return picture

    def reset(self) -> None:
        self._ask("reset")

    def step(self) -> list[int]:
        self._ask("step")
        return [env for index in self._crew.replaced for env in self._shares[index]]

    def replay(self, history: Actions, lengths: Array, samplers: Sequence[Mapping[str, Sampler]]) -> bool:
        return all(self._ask("replay", history, lengths, samplers, more_time=float(lengths.sum())))

    def judge(self, achieved: Array, desired: Array) -> tuple[Array, Array]:
        judged: tuple[Array, Array] = self._crew.ask_first("run", None, "judge", achieved, desired)[0]
        return judged

    def close(self) -> None:
        self._crew.close()
