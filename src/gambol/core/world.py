"""What a simulator must do, and what it may offer besides."""

from collections.abc import Mapping
from typing import Literal, NamedTuple, Protocol, runtime_checkable

from gambol.core.samplers import Sampler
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


@runtime_checkable
class Parameterized(Protocol):
    def set_parameters(self, parameters: Mapping[str, Sampler]) -> None:
        """Use these from each agent's next episode on."""


class Statistic(NamedTuple):
    """A number that a world reports about itself, and how a summary should combine those of its period."""

    name: str
    value: float
    aggregation: Literal["mean", "latest", "sum", "histogram"]


class News(NamedTuple):
    """`intermission` says that the simulator has gone away for now, so this is the time to save."""

    statistics: list[Statistic]
    intermission: bool


@runtime_checkable
class Reporting(Protocol):
    def news(self) -> News:
        """What has happened since the last call that belongs to no agent."""
