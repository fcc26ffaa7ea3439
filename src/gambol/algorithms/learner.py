"""What the loop asks of an algorithm."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Literal, NamedTuple, TypeAlias

import numpy as np

from gambol.algorithms.learning_rate import RateSchedule
from gambol.buffers.episodes import Tracked, Turn
from gambol.config.behavior import BehaviorConfig
from gambol.config.learners import LearnerConfig
from gambol.core.types import State
from gambol.core.world import World
from gambol.policy.decision import Decision
from gambol.policy.policy import Policy

Learned: TypeAlias = tuple[int, dict[str, float]]  # How many updates were made, and any metrics.


class LearnerSetup(NamedTuple):
    """What a learner is made from. `threads` is the most that its updates may use."""

    policy: Policy
    behavior: BehaviorConfig
    world: World
    seed: int
    threads: int = 1


class Learner(ABC):
    """On each tick the loop calls `observe`, then `learn`, then `act`.

    Attributes:
        Settings: the class of the `learner` section. Subclass it to add your own.
        defaults: `network` and `learner` settings that differ from those sections' own, as in a config.
        actions: the kinds of action that it takes.
        overridable: the methods that a user's subclass may replace.
        rate_schedule: where its learning rate comes from.
        takes_tensors: its world is `Batched`, and is to leave the observations on its device.
        midway: an update was cut short and could not be undone, so the state must not be saved.
    """

    Settings: TypeAlias = LearnerConfig
    defaults: ClassVar[dict[str, Any]] = {}
    actions: ClassVar[Literal["any", "continuous", "discrete"]] = "any"
    overridable: ClassVar[tuple[str, ...]] = ()
    rate_schedule: RateSchedule
    takes_tensors = False
    midway = False

    @classmethod
    @abstractmethod
    def create(cls, setup: LearnerSetup) -> "Learner": ...

    @abstractmethod
    def observe(self, tick: Tracked) -> None:
        """Take in what the agents saw and earned."""

    @abstractmethod
    def learn(self, progress: float) -> Learned:
        """Make the updates that are due. `progress` runs from 0 to 1."""

    @abstractmethod
    def act(self, turn: Turn, progress: float, rng: np.random.Generator | None) -> Decision:
        """Explore, for the deciding rows that were observed last. Without `rng`, act as the shipped policy would."""

    def inherited(self) -> None:  # noqa: B027 (optional)
        """The networks have just been given another run's weights."""

    def cut(self) -> None:  # noqa: B027 (optional)
        """Close every open episode as a truncation, because no more of it will be observed."""

    @abstractmethod
    def state(self) -> State:
        """Everything but the policy. Trained networks go under `networks`, for `--initialize-from`."""

    @abstractmethod
    def restore(self, state: State) -> None: ...
