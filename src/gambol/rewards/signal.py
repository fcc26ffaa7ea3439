"""What a learner asks of a reward signal."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from gambol.buffers.table import Selection
from gambol.core.steps import Actions
from gambol.core.types import Array, State


class Transitions(NamedTuple):
    """B steps, which are read only as they are asked for, so that images are not copied.

    Attributes:
        before, after: one array for each sensor, whose rows `rows` and `next_rows` are the steps' observations.
        actions: continuous values lie between -1 and 1.
        terminated: [B] bool.
        rewards: [B] the world's.
    """

    before: Sequence[Array | Selection]
    after: Sequence[Array | Selection]
    rows: Array
    next_rows: Array
    actions: Actions
    terminated: Array
    rewards: Array

    def select(self, index: Array | slice) -> "Transitions":
        rows, next_rows, terminated, rewards = (
            each[index] for each in (self.rows, self.next_rows, self.terminated, self.rewards)
        )
        return Transitions(
            self.before,
            self.after,
            rows,
            next_rows,
            Actions(*(each[index] for each in self.actions)),
            terminated,
            rewards,
        )

    def observations(self) -> list[Array]:
        return [each[self.rows] for each in self.before]

    def next_observations(self) -> list[Array]:
        return [each[self.next_rows] for each in self.after]


class RewardSignal(Protocol):
    """An `endless` signal's return runs on past the end of an episode."""

    gamma: float
    endless: bool

    def rewards(self, moves: Transitions) -> Array:
        """[B] rewards, strength included."""

    def learn(self, moves: Transitions) -> dict[str, float]:
        """Take one gradient step, if it has anything to learn, and return its metrics."""

    def state(self) -> State: ...

    def restore(self, state: State) -> None: ...
