"""A world as a PettingZoo parallel environment."""

from collections import Counter
from typing import Any

from pettingzoo import ParallelEnv

from gambol.core.errors import InputError
from gambol.core.spaces import Space
from gambol.envs.adapters.agent_slots import AgentSlots, Seat, seat_info


class SeatedParallelEnv(ParallelEnv):  # type: ignore[misc]
    """Agents are named `Behavior?team=0_3`. One whose episode ends sits idle until the next `reset`."""

    def __init__(self, agent_slots: AgentSlots) -> None:
        self.metadata = {"name": "unity", "render_modes": []}
        self.render_mode = None
        self._agent_slots = agent_slots
        self._seats: dict[str, Seat] = {}
        counts: Counter[str] = Counter()
        for seat in agent_slots.seats:
            side = f"{seat.behavior}?team={seat.team}"
            self._seats[f"{side}_{counts[side]}"] = seat
            counts[side] += 1
        self.possible_agents = list(self._seats)
        self.agents: list[str] = []

    def observation_space(self, agent: str) -> Space:
        return self._agent_slots.codecs[self._seats[agent].behavior].observation_space

    def action_space(self, agent: str) -> Space:
        return self._agent_slots.codecs[self._seats[agent].behavior].action_space

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Any]:
        self._agent_slots.reset(seed)
        self.agents = list(self.possible_agents)
        seats = self._seats.items()
        return {name: seat.observation for name, seat in seats}, {name: seat_info(seat) for name, seat in seats}

    def step(self, actions: dict[str, Any]) -> tuple[Any, Any, Any, Any, Any]:
        if missing := [name for name in self.agents if name not in actions]:
            raise InputError(f"step needs an action for each of env.agents, and has none for {missing}.")
        seats = {name: self._seats[name] for name in self.agents}
        codecs = self._agent_slots.codecs
        moves = [(seat, codecs[seat.behavior].encode_actions(actions[name], 1)) for name, seat in seats.items()]
        self._agent_slots.step(moves, to_restart=False)
        self.agents = [name for name, seat in seats.items() if seat.final is None]
        return (
            {name: seat.observation if seat.final is None else seat.final for name, seat in seats.items()},
            {name: seat.reward for name, seat in seats.items()},
            {name: seat.final is not None and seat.terminated for name, seat in seats.items()},
            {name: seat.final is not None and not seat.terminated for name, seat in seats.items()},
            {name: seat_info(seat) for name, seat in seats.items()},
        )

    def close(self) -> None:
        self._agent_slots.close()
