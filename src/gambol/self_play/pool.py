"""A behaviour's past selves."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from gambol.config.self_play import SelfPlayConfig
from gambol.core.types import Array, State

_FORGETTING = 0.99  # For each game, since the learner improves.


@dataclass
class Snapshot:
    """`points` and `games` are the learner's recent record against it, which starts as one draw."""

    step: int
    weights: State
    rating: float
    points: float = 0.5
    games: float = 1.0

    def record(self, results: Array) -> None:
        kept = _FORGETTING ** len(results)
        self.points, self.games = kept * self.points + float(results.sum()), kept * self.games + len(results)


def priorities(scores: Array) -> Array:
    """[P] chances from the learner's [P] mean results: (1 - score) squared (Vinyals et al. 2019), with a floor."""
    weights = (1 - scores) ** 2 + 1e-3
    chances: Array = weights / weights.sum()
    return chances


class Pool:
    def __init__(self, config: SelfPlayConfig, rng: np.random.Generator) -> None:
        self._config, self._rng = config, rng
        self.snapshots: deque[Snapshot] = deque(maxlen=config.window)

    def find(self, step: int | None) -> Snapshot | None:
        return next((each for each in self.snapshots if each.step == step), None)

    def choose(self) -> Snapshot | None:
        """None stands for the learner as it is now."""
        if self._rng.random() < self._config.play_against_latest_model_ratio:
            return None
        scores = np.array([each.points / each.games for each in self.snapshots])
        chances = priorities(scores) if self._config.opponent_choice == "prioritized" else None
        return self.snapshots[int(self._rng.choice(len(scores), p=chances))]

    def state(self) -> State:
        return {"snapshots": [vars(each) for each in self.snapshots], "rng": self._rng.bit_generator.state}

    def restore(self, state: State) -> None:
        self.snapshots.clear()
        self.snapshots += (Snapshot(**each) for each in state["snapshots"])
        self._rng.bit_generator.state = state["rng"]
