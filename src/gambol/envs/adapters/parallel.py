"""A world as a PettingZoo parallel environment."""

from collections import Counter
from typing import Any

from pettingzoo import ParallelEnv

from gambol.core.errors import InputError
from gambol.core.spaces import Space
from gambol.envs.adapters.agent_slots import AgentSlots, Slot, slot_info


class SeatedParallelEnv(ParallelEnv):  # type: ignore[misc]
    """A scene as a `pettingzoo.ParallelEnv`, with every behaviour and team.

    Agents are named like `Behavior?team=0_3`. One whose episode ends sits idle until the next `reset`.
    """

    def __init__(self, agent_slots: AgentSlots) -> None:
        self.metadata = {"name": "unity", "render_modes": []}
        self.render_mode = None
        self._agent_slots = agent_slots
        self._slots: dict[str, Slot] = {}
        counts: Counter[str] = Counter()
        for slot in agent_slots.slots:
            prefix = f"{slot.behavior}?team={slot.team}"
            self._slots[f"{prefix}_{counts[prefix]}"] = slot
            counts[prefix] += 1
        self.possible_agents = list(self._slots)
        self.agents: list[str] = []

    def observation_space(self, agent: str) -> Space:
        return self._agent_slots.codecs[self._slots[agent].behavior].observation_space

    def action_space(self, agent: str) -> Space:
        return self._agent_slots.codecs[self._slots[agent].behavior].action_space

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Any]:
        self._agent_slots.reset(seed)
        self.agents = list(self.possible_agents)
        observations = {name: slot.observation for name, slot in self._slots.items()}
        infos = {name: slot_info(slot) for name, slot in self._slots.items()}
        return observations, infos

    def step(self, actions: dict[str, Any]) -> tuple[Any, Any, Any, Any, Any]:
        if missing := [name for name in self.agents if name not in actions]:
            raise InputError(f"step needs an action for each of env.agents, and has none for {missing}.")
        slots = {name: self._slots[name] for name in self.agents}
        codecs = self._agent_slots.codecs
        moves = [(slot, codecs[slot.behavior].encode_actions(actions[name], 1)) for name, slot in slots.items()]
        self._agent_slots.step(moves, to_restart=False)
        self.agents = [name for name, slot in slots.items() if slot.final is None]
        observations, rewards, terminated, truncated, infos = {}, {}, {}, {}, {}
        for name, slot in slots.items():
            ended = slot.final is not None
            observations[name] = slot.final if ended else slot.observation
            rewards[name] = slot.reward
            terminated[name] = ended and slot.terminated
            truncated[name] = ended and not slot.terminated
            infos[name] = slot_info(slot)
        return observations, rewards, terminated, truncated, infos

    def close(self) -> None:
        self._agent_slots.close()
