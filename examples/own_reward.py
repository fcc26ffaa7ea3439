"""A bonus for states that have seldom been visited, counted by a random hash (Tang et al. 2017).

From this folder:

    gambol train --env MountainCar-v0 --set rewards.own_reward:CountBonus.strength=0.5
"""

from collections.abc import Sequence

import numpy as np

from gambol.extend import Count, Positive, RewardSignal, Transitions, setting


class CountBonus(RewardSignal):
    """Pays one over the root of the number of visits to the next state's cell."""

    class Settings(RewardSignal.Settings):
        cell_size: Positive = setting(0.05, "Observations this close together tend to count as one state.")
        table_size: Count = setting(65_536, "How many counts are kept. Cells beyond that share them.")

    settings: Settings

    def build(self) -> None:
        self.multipliers = self.rng.integers(1, 2**31, self.observation_size)
        self.visits = np.zeros(self.settings.table_size, np.int64)

    def cells(self, observations: Sequence[np.ndarray]) -> np.ndarray:
        grid = np.floor(self.flatten(observations) / self.settings.cell_size).astype(np.int64)
        return np.asarray(grid @ self.multipliers % len(self.visits))

    def observe(self, observations: Sequence[np.ndarray]) -> None:
        np.add.at(self.visits, self.cells(observations), 1)

    def reward(self, batch: Transitions) -> np.ndarray:
        visits = self.visits[self.cells(batch.next_observations())]
        return np.asarray(1 / np.sqrt(visits.clip(min=1)))
