"""A world as a Gymnasium VectorEnv, in which each agent is one sub-environment."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array

from gambol.core.steps import Actions
from gambol.core.types import Array
from gambol.envs.adapters.agent_slots import AgentSlots, slot_info


class SeatedVectorEnv(VectorEnv[Any, Any, Any]):
    """A scene as a `gymnasium.vector.VectorEnv`, in which each agent of one behaviour is a sub-environment.

    Agents restart by themselves, so it resets in the same step, with the last observation in `info["final_obs"]`.
    """

    def __init__(self, agent_slots: AgentSlots) -> None:
        self._agent_slots = agent_slots
        self._codec = agent_slots.only_codec()
        self.metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}
        self.num_envs = len(agent_slots.slots)
        self.single_observation_space = self._codec.observation_space
        self.single_action_space = self._codec.action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._agent_slots.reset(seed)
        return self._observations(), self._infos()

    def step(self, actions: Any) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        slots = self._agent_slots.slots
        continuous, discrete = self._codec.encode_actions(actions, self.num_envs)
        moves = [(slot, Actions(continuous[row : row + 1], discrete[row : row + 1])) for row, slot in enumerate(slots)]
        self._agent_slots.step(moves)
        ended = np.array([slot.final is not None for slot in slots])
        terminated = ended & [slot.terminated for slot in slots]
        truncated = ended & ~terminated
        rewards = np.array([slot.reward for slot in slots])
        return self._observations(), rewards, terminated, truncated, self._infos()

    def action_masks(self) -> Array:
        """[agents, choices], True where allowed."""
        return np.stack([slot.mask for slot in self._agent_slots.slots])

    def _observations(self) -> Any:
        space = self.single_observation_space
        batch: Any = create_empty_array(space, self.num_envs)
        return concatenate(space, [slot.observation for slot in self._agent_slots.slots], batch)

    def _infos(self) -> dict[str, Any]:
        infos: dict[str, Any] = {}
        for index, slot in enumerate(self._agent_slots.slots):
            info = slot_info(slot)
            if slot.final is not None:
                info |= {"final_obs": slot.final, "final_info": {}}
            infos = self._add_info(infos, info, index)
        return infos

    def close_extras(self, **_: Any) -> None:
        self._agent_slots.close()
