"""Which behaviour and team each of an environment's agents belongs to."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from itertools import count, islice
from typing import Any, NamedTuple

from gymnasium import spaces

from gambol.core.errors import InputError, suggest
from gambol.core.spaces import MASK_KEY, Codec, Interpretation
from gambol.core.specs import BehaviorSpec
from gambol.core.types import State


class Role(NamedTuple):
    """What a config says of some agents. None leaves it to the default."""

    behavior: str | None = None
    team: int | None = None


class Member(NamedTuple):
    number: int
    behavior: str
    team: int
    codec: Codec


class AgentMapping:
    """Gives each agent a behaviour and a team. Agents that are not in `possible_agents` get theirs as they appear.

    With `as_opponents`, the agents of an environment that has only one behaviour play against each other.

    Attributes:
        listed: the agents of `possible_agents`, by name.
    """

    def __init__(
        self, env: Any, roles: Mapping[str, Role], interpretation: Interpretation, *, as_opponents: bool
    ) -> None:
        self._roles = roles
        self._interpretation = interpretation
        self.specs: dict[str, BehaviorSpec] = {}
        self._behaviors: list[str] = []  # In order of appearance, which decides their teams.
        self._codecs: dict[str, Codec] = {}
        self._spaces: dict[str, tuple[Any, Any]] = {}
        agents = list(getattr(env, "possible_agents", ()))
        for pattern in roles:
            if agents and not any(fnmatchcase(str(agent), pattern) for agent in agents):
                raise InputError(
                    f"env.agents has {pattern!r}, which is no agent's name. {suggest(pattern, map(str, agents))}"
                )
        self._each_alone = as_opponents and len({self._behavior(str(agent)) for agent in agents}) == 1
        self.listed = {str(agent): self.member(env, agent, number) for number, agent in enumerate(agents)}

    def _role(self, name: str) -> Role:
        return next((role for pattern, role in self._roles.items() if fnmatchcase(name, pattern)), Role())

    def _behavior(self, name: str) -> str:
        return self._role(name).behavior or re.sub(r"[_\- ]?\d+$", "", name) or "agent"

    def member(self, env: Any, agent: Any, number: int) -> Member:
        name = str(agent)
        behavior = self._behavior(name)
        team = self._role(name).team
        codec = self._codec(behavior, name, env.observation_space(agent), env.action_space(agent))
        if behavior not in self._behaviors:
            self._behaviors.append(behavior)
        if team is None:
            taken = {role.team for role in self._roles.values()}
            place = number if self._each_alone else self._behaviors.index(behavior)
            free_teams = (each for each in count() if each not in taken)
            team = next(islice(free_teams, place, None))
        return Member(number, behavior, team, codec)

    def state(self) -> State:
        return {"listed": list(self.listed), "behaviors": list(self._behaviors)}

    def restore(self, state: State) -> bool:
        """False if the environment now lists other agents."""
        if state["listed"][: len(self.listed)] != list(self.listed):
            return False
        self._behaviors = state["behaviors"] or list(dict.fromkeys(map(self._behavior, state["listed"])))
        return True

    def _codec(self, behavior: str, name: str, observations: Any, actions: Any) -> Codec:
        if self._spaces.get(behavior) == (observations, actions):
            return self._codecs[behavior]
        self._spaces.setdefault(behavior, (observations, actions))
        if isinstance(observations, spaces.Dict) and MASK_KEY in observations.spaces:
            observations = spaces.Dict([(key, part) for key, part in observations.items() if key != MASK_KEY])
        codec = Codec(observations, actions, self._interpretation)
        if not self.specs.setdefault(behavior, codec.spec).fits(codec.spec):
            raise InputError(
                f"Agent {name!r} has {codec.spec}, but others of behavior {behavior!r} have {self.specs[behavior]}. "
                f"Give it a behavior of its own, with --set env.agents.{name}.behavior={name}."
            )
        return self._codecs.setdefault(behavior, codec)


class UnlistedAgents:
    """One copy's agents that were not listed. One that leaves frees its number, so nothing grows with the episodes."""

    def __init__(self, agent_mapping: AgentMapping, env: Any) -> None:
        self._agent_mapping = agent_mapping
        self._env = env
        self._present: dict[str, Member] = {}

    def member(self, agent: Any) -> Member:
        name = str(agent)
        member = self._agent_mapping.listed.get(name) or self._present.get(name)
        if member:
            return member
        taken = {each.number for each in self._present.values()}
        number = next(each for each in count(len(self._agent_mapping.listed)) if each not in taken)
        self._present[name] = self._agent_mapping.member(self._env, agent, number)
        return self._present[name]

    def leave(self, agent: Any) -> None:
        self._present.pop(str(agent), None)

    def clear(self) -> None:
        self._present.clear()

    def state(self) -> dict[str, int]:
        return {name: member.number for name, member in self._present.items()}

    def restore(self, numbers: Mapping[str, int]) -> None:
        """Give the agents their saved numbers, once a replay has recreated them."""
        for name in self._present.keys() & numbers.keys():
            self._present[name] = self._present[name]._replace(number=numbers[name])
