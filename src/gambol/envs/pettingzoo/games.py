"""One copy of an environment. Both of PettingZoo's interfaces come down to who has finished, and who is to act."""

import sys
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from gambol.core.errors import InputError, suggest
from gambol.core.imports import import_extra
from gambol.core.spaces import SpaceError
from gambol.envs.gymnasium.group import unpack

_MOST_DEATHS = 100_000  # In a row, after which the environment is taken to be stuck.


def is_pettingzoo(env: Any) -> bool:
    """Without importing it, since whoever made such an environment has."""
    package = sys.modules.get("pettingzoo")
    return package is not None and isinstance(env, package.AECEnv | package.ParallelEnv)


def registered(name: str) -> Callable[..., Any]:
    """What makes the environment with this id in PettingZoo's registry: its parallel form, if it has one."""
    package = import_extra("pettingzoo", "pettingzoo", name)
    known = {kind: getattr(package, f"{kind}_registry") for kind in ("parallel", "aec")}
    for kind, registry in known.items():
        if found := next((each for each in registry if each.replace("_v", "-v") == name.replace("_v", "-v")), None):
            return partial(package.make, kind, found)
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
        staying, reports = set(self.env.agents), []
        for agent in agents:
            if agent in staying and agent not in observations:
                raise SpaceError(f"there is no observation for {agent!r}, which is in env.agents")
            terminated, truncated = bool(terminations.get(agent)), bool(truncations.get(agent))
            # One that is dropped without a word has been cut short.
            truncated |= agent not in staying and not terminated
            reports.append(
                Report(
                    agent, observations.get(agent), rewards.get(agent, 0), terminated, truncated, infos.get(agent) or {}
                )
            )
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
        """Those who have finished take their leave in turn, until one is to move or none is left."""
        env, reports = self.env, list[Report]()
        while env.agents:
            observation, reward, terminated, truncated, info = env.last()
            reports.append(
                Report(env.agent_selection, observation, reward, bool(terminated), bool(truncated), info or {})
            )
            if not (terminated or truncated):
                break
            if len(reports) > _MOST_DEATHS:
                raise SpaceError("step(None) must remove a finished agent from env.agents")
            env.step(None)
        return reports


def game_of(env: Any) -> ParallelGame | TurnBasedGame:
    return ParallelGame(env) if isinstance(env, sys.modules["pettingzoo"].ParallelEnv) else TurnBasedGame(env)


class Attributes:
    """Gymnasium's way to reach through wrappers, which environment parameters go by."""

    def __init__(self, env: Any) -> None:
        self.unwrapped = env.unwrapped

    def has_wrapper_attr(self, name: str) -> bool:
        return hasattr(self.unwrapped, name)

    def get_wrapper_attr(self, name: str) -> Any:
        return getattr(self.unwrapped, name)

    def set_wrapper_attr(self, name: str, value: Any) -> None:
        setattr(self.unwrapped, name, value)
