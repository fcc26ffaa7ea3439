"""One interface to parallel and turn-based environments: each step reports who has finished and who is to act."""

import sys
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from gambol.core.errors import InputError, suggest
from gambol.core.imports import import_extra
from gambol.core.spaces import SpaceError
from gambol.envs.gymnasium.interface import unpack

_MOST_FINISHED = 100_000  # In a row, after which the environment is taken to be stuck.


def is_pettingzoo(env: Any) -> bool:
    """Does not import PettingZoo, which is already imported if `env` is one of its environments."""
    package = sys.modules.get("pettingzoo")
    return package is not None and isinstance(env, package.AECEnv | package.ParallelEnv)


def registered(name: str) -> Callable[..., Any]:
    """What makes the environment with this id in PettingZoo's registry: its parallel form, if it has one."""
    package = import_extra("pettingzoo", "pettingzoo", name)
    known = {kind: getattr(package, f"{kind}_registry") for kind in ("parallel", "aec")}
    for kind, registry in known.items():
        for env_id in registry:
            if env_id.replace("_v", "-v") == name.replace("_v", "-v"):
                return partial(package.make, kind, env_id)
    raise InputError(f"PettingZoo has no environment {name!r}. {suggest(name, {*known['aec'], *known['parallel']})}")


class Report(NamedTuple):
    agent: Any
    observation: Any
    reward: Any
    terminated: bool
    truncated: bool
    info: dict[str, Any]


class ParallelGame:
    def __init__(self, env: Any) -> None:
        self.env = env

    def reset(self, seed: int | None) -> list[Report]:
        observations, infos = unpack(self.env.reset(seed=seed), "reset", ("observations", "infos"))
        return self._reports(list(self.env.agents), observations, {}, {}, {}, infos)

    def step(self, actions: Mapping[Any, Any]) -> list[Report]:
        names = ("observations", "rewards", "terminations", "truncations", "infos")
        results = unpack(self.env.step(dict(actions)), "step", names)
        return self._reports(list(dict.fromkeys([*actions, *self.env.agents])), *results)

    def _reports(self, agents: list[Any], *results: Mapping[Any, Any]) -> list[Report]:
        observations, rewards, terminations, truncations, infos = results
        staying = set(self.env.agents)
        reports = []
        for agent in agents:
            if agent in staying and agent not in observations:
                raise SpaceError(f"there is no observation for {agent!r}, which is in env.agents")
            terminated = bool(terminations.get(agent))
            truncated = bool(truncations.get(agent))
            if agent not in staying and not terminated:  # One that is removed without terminating was cut short.
                truncated = True
            info = infos.get(agent) or {}
            reports.append(Report(agent, observations.get(agent), rewards.get(agent, 0), terminated, truncated, info))
        return reports


class TurnBasedGame:
    def __init__(self, env: Any) -> None:
        self.env = env

    def reset(self, seed: int | None) -> list[Report]:
        self.env.reset(seed=seed)
        return self._reports()

    def step(self, actions: Mapping[Any, Any]) -> list[Report]:
        (action,) = actions.values()
        self.env.step(action)
        return self._reports()

    def _reports(self) -> list[Report]:
        """Step each finished agent with None, as PettingZoo requires, until one is to act or none is left."""
        env = self.env
        reports: list[Report] = []
        while env.agents:
            observation, reward, terminated, truncated, info = env.last()
            reports.append(
                Report(env.agent_selection, observation, reward, bool(terminated), bool(truncated), info or {})
            )
            if not (terminated or truncated):
                break
            if len(reports) > _MOST_FINISHED:
                raise SpaceError("step(None) must remove a finished agent from env.agents")
            env.step(None)
        return reports


def game_of(env: Any) -> ParallelGame | TurnBasedGame:
    if isinstance(env, sys.modules["pettingzoo"].ParallelEnv):
        return ParallelGame(env)
    return TurnBasedGame(env)


class Attributes:
    """Gives a PettingZoo environment Gymnasium's `*_wrapper_attr` methods, through which parameters are set."""

    def __init__(self, env: Any) -> None:
        self.unwrapped = env.unwrapped

    def has_wrapper_attr(self, name: str) -> bool:
        return hasattr(self.unwrapped, name)

    def get_wrapper_attr(self, name: str) -> Any:
        return getattr(self.unwrapped, name)

    def set_wrapper_attr(self, name: str, value: Any) -> None:
        setattr(self.unwrapped, name, value)
