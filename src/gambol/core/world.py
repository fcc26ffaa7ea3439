"""What a simulator must do, and what it may offer besides."""

from collections.abc import Mapping
from typing import Protocol, runtime_checkable

from gambol.core.specs import BehaviorSpec
from gambol.core.steps import Actions, Tick
from gambol.core.types import State


@runtime_checkable
class World(Protocol):
    """Any number of behaviours, whose agents decide on any ticks, join and leave."""

    @property
    def specs(self) -> Mapping[str, BehaviorSpec]:
        """The behaviours met so far. One is listed by the time it first appears in a tick."""

    def reset(self, seed: int) -> Tick:
        """Abandon every open episode and start afresh."""

    def step(self, actions: Mapping[str, Actions]) -> Tick:
        """Answer the last tick's deciding rows, and run until there is something to report."""

    def close(self) -> None:
        """Release every process, port and file. Safe to call twice."""


@runtime_checkable
class Restorable(Protocol):
    """A world that can be put back to a tick boundary."""

    def state(self) -> State:
        """Everything needed to return to the last tick."""

    def restore(self, state: State) -> bool:
        """Return to that tick, and say whether it worked exactly. If not, the caller resets."""
