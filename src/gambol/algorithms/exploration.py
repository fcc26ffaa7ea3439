"""Noise that each agent keeps from one decision to the next."""

import math

import numpy as np

from gambol.buffers.episodes import Turn
from gambol.core.per_agent import PerAgent
from gambol.core.types import Array, State
from gambol.networks.actor import Actor

_OU_PULL, _OU_SECONDS = 0.15, 0.01


class GsdeNoise:
    """The draws behind state-dependent exploration (Raffin et al. 2021). They outlast the end of an episode."""

    def __init__(self, actor: Actor, redraw_every: int | None) -> None:
        self._every, self.in_use = redraw_every, actor.sigma == "gsde"
        self._shape = (len(actor.log_std), actor.actions.continuous)
        self._draws = PerAgent(np.zeros(self._shape, np.float32))
        self._left = PerAgent(np.int64(0))  # Decisions until the next draw.

    def of(self, turn: Turn, rng: np.random.Generator | None) -> Array | None:
        """[B, features, n], or None where the policy has another kind of noise."""
        if rng is None or not self.in_use:
            return None
        left = self._left[turn.slots]
        if len(due := turn.slots[left <= 0]):
            self._draws[due] = rng.standard_normal((len(due), *self._shape), np.float32)
        self._left[turn.slots] = np.where(left > 0, left, self._every or 2**62) - 1
        return self._draws[turn.slots]

    def updated(self) -> None:
        if self.in_use and self._every is None:
            self._left.values[:] = 0

    def state(self) -> State:
        return {"draws": self._draws.values, "left": self._left.values}

    def restore(self, state: State) -> None:
        self._draws.values, self._left.values = state["draws"], np.minimum(state["left"], self._every or 2**62)


class ActionNoise:
    """Gaussian noise, or an Ornstein-Uhlenbeck process that starts each episode at zero."""

    def __init__(self, size: int, *, drifting: bool) -> None:
        self._size, self._drifting = size, drifting
        self.drift = PerAgent(np.zeros(size, np.float32))

    def draw(self, turn: Turn, std: float, rng: np.random.Generator) -> Array:
        """[B, n]."""
        noise: Array = std * rng.standard_normal((len(turn.slots), self._size), np.float32)
        if self._drifting:
            before = self.drift[turn.slots] * (turn.ages > 0)[:, None]
            noise = before * (1 - _OU_PULL * _OU_SECONDS) + noise * math.sqrt(_OU_SECONDS)
            self.drift[turn.slots] = noise
        return noise
