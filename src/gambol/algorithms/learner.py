"""What the loop asks of an algorithm."""

from typing import Protocol

import numpy as np

from gambol.buffers.episodes import Tracked, Turn
from gambol.core.types import State
from gambol.policy.policy import Decision


class Learner(Protocol):
    """On each tick the loop calls `observe`, then `learn`, then `act`.

    Attributes:
        midway: an update was cut short and could not be undone, so the state must not be saved.
    """

    midway: bool

    def observe(self, tick: Tracked) -> None:
        """Take in what the agents saw and earned."""

    def learn(self, progress: float) -> tuple[int, dict[str, float]]:
        """Make the updates that are due. Returns how many, and any metrics. `progress` runs from 0 to 1."""

    def act(self, turn: Turn, progress: float, rng: np.random.Generator | None) -> Decision:
        """Explore, for the deciding rows that were observed last. Without `rng`, act as the shipped policy would."""

    def inherited(self) -> None:
        """The networks have just been given another run's weights."""

    def cut(self) -> None:
        """Close every open episode as a truncation, because no more of it will be observed."""

    def state(self) -> State:
        """Everything but the policy. Trained networks go under `networks`, for `--initialize-from`."""

    def restore(self, state: State) -> None: ...
