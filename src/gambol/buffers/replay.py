"""Off-policy experience.

A row is what one agent saw on one tick, with the action and reward that led there and a link to its row before.
So each observation is stored once, agents may decide on any ticks, and a row never changes once written, which
lets checkpoints share whole blocks of them. Rows go by serial numbers that never wrap.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np

from gambol.buffers.episodes import GOING, TERMINATED, Tracked
from gambol.core.errors import DamagedError
from gambol.core.per_agent import PerAgent
from gambol.core.specs import BehaviorSpec
from gambol.core.steps import Actions, Rows
from gambol.core.types import Array, Chunk, State

log = logging.getLogger(__name__)

NONE = -1  # In place of a serial number.
_BLOCK_BYTES = 4 << 20
_MOST_BLOCKS = 256


class ReplayRows(NamedTuple):
    """B stretches of experience, each of up to N steps.

    Attributes:
        observations: one [B, *shape] array for each sensor, which the first action answered.
        mask: [B, choices] bool, the choices that it had.
        actions: that action. Continuous values lie between -1 and 1.
        rewards: [B, N], zero past the end of the stretch.
        steps: [B] its length.
        next_observations, next_mask: where it led.
        terminated: [B] bool, the task ended there. A time limit is no end.
    """

    observations: tuple[Array, ...]
    mask: Array
    actions: Actions
    rewards: Array
    steps: Array
    next_observations: tuple[Array, ...]
    next_mask: Array
    terminated: Array


def sensor_column(index: int) -> str:
    """The name of the column that holds this sensor's observations."""
    return f"observation{index}"


def _blank_row(spec: BehaviorSpec) -> dict[str, Array]:
    return {
        "previous": np.zeros((), np.int64),
        "age": np.zeros((), np.int32),  # -1 for a row that was lost.
        "ending": np.zeros((), np.int8),
        "reward": np.zeros((), np.float32),
        "continuous": np.zeros(spec.actions.continuous, np.float32),
        "discrete": np.zeros(len(spec.actions.branches), np.int32),
        "mask": np.zeros(spec.actions.choices, bool),
        **{sensor_column(index): np.zeros(each.shape, each.dtype) for index, each in enumerate(spec.sensors)},
    }


