"""What the loop asks of an algorithm."""

from typing import Protocol

from gambol.core.types import State
from gambol.experience.episodes import Tracked
from gambol.networks.policy import Decision


class Learner(Protocol):
    """On each tick the loop calls `observe`, then `learn`, then `record`."""

    def observe(self, tick: Tracked) -> None:
        """Take in what the agents saw and earned."""

    def learn(self, progress: float) -> dict[str, float]:
        """Update the policy if an update is due, and return its metrics. `progress` runs from 0 to 1.

        An update that raises leaves everything as it was, so the run can still be saved.
        """

    def record(self, decision: Decision) -> None:
        """Take in the answer to the deciding rows that were observed last."""

    def cut(self) -> None:
        """Close every open episode as a truncation, because no more of it will be observed."""

    def state(self) -> State:
        """Everything but the policy. Trained networks go under `networks`, for `--initialize-from`."""

    def restore(self, state: State) -> None: ...
