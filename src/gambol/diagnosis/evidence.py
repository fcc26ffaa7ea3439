"""What a run keeps about one behaviour, so that it can be diagnosed without the game."""

import math
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np

from gambol.core.specs import BehaviorSpec
from gambol.core.types import Array, State
from gambol.diagnosis.action_effects import ActionEffects
from gambol.diagnosis.history import History
from gambol.diagnosis.window import Sample, kept_size


@dataclass
class SlotStatistics:
    """Of the `count` rows that were sampled. Each array is [F], over the sensors side by side.

    Attributes:
        first: the first row.
        departures: the rows that differ from it.
        sums, squares: of the differences from it, which stay exact far from zero.
    """

    count: int
    first: Array
    departures: Array
    largest: Array
    sums: Array
    squares: Array

    @staticmethod
    def blank(size: int) -> "SlotStatistics":
        return SlotStatistics(0, *np.zeros((5, size)))

    def add(self, seen: Array) -> None:
        if not self.count:
            self.first = seen[0].astype(np.float64)
        differences = np.ascontiguousarray(seen.T) - self.first[:, None]  # NumPy sums fastest along rows.
        self.count += len(seen)
        self.departures = self.departures + np.count_nonzero(differences, axis=1)
        extremes = [np.abs(self.first + each) for each in (differences.min(axis=1), differences.max(axis=1))]
        self.largest = np.maximum.reduce([self.largest, *extremes])
        self.sums = self.sums + differences.sum(axis=1)
        self.squares = self.squares + np.square(differences).sum(axis=1)

    @property
    def mean(self) -> Array:
        mean: Array = self.first + self.sums / max(self.count, 1)
        return mean

    @property
    def std(self) -> Array:
        count = max(self.count, 1)
        std: Array = np.sqrt(np.maximum(self.squares / count - np.square(self.sums / count), 0))
        return std


@dataclass
class RewardStatistics:
    """Of the `count` steps that were sampled, and of every episode's end.

    Attributes:
        usual: the median reward of the first steps.
        unusual: the steps that earned anything else.
        sizes: the sum of their absolute values.
    """

    count: int = 0
    usual: float = 0.0
    unusual: int = 0
    sizes: float = 0.0
    largest: float = 0.0
    lowest_return: float = math.inf
    highest_return: float = -math.inf

    def add(self, rewards: Array) -> None:
        if not len(rewards):
            return
        if not self.count:
            self.usual = float(np.sort(rewards)[len(rewards) // 2])
        sizes = np.abs(rewards, dtype=np.float64)
        self.count += len(rewards)
        self.unusual += int(np.count_nonzero(np.abs(rewards - self.usual) > 1e-4 * abs(self.usual)))
        self.sizes += float(sizes.sum())
        self.largest = max(self.largest, float(sizes.max()))

    @property
    def mean_size(self) -> float:
        return self.sizes / max(self.count, 1)


@dataclass
class Evidence:
    """It stays small however long the run is.

    Attributes:
        first_step: where the recording began, which is later than 0 in a run that was taken over.
        task_began: the first period since the last change of lesson.
        oldest: the steps of the oldest episode that is still open.
        examples: columns of a few recent steps: the network's inputs, then the continuous and discrete actions.
        carried: by sensor index, the `mean` and `std` that its old slots had in the run that the weights came from,
            and the `places` that they were taken to have in a frame of this `width`.
    """

    spec: BehaviorSpec
    slots: SlotStatistics
    effects: ActionEffects
    rewards: RewardStatistics = field(default_factory=RewardStatistics)
    history: History = field(default_factory=History)
    first_step: int = 0
    task_began: int = 0
    oldest: int = 0
    reports_success: bool = False
    examples: list[Array] = field(default_factory=list)
    carried: State = field(default_factory=dict)

    @staticmethod
    def blank(spec: BehaviorSpec) -> "Evidence":
        size = sum(map(kept_size, spec.sensors))
        return Evidence(spec, SlotStatistics.blank(size), ActionEffects.blank(spec.actions))

    @property
    def steps(self) -> int:
        """Those that it covers."""
        return int(self.history.column("steps").sum())

    @property
    def this_task(self) -> History:
        """The periods whose scores can be compared."""
        return self.history[self.task_began :] if self.task_began else self.history

    def columns_of(self, sensor: int) -> slice:
        """Where its slots are in `slots`."""
        edges = [0, *accumulate(map(kept_size, self.spec.sensors))]
        return slice(edges[sensor], edges[sensor + 1])

    def vector_statistics(self) -> State:
        """By sensor index, the mean and standard deviation of each slot, for a run that starts from this one."""
        mean, std = self.slots.mean, self.slots.std
        vectors = [index for index, sensor in enumerate(self.spec.sensors) if sensor.kind == "vector"]
        columns = {str(index): self.columns_of(index) for index in vectors if self.slots.count}
        return {index: [mean[own], std[own]] for index, own in columns.items()}

    def add(self, sample: Sample) -> None:
        self.slots.add(sample.seen)
        self.rewards.add(sample.rewards[sample.ages > 0])
        self.effects.add(sample, self.spec.actions)

    @property
    def is_in_doubt(self) -> bool:
        """A vector's slot, another sensor, an action or the reward has yet to show any sign of life."""
        for index, sensor in enumerate(self.spec.sensors):
            departures = self.slots.departures[self.columns_of(index)]
            if not (departures.all() if sensor.kind == "vector" else departures.any()):
                return True
        return not (self.effects.proven.all() and self.rewards.largest)

    def state(self) -> State:
        parts = {name: dict(vars(getattr(self, name))) for name in ("slots", "effects", "rewards")}
        return vars(self) | parts | {"spec": self.spec.to_state(), "history": self.history.state()}

    @staticmethod
    def from_state(state: State) -> "Evidence":
        """It shares arrays with the state, which is safe since none is changed in place."""
        parts: State = {
            "spec": BehaviorSpec.from_state(state["spec"]),
            "slots": SlotStatistics(**state["slots"]),
            "effects": ActionEffects(**state["effects"]),
            "rewards": RewardStatistics(**state["rewards"]),
            "history": History.from_state(state["history"]),
        }
        return Evidence(**state | parts)
