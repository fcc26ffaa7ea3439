"""What curiosity and RND share: a reward that is the error of networks which learn as the policy does."""

from typing import TypeAlias

import numpy as np
from torch import Tensor

from gambol.config.rewards import IntrinsicConfig
from gambol.core.types import Array, State
from gambol.rewards.signal import RewardSignal, SignalSetup
from gambol.rewards.signal_networks import SignalNetworks

_RECENT = 0.05  # The weight of each update in the recent mean error.
_LARGEST_NORMALIZED = 10.0


class PredictionError(RewardSignal):
    settings: IntrinsicConfig
    Settings: TypeAlias = IntrinsicConfig
    endless = True

    def __init__(self, setup: SignalSetup) -> None:
        super().__init__(setup)
        self._networks = SignalNetworks(setup, self.rng)
        self._mean_error = 0.0  # Until it has learned.

    def _note_error(self, error: Tensor) -> float:
        value = float(error.detach())
        self._mean_error += (value - self._mean_error) * (_RECENT if self._mean_error else 1.0)
        return value

    def _scaled(self, rewards: Array) -> Array:
        if self.settings.normalize and self._mean_error:
            rewards = np.minimum(rewards / self._mean_error, _LARGEST_NORMALIZED)
        elif self.settings.normalize:
            rewards = np.zeros_like(rewards)
        return super()._scaled(rewards)

    def state(self) -> State:
        return {**self._networks.state(), "level": self._mean_error}

    def restore(self, state: State) -> None:
        self._networks.restore(state)
        self._mean_error = state["level"]
