"""A world as a Gymnasium VectorEnv, in which each agent is one sub-environment."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array

from gambol.core.steps import Actions
from gambol.core.types import Array
from gambol.envs.adapters.agent_slots import AgentSlots, seat_info


class SeatedVectorEnv(VectorEnv[Any, Any, Any]):
    """Agents restart by themselves, so it resets in the same step, with `final_obs` in the info."""

    def __init__(self, agent_slots: AgentSlots) -> None:
        self._agent_slots, self._codec = agent_slots, agent_slots.only_codec()
        self.metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}
        self.num_envs = len(agent_slots.seats)
        self.single_observation_space, self.single_action_space = (
            self._codec.observation_space,
            self._codec.action_space,
        )
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._agent_slots.reset(seed)
        return self._observations(), self._infos()

    def step(self, actions: Any) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        seats, encoded = self._agent_slots.seats, self._codec.encode_actions(actions, self.num_envs)
        self._agent_slots.step(
            [(seat, Actions(*(part[row : row + 1] for part in encoded))) for row, seat in enumerate(seats)]
        )
        ended = np.array([seat.final is not None for seat in seats])
        terminated = ended & [seat.terminated for seat in seats]
        return (
            self._observations(),
            np.array([seat.reward for seat in seats]),
            terminated,
            ended & ~terminated,
            self._infos(),
        )

    def action_masks(self) -> Array:
        """[agents, choices], True where allowed."""
        return np.stack([seat.mask for seat in self._agent_slots.seats])

    def _observations(self) -> Any:
        space = self.single_observation_space
        batch: Any = create_empty_array(space, self.num_envs)
        return concatenate(space, [seat.observation for seat in self._agent_slots.seats], batch)

    def _infos(self) -> dict[str, Any]:
        infos: dict[str, Any] = {}
        for index, seat in enumerate(self._agent_slots.seats):
            ending = {} if seat.final is None else {"final_obs": seat.final, "final_info": {}}
            infos = self._add_info(infos, seat_info(seat) | ending, index)
        return infos

    def close_extras(self, **_: Any) -> None:
        self._agent_slots.close()
