"""Which behaviour and team each of an environment's agents belongs to."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from itertools import count, islice
from typing import Any, NamedTuple

from gymnasium import spaces

from gambol.core.errors import InputError, suggest
from gambol.core.spaces import MASK_KEY, Codec
from gambol.core.specs import BehaviorSpec


class Role(NamedTuple):
    """What a config says of some agents. None leaves it to the default."""

    behavior: str | None = None
    team: int | None = None


class Member(NamedTuple):
    number: int
    behavior: str
    team: int
    codec: Codec


class Roster:
    """Agents that an environment does not list beforehand are taken on as they appear.

    With `rivals`, the agents of an environment that has only one behaviour play against each other.
    """

    def __init__(self, env: Any, roles: Mapping[str, Role], *, rivals: bool) -> None:
        self._roles = roles
        self.specs: dict[str, BehaviorSpec] = {}
        self._members: dict[str, Member] = {}
        self._numbers: dict[str, int] = {}
        self._codecs: dict[str, Codec] = {}
        listed = list(getattr(env, "possible_agents", ()))
        for pattern in roles:
            if listed and not any(fnmatchcase(str(agent), pattern) for agent in listed):
                raise InputError(
                    f"env.agents has {pattern!r}, which is no agent's name. {suggest(pattern, map(str, listed))}"
                )
        self._each_alone = rivals and len({self._behavior(str(agent)) for agent in listed}) == 1
        for agent in listed:
            self.member(env, agent)

    def _role(self, name: str) -> Role:
        return next((role for pattern, role in self._roles.items() if fnmatchcase(name, pattern)), Role())

    def _behavior(self, name: str) -> str:
        return self._role(name).behavior or re.sub(r"[_\- ]?\d+$", "", name) or "agent"

    def member(self, env: Any, agent: Any) -> Member:
        if (name := str(agent)) not in self._members:
            behavior, team = self._behavior(name), self._role(name).team
            codec = self._codec(behavior, name, env.observation_space(agent), env.action_space(agent))
            number = self._numbers.setdefault(name, len(self._numbers))
            if team is None:
                taken = {role.team for role in self._roles.values()}
                place = number if self._each_alone else self._behaviors().index(behavior)
                team = next(islice((each for each in count() if each not in taken), place, None))
            self._members[name] = Member(number, behavior, team, codec)
        return self._members[name]

    def _behaviors(self) -> list[str]:
        return list(dict.fromkeys(map(self._behavior, self._numbers)))

    def state(self) -> list[str]:
        return list(self._numbers)

    def restore(self, names: list[str]) -> bool:
        """False if the environment now lists other agents."""
        if names[: len(self._numbers)] != list(self._numbers):
            return False
        self._numbers = {name: number for number, name in enumerate(names)}
        return True

    def _codec(self, behavior: str, name: str, observations: Any, actions: Any) -> Codec:
        if isinstance(observations, spaces.Dict) and MASK_KEY in observations.spaces:
            observations = spaces.Dict([(key, part) for key, part in observations.items() if key != MASK_KEY])
        codec = Codec(observations, actions)
        if not self.specs.setdefault(behavior, codec.spec).fits(codec.spec):
            raise InputError(
                f"Agent {name!r} has {codec.spec}, but others of behavior {behavior!r} have {self.specs[behavior]}. "
                f"Give it a behavior of its own, with --set env.agents.{name}.behavior={name}."
            )
        return self._codecs.setdefault(behavior, codec)
