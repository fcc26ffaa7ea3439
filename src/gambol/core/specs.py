"""What a behaviour observes and how it acts."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Any, Literal

import numpy as np

from gambol.core.types import State


@dataclass(frozen=True)
class SensorSpec:
    """One observation: a vector [n], entities [rows, n], or a uint8 image or float grid [channels, height, width].

    `divisors` is what each of a grid's channels has been divided by, unless all are 1.
    """

    name: str
    shape: tuple[int, ...]
    kind: Literal["vector", "entities", "image", "grid"] = "vector"
    goal: bool = False
    divisors: tuple[float, ...] = ()

    def __str__(self) -> str:
        if self.divisors:
            return f"{list(self.shape)} with values up to {max(self.divisors):g}"
        return str(list(self.shape))

    @staticmethod
    def from_state(state: State) -> "SensorSpec":
        sequences: State = {"shape": tuple(state["shape"]), "divisors": tuple(state.get("divisors", ()))}
        return SensorSpec(**state | sequences)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.uint8 if self.kind == "image" else np.float32)


def columns_of(sensors: Sequence[SensorSpec], chosen: Iterable[int]) -> list[slice]:
    """Where the chosen sensors lie when all are flattened side by side."""
    starts = [0, *accumulate(sensor.size for sensor in sensors)]
    return [slice(starts[index], starts[index + 1]) for index in chosen]


@dataclass(frozen=True)
class ActionSpec:
    """Continuous values between `low` and `high`, and one choice from each discrete branch."""

    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()
    branches: tuple[int, ...] = ()

    @staticmethod
    def unit(continuous: int = 0, branches: tuple[int, ...] = ()) -> "ActionSpec":
        """Continuous values in [-1, 1], as in Unity."""
        return ActionSpec((-1.0,) * continuous, (1.0,) * continuous, branches)

    @cached_property
    def continuous(self) -> int:
        return len(self.low)

    @property
    def is_bounded(self) -> bool:
        return all(abs(each) < 1e30 for each in (*self.low, *self.high))

    @cached_property
    def choices(self) -> int:
        """The width of a mask, or of the logits."""
        return sum(self.branches)

    @cached_property
    def branch_slices(self) -> tuple[slice, ...]:
        ends = accumulate(self.branches)
        return tuple(slice(end - size, end) for end, size in zip(ends, self.branches, strict=True))

    def __str__(self) -> str:
        parts = [f"{self.continuous} continuous"] if self.continuous else []
        if self.branches:
            parts.append(f"discrete branches {list(self.branches)}")
        return " and ".join(parts) or "no actions"


@dataclass(frozen=True)
class BehaviorSpec:
    """The interface shared by all agents that follow one policy.

    `spaces` describes the Gymnasium spaces that the sensors and actions stand for, where there are any.
    """

    sensors: tuple[SensorSpec, ...]
    actions: ActionSpec
    spaces: State | None = field(default=None, compare=False)

    def fits(self, other: "BehaviorSpec") -> bool:
        """Whether a policy for one can drive the other."""
        mine, theirs = ([(s.shape, s.kind) for s in spec.sensors] for spec in (self, other))
        if mine != theirs or self.actions != other.actions or self.reordered(other):
            return False
        if self.spaces is None or other.spaces is None:  # A recording does not say how it was scaled.
            return True
        return [s.divisors for s in self.sensors] == [s.divisors for s in other.sensors]

    def order_in(self, other: "BehaviorSpec") -> list[int] | None:
        """Where each of its sensors is among the other's, if that has the same names in another order."""
        mine, theirs = ([sensor.name for sensor in spec.sensors] for spec in (self, other))
        if mine == theirs or sorted(mine) != sorted(theirs) or len(set(mine)) < len(mine):
            return None
        return [theirs.index(name) for name in mine]

    def reordered(self, other: "BehaviorSpec") -> str | None:
        """Which of its parts have the same names as the other's, in another order."""
        if self.order_in(other):
            return "sensors"
        pairs = zip(self._action_keys(), other._action_keys(), strict=True)
        return "actions" if any(mine != theirs and sorted(mine) == sorted(theirs) for mine, theirs in pairs) else None

    def _action_keys(self) -> tuple[list[str], list[str]]:
        """Those of a Dict's continuous actions, and of its others."""
        space: State = self.spaces["action"] if self.spaces else {"type": None}
        items = [(str(key), part["type"] == "Box") for key, part in space["items"]] if space["type"] == "Dict" else []
        return [key for key, is_box in items if is_box], [key for key, is_box in items if not is_box]

    def beside(self, other: "BehaviorSpec") -> str:
        """For a message that has just described the other."""
        reordered = self.reordered(other)
        return f"its {reordered} in another order" if reordered else str(self)

    def __str__(self) -> str:
        sensors = ", ".join(map(str, self.sensors))
        text = f"observations {sensors}; actions {self.actions}"
        if self.actions != ActionSpec.unit(self.actions.continuous, self.actions.branches):
            text += f" within [{min(self.actions.low):g}, {max(self.actions.high):g}]"
        return text

    def to_state(self) -> State:
        return asdict(self)

    @staticmethod
    def from_state(state: State) -> "BehaviorSpec":
        return BehaviorSpec(
            tuple(map(SensorSpec.from_state, state["sensors"])),
            ActionSpec(**{key: tuple(values) for key, values in state["actions"].items()}),
            state["spaces"],
        )