def unstacked(spec: BehaviorSpec, frames: Sequence[int]) -> BehaviorSpec:
    pairs = zip(spec.sensors, chain(frames, repeat(1)), strict=False)
    sensors = (replace(each, shape=(each.shape[0] // count, *each.shape[1:])) for each, count in pairs)
    return BehaviorSpec(tuple(sensors), spec.actions)


def row_bytes(spec: BehaviorSpec) -> int:
    """The memory for one row, with the link that is worked out from it."""
    return sum(blank.nbytes for blank in _blank_row(spec).values()) + 8


class Replay:
    """The newest `size` rows.

    Attributes:
        total: the serial number of the next row.
        columns: by name, [capacity, ...] arrays. A row lies at its serial number modulo that. `restore` makes new ones.
        mirrors: by column, functions that give its rows from a copy elsewhere.
    """

    def __init__(self, spec: BehaviorSpec, size: int, frames: Sequence[int] = (), goal_info: int = 0) -> None:
        """`frames` says how many observations are stacked in each of the first sensors. Only the newest is stored.

        `goal_info` is the width of that column, where the task has one.
        """
        spec = unstacked(spec, frames)
        self._frames = frames
        self._depths = [each.shape[0] for each in spec.sensors]
        self._blank, self._size = _blank_row(spec), size
        if goal_info:
            self._blank["goal_info"] = np.zeros(goal_info, np.float32)
        self._sensors = [sensor_column(index) for index in range(len(spec.sensors))]
        self.mirrors: dict[str, Callable[[Array], Any]] = {}
        self._latest = PerAgent(np.int64(NONE))
        self._pending = {name: PerAgent(self._blank[name]) for name in Actions._fields if self._blank[name].size}
        self._allocate(max(min(_BLOCK_BYTES // row_bytes(spec), size // 4), size // _MOST_BLOCKS, 1))

    def _allocate(self, block: int) -> None:
        # A block more than the size, so that the oldest block in use is still whole when it is saved.
        self._block, self.capacity = block, (-(-self._size // block) + 1) * block
        self.columns = {name: np.zeros((self.capacity, *each.shape), each.dtype) for name, each in self._blank.items()}
        self._next = np.zeros(self.capacity, np.int64)
        self._chunks: dict[int, Chunk] = {}
        self.total = self._floor = self._linked = 0
        self._has_holes = False

    @property
    def oldest(self) -> int:
        return max(self.total - self._size, self._floor)

    def __len__(self) -> int:
        return self.total - self.oldest

    def column(self, name: str, serials: Array) -> Array:
        return self.columns[name].take(serials % self.capacity, 0)

    def observe(self, tick: Tracked) -> None:
        if ended := tick.ended:
            self._append(ended.rows, ended.lengths, ended.slots, ended.endings)
        if len(tick.ages) == 1 and tick.slots[0] < len(self._latest.values):
            self._append_one(tick.deciding, tick.ages.item(), tick.slots.item())
        elif len(tick.ages):
            self._append(tick.deciding, tick.ages, tick.slots, GOING)

    def record(self, slots: Array, actions: Actions) -> None:
        """Note what these agents do. It is stored with the row that it leads to."""
        for name, pending in self._pending.items():
            pending[slots] = getattr(actions, name)

    def _append(self, rows: Rows, ages: Array, slots: Array, ending: Array | int) -> None:
        columns, first = self.columns, self.total
        self.total += len(ages)
        serials, start = np.arange(first, self.total), first % self.capacity
        places = slice(start, start + len(ages)) if start + len(ages) <= self.capacity else serials % self.capacity
        previous = self._latest[slots]
        if np.count_nonzero(ages) < len(ages):
            previous[ages == 0] = NONE
        columns["previous"][places] = previous
        self._latest[slots] = serials
        columns["age"][places], columns["ending"][places] = ages, ending
        for name, pending in self._pending.items():
            columns[name][places] = pending[slots]
        self._write(rows, places)

    def _append_one(self, rows: Rows, age: int, slot: int) -> None:
        """The same for one deciding agent in a known slot. Plain indexes take a fraction of the time of arrays."""
        columns, latest, place = self.columns, self._latest.values, self.total % self.capacity
        columns["previous"][place] = latest[slot] if age else NONE
        latest[slot] = self.total
        self.total += 1
        columns["age"][place], columns["ending"][place] = age, GOING
        for name, pending in self._pending.items():
            columns[name][place] = pending.values[slot]
        self._write(rows, slice(place, place + 1))

    def _write(self, rows: Rows, places: Array | slice) -> None:
        columns = self.columns
        columns["reward"][places] = rows.reward if rows.group_reward is None else rows.reward + rows.group_reward
        if columns["mask"].size:
            columns["mask"][places] = True if rows.mask is None else rows.mask
        if "goal_info" in columns:
            columns["goal_info"][places] = np.nan if rows.goal_info is None else rows.goal_info
        for index, values in enumerate(rows.observations):
            depth = self._depths[index]
            columns[self._sensors[index]][places] = values if values.shape[1] == depth else values[:, -depth:]

    def _link(self) -> None:
        """Catch up with the forward links, which only stretches of several steps need."""
        serials = np.arange(max(self._linked, self.oldest), self.total)
        previous, self._linked = self.column("previous", serials), self.total
        self._next[serials % self.capacity] = NONE
        held = previous >= self.oldest
        self._next[previous[held] % self.capacity] = serials[held]

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        """[count] rows that end a transition, uniformly with replacement. Empty if there is none."""
        oldest = self.oldest
        for tries in (count + count // 4 + 8, 8 * count + 64):
            serials = (rng.random(tries) * (self.total - oldest)).astype(np.int64) + oldest
            if len(usable := serials[self.ends_transition(serials)]) >= count:
                return usable[:count]
        return self.draw_from_all(rng, count)

    def draw_from_all(self, rng: np.random.Generator, count: int) -> Array:
        """The slow way to `draw`, for when few rows end a transition."""
        usable = self.serials()
        return rng.choice(usable, count) if len(usable) else usable

    def serials(self) -> Array:
        """All the rows that end a transition, oldest first. Rows are numbered as they come, and never change."""
        serials = np.arange(self.oldest, self.total)
        usable: Array = serials[self.ends_transition(serials)]
        return usable

    def holds(self, serials: Array) -> bool:
        """Whether all of these are among its `serials`."""
        within = serials.dtype.kind in "iu" and bool(((serials >= self.oldest) & (serials < self.total)).all())
        return within and bool(self.ends_transition(serials).all())

    def ends_transition(self, serials: Array) -> Array:
        """[B] bool. An episode's first row does not, nor one whose row before is gone."""
        previous = self.column("previous", serials)
        usable: Array = previous >= self.oldest
        return usable & (self.column("age", previous) >= 0) if self._has_holes else usable

    def follow(self, serials: Array, length: int) -> Array:
        """[B, length]: these rows and those after them in their episodes. The last is repeated once they run out."""
        if length == 1:
            return serials[:, None]
        self._link()
        path = np.empty((len(serials), length), np.int64)
        path[:, 0] = serials
        for step in range(1, length):
            path[:, step] = np.maximum(self._next[path[:, step - 1] % self.capacity], path[:, step - 1])
        return path

    def sequences(self, serials: Array, length: int) -> tuple[Array, Array]:
        """For each of these transitions, the stretch of its episode that holds it, cut at multiples of `length`.

        Returns the rows that end the stretches' transitions, laid end to end, and which of those begin a stretch.
        """
        for _ in range(length - 1):
            earlier = self.column("previous", serials)
            inside = ((self.column("age", serials) - 1) % length > 0) & self.ends_transition(earlier)
            serials = np.where(inside & (earlier >= self.oldest), earlier, serials)
        path = self.follow(serials, length)
        fresh = np.diff(path, axis=1, prepend=NONE) > 0
        return path[fresh], np.broadcast_to(np.arange(length) == 0, path.shape)[fresh]

    def observations(self, serials: Array) -> tuple[Array, ...]:
        """What these rows saw, with their stacks put together again."""
        places = serials % self.capacity
        seen = [
            self.mirrors[name](serials) if name in self.mirrors else self.columns[name].take(places, 0)
            for name in self._sensors
        ]
        for _ in range(max(self._frames, default=1) - 1):
            serials = np.where(serials >= self.oldest, self.column("previous", serials), NONE)
            for index, frames in enumerate(self._frames):
                if frames > 1:
                    earlier = self.column(self._sensors[index], serials)
                    earlier[serials < self.oldest] = 0
                    seen[index] = np.concatenate([earlier, seen[index]], axis=1)
        return tuple(seen)

    def gather(self, path: Array, rewards: Array | None = None, terminated: Array | None = None) -> ReplayRows:
        """The transitions along [B, N] rows from `follow`, with other [B, N] rewards and ends if they are given."""
        rewards = self.column("reward", path) if rewards is None else rewards
        terminated = self.column("ending", path) == TERMINATED if terminated is None else terminated
        first, steps = path[:, 0], np.ones(len(path), np.int64)
        last, ended = first, terminated[:, 0]
        if path.shape[1] > 1:
            goes_on = np.logical_and.accumulate((path[:, 1:] != path[:, :-1]) & ~terminated[:, :-1], axis=1)
            steps += goes_on.sum(axis=1)
            rewards = rewards * (np.arange(path.shape[1]) < steps[:, None])
            last, ended = (each[np.arange(len(path)), steps - 1] for each in (path, terminated))
        start = self.column("previous", first)
        actions = Actions(self.column("continuous", first), self.column("discrete", first))
        now, later = ((self.observations(rows), self.column("mask", rows)) for rows in (start, last))
        return ReplayRows(*now, actions, rewards, steps, *later, ended)

    def _rows(self, block: int) -> State:
        start = block * self._block % self.capacity
        count = min(self._block, self.total - block * self._block)
        return {name: column[start : start + count] for name, column in self.columns.items()}

    def state(self) -> State:
        blocks = range(self.oldest // self._block, self.total // self._block)
        self._chunks = {block: self._chunks.get(block) or Chunk(partial(self._rows, block)) for block in blocks}
        return {
            "total": self.total,
            "oldest": self.oldest,
            "block": self._block,
            "chunks": list(self._chunks.values()),
            "tail": self._rows(blocks.stop),
            "latest": self._latest.values,
            "pending": {name: pending.values for name, pending in self._pending.items()},
        }

    def restore(self, state: State) -> None:
        """The size may have changed since. A damaged chunk costs only its own rows."""
        self._allocate(state["block"])
        self.total, self._floor, self._latest.values = state["total"], state["oldest"], state["latest"]
        for name, pending in self._pending.items():
            pending.values = state["pending"][name]
        for block, chunk in enumerate([*state["chunks"], Chunk(lambda: state["tail"])], self._floor // self._block):
            if block < self.oldest // self._block:
                continue
            try:
                rows = chunk.read()
                self._chunks[block] = Chunk(partial(self._rows, block), chunk.digest)
            except DamagedError as error:
                log.warning(f"{error}. The replay goes on without those {self._block:,} of its {len(self):,} rows.")
                rows = {"previous": NONE, "age": -1}
            for name, column in self._rows(block).items():
                if name in rows and np.shape(rows[name])[1:] in (column.shape[1:], ()):
                    column[:] = rows[name]
                else:
                    column[:] = np.nan if name == "goal_info" else 0
        self._chunks.pop(self.total // self._block, None)
        self._has_holes = bool((self.columns["age"] < 0).any())
