"""Noise that each agent keeps from one decision to the next."""

import math

import numpy as np

from gambol.buffers.episodes import Turn
from gambol.core.per_agent import PerAgent
from gambol.core.specs import ActionSpec
from gambol.core.steps import Actions
from gambol.core.types import Array, State
from gambol.networks.actor import Actor
from gambol.policy.actions import best_allowed

_OU_PULL, _OU_SECONDS = 0.15, 0.01
# The share of its last value that each part of pink noise keeps. They forget at once, and in 4, 16 and 64 steps.
_PINK_MEMORY = np.array([0, 3 / 4, 15 / 16, 63 / 64], np.float32)[:, None]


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


class PinkNoise:
    """Standard normal noise with as much power in slow changes as in fast ones (Eberhard et al. 2023).

    It is the sum of several autoregressive parts, which each episode draws anew.
    """

    def __init__(self, size: int) -> None:
        self.parts = PerAgent(np.zeros((len(_PINK_MEMORY), size), np.float32))

    def draw(self, turn: Turn, rng: np.random.Generator) -> Array:
        """[B, n]."""
        before = self.parts[turn.slots]
        memory = _PINK_MEMORY * (turn.ages > 0)[:, None, None]
        parts = memory * before + np.sqrt(1 - memory**2) * rng.standard_normal(before.shape, np.float32)
        self.parts[turn.slots] = parts
        noise: Array = parts.sum(1) / math.sqrt(len(_PINK_MEMORY))
        return noise


class RepeatedActions:
    """Random actions that last n steps with a chance in proportion to 1 / n² (Dabney et al. 2021)."""

    def __init__(self, actions: ActionSpec, longest: int) -> None:
        self._actions, self._longest = actions, longest
        self._left = PerAgent(np.int64(0))
        # A score for each choice, and not the choice itself, since the mask may change meanwhile.
        self._draws = PerAgent(np.zeros(actions.continuous + actions.choices, np.float32))

    def draw(self, turn: Turn, chance: float, rng: np.random.Generator) -> tuple[Array, Actions]:
        """[B] bool, who takes one, and those actions. An agent that has none begins one with this `chance`."""
        left, draws = self._left[turn.slots] * (turn.ages > 0), self._draws[turn.slots]
        beginning = np.flatnonzero((left == 0) & (rng.random(len(left)) < chance))
        if len(beginning):
            left[beginning] = np.minimum(rng.zipf(2, len(beginning)), self._longest)
            draws[beginning] = rng.random(draws[beginning].shape, np.float32)
            self._draws[turn.slots] = draws
        self._left[turn.slots] = np.maximum(left - 1, 0)
        continuous, scores = draws[:, : self._actions.continuous], draws[:, self._actions.continuous :]
        return left > 0, Actions(2 * continuous - 1, best_allowed(self._actions, scores, turn.rows.mask))

    def state(self) -> State:
        return {"left": self._left.values, "draws": self._draws.values}

    def restore(self, state: State) -> None:
        self._left.values, self._draws.values = state["left"], state["draws"]
