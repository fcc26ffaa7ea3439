"""A world with one agent, as a Gymnasium environment."""

import secrets
from collections.abc import Mapping
from typing import Any

import gymnasium

from gambol.core.errors import InputError
from gambol.core.samplers import Sampler
from gambol.core.types import Array
from gambol.envs.adapters.agent_slots import AgentSlots, slot_info
from gambol.envs.arenas import make_arena
from gambol.envs.arenas.arena import Arena


class SeatedEnv(gymnasium.Env[Any, Any]):
    """A scene with one agent, as a `gymnasium.Env`. Its `info` has `group_reward`, and any `action_mask`."""

    def __init__(self, agent_slots: AgentSlots) -> None:
        self._agent_slots = agent_slots
        self._codec = agent_slots.only_codec()
        if len(agent_slots.slots) > 1:
            agent_slots.close()
            raise InputError(f"The scene has {len(agent_slots.slots)} agents, and an Env has one. Use make_vector_env.")
        (self._slot,) = agent_slots.slots
        self.observation_space = self._codec.observation_space
        self.action_space = self._codec.action_space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._agent_slots.reset(seed)
        return self._slot.observation, slot_info(self._slot)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        slot = self._slot
        self._agent_slots.step([(slot, self._codec.encode_actions(action, 1))])
        if slot.final is None:
            return slot.observation, slot.reward, False, False, slot_info(slot)
        self._agent_slots.episodes_just_began()
        return slot.final, slot.reward, slot.terminated, not slot.terminated, slot_info(slot)

    def action_masks(self) -> Array:
        """[choices] bool, True for each choice that is allowed now, with the branches side by side."""
        mask: Array = self._slot.mask
        return mask

    def close(self) -> None:
        self._agent_slots.close()


class ArenaEnv(SeatedEnv):
    def __init__(self, arena: Arena, render_mode: str | None) -> None:
        super().__init__(AgentSlots(arena, seed=secrets.randbits(31), can_reseed=True))
        self._arena = arena
        self.render_mode = render_mode
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": round(1 / arena.task.seconds)}

    def set_parameters(self, values: Mapping[str, float]) -> None:
        self._arena.set_parameters({name: Sampler("constant", (value,)) for name, value in values.items()})

    def render(self) -> Any:
        return self._arena.picture()[0] if self.render_mode else None


def arena_env(name: str, render_mode: str | None = None, **parameters: Any) -> ArenaEnv:
    arena = make_arena(name, 1, parameters)
    if arena.task.agents > 1 or len(arena.specs) > 1:
        raise InputError(
            f"{name} has several agents or behaviors, so it cannot be a Gymnasium Env, or take wrappers or workers."
        )
    return ArenaEnv(arena, render_mode)
