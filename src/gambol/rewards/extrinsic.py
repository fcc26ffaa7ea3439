"""The world's own reward."""

from typing import TypeAlias

import numpy as np

from gambol.buffers.episodes import Tracked, Turn
from gambol.buffers.returns import discounted_sums
from gambol.buffers.rollout import RolloutData, carry_over
from gambol.config.rewards import ExtrinsicConfig
from gambol.core.per_agent import PerAgent
from gambol.core.types import Array, State
from gambol.policy.normalizer import Moments
from gambol.rewards.signal import RewardSignal, SignalSetup, Transitions


class Extrinsic(RewardSignal):
    """The agent's reward plus its group's."""

    settings: ExtrinsicConfig
    Settings: TypeAlias = ExtrinsicConfig

    def __init__(self, setup: SignalSetup) -> None:
        super().__init__(setup)
        self._moments = Moments(1)
        self._largest_sum = 0.0
        # Each unfinished episode's discounted sum so far, in order of agent id.
        self._ids: Array = np.zeros(0, np.int64)
        self._sums: Array = np.zeros(0)
        self._watched = PerAgent(0.0)  # The same by slot, where ticks are watched.

    def review(self, batch: RolloutData) -> None:
        """An on-policy learner shows it each batch, and an off-policy one each tick, for the scale of the returns."""
        if self.settings.normalize:
            self._measure(self._running_returns(batch, batch.reward + batch.group_reward))

    def watch(self, tick: Tracked) -> None:
        if not self.settings.normalize:
            return
        ended = [Turn(tick.ended.rows, tick.ended.lengths, tick.ended.slots)] if tick.ended else []
        for rows, ages, slots in (*ended, tick.turn):
            rewards = rows.reward if rows.group_reward is None else rows.reward + rows.group_reward
            self._watched[slots] = sums = (self.settings.gamma * self._watched[slots] + rewards) * (ages > 0)
            self._measure(sums[ages > 0])

    def _measure(self, sums: Array) -> None:
        self._moments.update(sums[:, None])
        if self.settings.return_limit:
            self._largest_sum = max(self._largest_sum, float(np.abs(sums).max(initial=0)))

    @property
    def _divisor(self) -> Array:
        """[1]. The limit is SimbaV2's (Lee et al. 2025)."""
        limit = self.settings.return_limit
        return np.maximum(self._moments.spread, np.float32(self._largest_sum / limit if limit else 0))

    def reward(self, batch: Transitions) -> Array:
        return batch.rewards

    def scaled(self, rewards: Array) -> Array:
        """What the agents earn from the world's rewards, in an array of any shape."""
        if self.settings.normalize:
            limit = self.settings.normalize_limit
            rewards = np.clip(rewards / self._divisor, -limit, limit)
        return rewards if self.settings.strength == 1 else rewards * self.settings.strength

    _scaled = scaled

    def _running_returns(self, batch: RolloutData, rewards: Array) -> Array:
        """[T] discounted sums of each episode's rewards so far, whose spread sets the scale."""
        first = np.append(True, batch.ids[1:] != batch.ids[:-1])
        terms = rewards.astype(np.float64)
        resumed = np.flatnonzero(first & (batch.ages > 0) & np.isin(batch.ids, self._ids))
        terms[resumed] += self.settings.gamma * self._sums[np.searchsorted(self._ids, batch.ids[resumed])]
        carry = self.settings.gamma * (~first & (batch.ages > 0))
        sums = discounted_sums(terms[::-1], carry[::-1])[::-1]
        final = np.roll(first, -1)
        self._ids, self._sums = carry_over(batch, self._ids, self._sums, sums[final])
        return sums

    def state(self) -> State:
        return {
            "moments": self._moments.state(),
            "largest_sum": self._largest_sum,
            "ids": self._ids,
            "sums": self._sums,
            "watched": self._watched.values,
        }

    def restore(self, state: State) -> None:
        self._moments.restore(state["moments"])
        self._largest_sum = state.get("largest_sum", 0.0)
        self._ids, self._sums = state["ids"], state["sums"]
        self._watched.values = state.get("watched", self._watched.values)
