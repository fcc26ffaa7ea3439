"""Steps: the one form in which every world reports to everything above it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from gambol.core.specs import ActionSpec, BehaviorSpec
from gambol.core.types import Array, State, on_host

NO_IDS = np.zeros(0, np.int64)
SUCCESS = "is_success"
REWARD_TERM = "Reward/"  # An extra whose name starts with this is one part of an episode's return.
# Agent 7 of worker 2 is 20000000007: unique, and still readable in a message.
IDS_PER_WORKER = 10**10


@dataclass(slots=True)
class Rows:
    """A struct of arrays with one row for each of B agents. Nobody changes the arrays once it is built.

    Attributes:
        ids: [B] int64, unique within these rows.
        observations: one [B, *shape] array for each sensor.
        reward: [B] float32, earned by the agent's previous action.
        truncated: [B] bool, on rows that end an episode: it was cut short. The others terminated.
        mask: [B, choices] bool, True where a choice is allowed. None allows everything.
        team: [B] int64. None means team 0.
        group: [B] int64, where 0 or None means no group.
        group_reward: [B] float32. None means zero.
        extras: named [B] floats, NaN where an agent reported none.
        goal_info: [B, size] float32, what the task needs to know of this step to judge it for another goal.
    """

    ids: Array
    observations: tuple[Array, ...]
    reward: Array
    truncated: Array | None = None
    mask: Array | None = None
    team: Array | None = None
    group: Array | None = None
    group_reward: Array | None = None
    extras: dict[str, Array] = field(default_factory=dict)
    goal_info: Array | None = None

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def terminated(self) -> Array:
        """[B] bool, the task itself ended, so nothing further can be earned."""
        return np.zeros(len(self), bool) if self.truncated is None else ~self.truncated

    @staticmethod
    def empty(spec: BehaviorSpec) -> "Rows":
        observations = tuple(np.zeros((0, *sensor.shape), sensor.dtype) for sensor in spec.sensors)
        return Rows(NO_IDS, observations, np.zeros(0, np.float32), np.zeros(0, bool))

    def with_observations(self, observations: tuple[Array, ...]) -> "Rows":
        """As `dataclasses.replace` would give, in a fraction of the time."""
        optional = self.truncated, self.mask, self.team, self.group, self.group_reward, self.extras, self.goal_info
        return Rows(self.ids, observations, self.reward, *optional)

    def on_host(self) -> "Rows":
        """With NumPy arrays, where a `Batched` world has handed over tensors."""
        return self.with_observations(tuple(map(on_host, self.observations)))

    def select(self, index: Array | slice) -> "Rows":
        optional = {name: column[index] for name, column in self._optional().items()}
        return Rows(
            self.ids[index],
            tuple(observation[index] for observation in self.observations),
            self.reward[index],
            extras={name: values[index] for name, values in self.extras.items()},
            **optional,
        )

    @staticmethod
    def join(parts: Sequence["Rows"]) -> "Rows":
        """The rows of all parts, in order. A column that some part lacks gets its neutral value there."""
        parts = [part for part in parts if len(part)] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        return Rows(
            np.concatenate([part.ids for part in parts]),
            tuple(map(np.concatenate, zip(*(part.observations for part in parts), strict=True))),
            np.concatenate([part.reward for part in parts]),
            extras=_join_columns(parts, [part.extras for part in parts], optional=False),
            **_join_columns(parts, [part._optional() for part in parts], optional=True),
        )

    def to_state(self) -> State:
        required = {"ids": self.ids, "observations": [*map(on_host, self.observations)], "reward": self.reward}
        return {**required, **self._optional(), "extras": self.extras}

    @staticmethod
    def from_state(state: State) -> "Rows":
        return Rows(**{**state, "observations": tuple(state["observations"])})

    def _optional(self) -> dict[str, Array]:
        return {name: column for name in _NEUTRAL if (column := getattr(self, name)) is not None}


_NEUTRAL = {"truncated": False, "mask": True, "team": 0, "group": 0, "group_reward": 0.0, "goal_info": np.nan}


def _join_columns(parts: Sequence[Rows], columns: list[dict[str, Array]], *, optional: bool) -> dict[str, Array]:
    joined = {}
    for name, example in {name: column for present in columns for name, column in present.items()}.items():
        neutral = _NEUTRAL[name] if optional else np.nan
        joined[name] = np.concatenate(
            [
                own[name] if name in own else np.full((len(part), *example.shape[1:]), neutral, example.dtype)
                for part, own in zip(parts, columns, strict=True)
            ]
        )
    return joined


class Steps(NamedTuple):
    """What one behaviour's agents did on one tick, to be read in the order `lost`, `ended`, `deciding`.

    Attributes:
        ended: agents whose episode is over, with its true last observation.
        deciding: agents that wait for an action. An id may be in `ended` too.
        lost: ids whose open episode vanished with their simulator.
    """

    ended: Rows
    deciding: Rows
    lost: Array = NO_IDS

    @staticmethod
    def join(parts: Sequence["Steps"]) -> "Steps":
        if len(parts) == 1:
            return parts[0]
        ended, deciding, lost = zip(*parts, strict=True)
        return Steps(Rows.join(ended), Rows.join(deciding), np.concatenate(lost))


class Actions(NamedTuple):
    """One row for each deciding agent, in their order.

    Attributes:
        continuous: [B, n] float32, within the spec's bounds.
        discrete: [B, branches] int64, counted from 0.
    """

    continuous: Array
    discrete: Array

    @staticmethod
    def zeros(spec: ActionSpec, rows: int) -> "Actions":
        return Actions(np.zeros((rows, spec.continuous), np.float32), np.zeros((rows, len(spec.branches)), np.int64))


class ActionSplitter:
    """Hands out each behaviour's actions in order, to the simulators whose rows were joined into its tick."""

    def __init__(self, actions: Mapping[str, Actions]) -> None:
        self._actions = actions
        self._used = dict.fromkeys(actions, 0)

    def take(self, behavior: str, count: int) -> Actions:
        rows = slice(self._used[behavior], self._used[behavior] + count)
        self._used[behavior] += count
        continuous, discrete = self._actions[behavior]
        return Actions(continuous[rows], discrete[rows])


# Behaviours with nothing to report may be absent.
Tick: TypeAlias = dict[str, Steps]
