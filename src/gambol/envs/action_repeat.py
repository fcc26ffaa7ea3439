"""Action repeat, for any world."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from gambol.buffers.episodes import EpisodeTracker
from gambol.core.per_agent import PerAgent
from gambol.core.specs import BehaviorSpec
from gambol.core.steps import Actions, Rows, Steps, Tick
from gambol.core.types import Array, State
from gambol.core.world import Restorable, World, WorldWrapper


class _Repeater:
    """One behaviour's agents: the action that each holds, the repeats left, and the rewards not yet shown."""

    def __init__(self, spec: BehaviorSpec, times: int) -> None:
        self._spec = spec.actions
        self._times = times
        self._tracker = EpisodeTracker()
        self._left = PerAgent(np.int64(0))
        self._owed = PerAgent(np.zeros(2, np.float32))
        self._held = (
            PerAgent(np.zeros(spec.actions.continuous, np.float32)),
            PerAgent(np.zeros(len(spec.actions.branches), np.int64)),
        )
        self.waiting: Array = np.zeros(0, np.int64)  # The slots of the world's deciding rows.

    def filter(self, steps: Steps) -> Steps:
        tick = self._tracker.observe(steps)
        ended = self._paid(tick.ended.rows, tick.ended.slots) if tick.ended else steps.ended.select(slice(0))
        rows = steps.deciding
        slots = tick.slots
        self._owed[slots[tick.ages == 0]] = 0
        asks = (tick.ages == 0) | (self._left[slots] == 0)
        if rows.mask is not None:  # An action that has become forbidden is not repeated.
            offsets = [choices.start for choices in self._spec.branch_slices]
            asks |= ~np.take_along_axis(rows.mask, self._held[1][slots] + offsets, 1).all(axis=1)
        self._left[slots[asks]] = 0
        rows = self._paid(rows, slots)
        self.waiting = slots.copy()
        self._owed[slots[asks]] = 0
        return Steps(ended, rows.select(asks), steps.lost)

    def _paid(self, rows: Rows, slots: Array) -> Rows:
        """The rows, with all the rewards since each agent's last decision. It adds theirs to the running totals."""
        group = np.zeros_like(rows.reward) if rows.group_reward is None else rows.group_reward
        owed = self._owed[slots] + np.column_stack([rows.reward, group])
        self._owed[slots] = owed
        has_group_reward = rows.group_reward is not None or owed[:, 1].any()
        group_reward = owed[:, 1] if has_group_reward else None
        return replace(rows, reward=owed[:, 0], group_reward=group_reward)

    def answer(self, actions: Actions | None) -> Actions:
        slots = self.waiting
        self.waiting = self.waiting[:0]
        if actions is not None:
            asked = slots[self._left[slots] == 0]
            self._held[0][asked], self._held[1][asked] = actions
            self._left[asked] = self._times
        self._left[slots] = self._left[slots] - 1
        return Actions(*(held[slots] for held in self._held))

    def state(self) -> State:
        arrays = [each.values for each in (self._left, self._owed, *self._held)]
        return {"tracker": self._tracker.state(), "waiting": self.waiting, "arrays": arrays}

    def restore(self, state: State) -> None:
        self._tracker.restore(state["tracker"])
        self.waiting = state["waiting"]
        for each, values in zip((self._left, self._owed, *self._held), state["arrays"], strict=True):
            each.values = values


class ActionRepeat(WorldWrapper):
    """Asks for one decision in every `times` of each agent's, and answers the others itself."""

    def __init__(self, world: World, times: int) -> None:
        super().__init__(world)
        self._times = times
        self._repeaters: dict[str, _Repeater] = {}

    def reset(self, seed: int) -> Tick:
        self._repeaters = {}
        return self._filter(self.inner.reset(seed))

    def step(self, actions: Mapping[str, Actions]) -> Tick:
        while True:
            answers = {}
            for name, repeater in self._repeaters.items():
                if len(repeater.waiting):
                    answers[name] = repeater.answer(actions.get(name))
            tick = self._filter(self.inner.step(answers))
            actions = {}
            if not answers or any(len(part) for steps in tick.values() for part in steps):
                return tick

    def _filter(self, tick: Tick) -> Tick:
        for name in tick.keys() - self._repeaters.keys():
            self._repeaters[name] = _Repeater(self.specs[name], self._times)
        return {name: self._repeaters[name].filter(steps) for name, steps in tick.items()}

    def state(self) -> State:
        inner = self.inner.state() if isinstance(self.inner, Restorable) else None
        return {"inner": inner, "repeaters": {name: each.state() for name, each in self._repeaters.items()}}

    def restore(self, state: State) -> bool:
        if not (isinstance(self.inner, Restorable) and state.get("inner") and self.inner.restore(state["inner"])):
            return False
        self._repeaters = {name: _Repeater(self.specs[name], self._times) for name in state["repeaters"]}
        for name, each in self._repeaters.items():
            each.restore(state["repeaters"][name])
        return True
