"""The memories of the agents that a caller of `Policy.act` names."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from gambol.core.errors import InputError
from gambol.core.steps import Actions
from gambol.core.types import Array, State
from gambol.policy.agent_memory import AgentMemory, View


class NamedAgents:
    """`ages` counts the decisions in each one's episode, for a policy that carries anything between them."""

    def __init__(self, view: View) -> None:
        self._memory = AgentMemory(view)
        self._slots: dict[Hashable, int] = {}
        self.ages: dict[Hashable, int] = {}

    def see(self, observations: Sequence[Array], names: list[Hashable]) -> tuple[Array, ...]:
        slots = np.array([self._slots.get(name, -1) for name in names], np.int64)
        return self._memory.see(observations, np.maximum(slots, 0), slots >= 0)

    def remember(self, names: list[Hashable], seen: Sequence[Array], actions: Actions, memory: Array | None) -> None:
        """New agents get the lowest free slots."""
        if new := [name for name in names if name not in self._slots]:
            free = sorted(set(range(len(self._slots) + len(new))) - set(self._slots.values()))
            self._slots.update(zip(new, free, strict=False))
        self._memory.remember(np.array([self._slots[name] for name in names], np.int64), seen, actions, memory)
        for name in names:
            self.ages[name] = self.ages.get(name, 0) + 1

    def forget(self, agent: Any) -> list[Hashable]:
        """As `Policy.reset`. Returns their names."""
        if isinstance(agent, tuple) and agent in self._slots:  # It is one name, and not a list of them.
            agent = [agent]
        several = isinstance(agent, list | tuple) or np.ndim(agent) > 0
        names = list(agent) if several else [agent]
        flags = [isinstance(each, bool | np.bool_) for each in names]
        if agent is None:
            names = list(self._slots)
        elif not several and flags == [True]:  # `reset(done)` for a single environment.
            names = list(self._slots) if agent else []
        elif names and all(flags):
            if not all(isinstance(name, int | np.integer) for name in self._slots):
                raise InputError("These agents have names, so `reset` needs those, and not an array of bools.")
            names = np.flatnonzero(names).tolist()
        for name in names:
            self._slots.pop(name, None)
            self.ages.pop(name, None)
        return names

    def state(self) -> State:
        """A copy."""
        memory = {name: values.copy() for name, values in self._memory.state().items()}
        return {"memory": memory, "slots": dict(self._slots), "ages": dict(self.ages)}

    def restore(self, state: State) -> None:
        self._memory.restore(state["memory"])
        self._slots, self.ages = state["slots"], state["ages"]


def names_of(agent: Any, count: int, *, batched: bool) -> list[Hashable]:
    """One for each row, from the `agent` argument."""
    names: list[Hashable]
    if agent is None:
        names = list(range(count))
    elif batched and np.iterable(agent) and not isinstance(agent, str):
        names = list(agent)
    else:
        names = [agent]
    if len(names) != count or not all(isinstance(name, Hashable) for name in names) or len(set(names)) != count:
        raise InputError(f"The policy got {count} observations, so `agent` must be {count} different names.")
    return names
