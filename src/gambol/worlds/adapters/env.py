"""A world with one agent, as a Gymnasium environment."""

import secrets
from typing import Any

import gymnasium

from gambol.core.errors import InputError
from gambol.core.types import Array
from gambol.worlds.adapters.seating import Seating, seat_info
from gambol.worlds.arenas import make_arena


class SeatedEnv(gymnasium.Env[Any, Any]):
    def __init__(self, seating: Seating) -> None:
        self._seating, self._codec = seating, seating.only_codec()
        if len(seating.seats) > 1:
            seating.close()
            raise InputError(f"The scene has {len(seating.seats)} agents, and an Env has one. Use make_vector_env.")
        (self._seat,) = seating.seats
        self.observation_space, self.action_space = self._codec.observation_space, self._codec.action_space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._seating.reset(seed)
        return self._seat.observation, seat_info(self._seat) | {"group_reward": 0.0}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        seat = self._seat
        self._seating.step([(seat, self._codec.encode_actions(action, 1))])
        if seat.final is None:
            return seat.observation, seat.reward, False, False, seat_info(seat)
        self._seating.episodes_just_began()
        return seat.final, seat.reward, seat.terminated, not seat.terminated, seat_info(seat)

    def action_masks(self) -> Array:
        """True for each allowed choice."""
        mask: Array = self._seat.mask
        return mask

    def close(self) -> None:
        self._seating.close()


def arena_env(name: str, **parameters: Any) -> SeatedEnv:
    return SeatedEnv(Seating(make_arena(name, 1, parameters), seed=secrets.randbits(31), can_reseed=True))
