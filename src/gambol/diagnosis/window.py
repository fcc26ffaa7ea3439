"""A stretch of consecutive steps, gathered by reference so that a tick costs almost nothing."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gambol.core.specs import BehaviorSpec, SensorSpec
from gambol.core.steps import Actions, Rows
from gambol.core.types import Array, State

_LARGEST_PICTURE = 512  # Values. A larger one is kept as the means of blocks.
_BLOCKS = 8  # Along each side.


class Sample(NamedTuple):
    """N rows, in the order in which they happened.

    Attributes:
        seen: [N, F] float32, the sensors side by side, as `kept_size` counts them.
        rewards: [N] earned by the step before, with the group's.
        ages, slots: [N] as in `Turn`.
        last: [N] bool, the row ends its episode, and so has no action.
    """

    seen: Array
    rewards: Array
    ages: Array
    slots: Array
    last: Array
    continuous: Array
    discrete: Array

    def successors(self) -> Array:
        """[N] the index of the same episode's next row, or -1."""
        order = np.argsort(self.slots, kind="stable")
        earlier, later = order[:-1], order[1:]
        follows = (self.slots[later] == self.slots[earlier]) & (self.ages[later] == self.ages[earlier] + 1)
        following = np.full(len(order), -1)
        following[earlier[follows]] = later[follows]
        return following


def _is_pooled(sensor: SensorSpec) -> bool:
    return len(sensor.shape) == 3 and sensor.size > _LARGEST_PICTURE


def kept_size(sensor: SensorSpec) -> int:
    if not _is_pooled(sensor):
        return sensor.size
    channels, height, width = sensor.shape
    return channels * min(height, _BLOCKS) * min(width, _BLOCKS)


def block_means(pictures: Array) -> Array:
    """[B, C, at most 8, at most 8] float32, from [B, C, H, W]."""
    means = pictures
    for axis in (2, 3):
        side = pictures.shape[axis]
        edges = np.linspace(0, side, min(side, _BLOCKS) + 1).astype(int)
        sums = np.add.reduceat(means, edges[:-1], axis, np.float32)
        means = sums / np.diff(edges).astype(np.float32).reshape(-1, *[1] * (3 - axis))
    return means


class Window:
    """It takes the view's observations, and keeps the newest frame of each of the world's sensors."""

    def __init__(self, spec: BehaviorSpec) -> None:
        self._spec = spec
        self._has_pictures = any(map(_is_pooled, spec.sensors))
        self.clear()

    def clear(self) -> None:
        self.size = 0
        self._joined: list[Sample] = []
        self._ticks: list[tuple[Sequence[Array], Array, Array, Array, bool, Array, Array]] = []

    def add(self, rows: Rows, ages: Array, slots: Array, actions: Actions | None) -> None:
        """Rows without `actions` end their episodes."""
        seen = self._pooled(rows.observations) if self._has_pictures else rows.observations
        rewards = rows.reward if rows.group_reward is None else rows.reward + rows.group_reward
        continuous, discrete = actions or Actions.zeros(self._spec.actions, len(slots))
        # A learner may write its next actions over these.
        self._ticks.append((seen, rewards, ages, slots, actions is None, continuous.copy(), discrete.copy()))
        self.size += len(slots)

    def _pooled(self, observations: Sequence[Array]) -> list[Array]:
        return [
            block_means(values[:, -sensor.shape[0] :]) if _is_pooled(sensor) else values
            for sensor, values in zip(self._spec.sensors, observations, strict=False)
        ]

    def sample(self) -> Sample | None:
        if self._ticks:
            self._joined.append(self._join_ticks())
            self._ticks = []
        if len(self._joined) > 1:
            self._joined = [Sample(*map(np.concatenate, zip(*self._joined, strict=True)))]
        return self._joined[0] if self._joined else None

    def _join_ticks(self) -> Sample:
        seen, rewards, ages, slots, last, continuous, discrete = zip(*self._ticks, strict=True)
        parts = []
        for sensor, values in zip(self._spec.sensors, zip(*seen, strict=True), strict=False):
            frames = np.concatenate(values)
            flat = frames.reshape(len(frames), frames.size // len(frames))
            parts.append(flat[:, flat.shape[1] - kept_size(sensor) :])
        return Sample(
            np.concatenate(parts, axis=1, dtype=np.float32),
            np.concatenate(rewards),
            np.concatenate(ages),
            np.concatenate(slots),
            np.repeat(last, [*map(len, slots)]),
            np.concatenate(continuous),
            np.concatenate(discrete),
        )

    def state(self) -> State:
        sample = self.sample()
        return sample._asdict() if sample else {}

    def restore(self, state: State) -> None:
        self.clear()
        if state:
            self._joined = [Sample(**state)]
            self.size = len(state["slots"])
