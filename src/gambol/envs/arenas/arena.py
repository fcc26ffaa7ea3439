"""A task as a world: its episodes, parameters, rewards between decisions, and saved state."""

import contextlib
import inspect
import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from gambol.core.errors import InputError, WorldError, suggest
from gambol.core.samplers import Sampler
from gambol.core.steps import SUCCESS, Actions, Rows, Steps, Tick
from gambol.core.types import Array, State
from gambol.core.world import Goals
from gambol.envs.arenas.kit.task import Outcome, Task
from gambol.envs.env_errors import blaming

_LONGEST_WAIT = 100_000


class Arena:
    def __init__(
        self, name: str, kind: type[Task], areas: int | None = None, settings: Mapping[str, Any] | None = None
    ) -> None:
        """`settings` holds constant values of parameters, and the task's own arguments."""
        self.name, settings = name, dict(settings or {})
        arguments = list(inspect.signature(kind).parameters)[1:]
        for key in settings.keys() - {*arguments, *kind.parameters}:
            raise InputError(f"{name} has no parameter {key!r}. {suggest(key, [*arguments, *kind.parameters])}")
        given = {key: settings.pop(key) for key in kind.parameters if key in settings}
        with self._blaming():
            self.task = task = kind(count := areas or kind.areas, **settings)
        task.values = {key: np.full(count, float(each.default)) for key, each in task.parameters.items()}
        self._samplers = {key: Sampler("constant", (float(each.default),)) for key, each in task.parameters.items()}
        for key, value in given.items():
            if not isinstance(value, Real):
                raise InputError(f"{name}: {key} must be a number, but is {value!r}.")
            self.set_parameters({key: Sampler("constant", (float(value),))})
        self.specs = dict(task.behaviors)
        self.has_expert, self.keys = kind.expert is not Task.expert, task.keys
        spec = next(iter(self.specs.values()))
        self._nobody, self._areas = Rows.empty(spec), np.arange(count, dtype=np.int64)
        self._ids = np.arange(count * task.agents, dtype=np.int64)
        self._rng = np.random.default_rng(0)
        self._age = np.zeros(count, np.int64)
        self._owed, self._shared = np.zeros((2, len(self._ids)), np.float32)
        self._present = np.ones(len(self._ids), bool)
        if len(task.teams) not in (0, task.agents):
            raise InputError(f"{name} has {task.agents} agents in an area, so `teams` needs that many entries.")
        self._teams = np.tile(np.array(task.teams, np.int64), count)
        sides, side = np.unique(task.teams, return_inverse=True)
        self._groups = (self._areas[:, None] * len(sides) + side + 1).ravel()
        self._asked = np.zeros(len(self._ids), np.int64)  # The behaviour that each agent waits on, or -1.
        self._held = Actions.zeros(spec.actions, len(self._ids))
        # Whether every agent decides on every tick, which saves the selecting.
        self._lockstep = len(self.specs) == 1

    def _blaming(self) -> contextlib.AbstractContextManager[None]:
        return blaming(lambda: f"The arena {self.name}")

    def check_parameter(self, key: str, sampler: Sampler) -> None:
        """Only a Gaussian may stray past the bounds, and be clipped."""
        if key not in self.task.parameters:
            raise InputError(f"{self.name} has no parameter {key!r}. {suggest(key, self.task.parameters)}")
        _, low, high = self.task.parameters[key]
        for value in sampler.numbers[:1] if sampler.kind == "gaussian" else sampler.numbers:
            slack = 1e-6 * abs(value)  # The wire rounds.
            if not (math.isfinite(value) and low - slack <= value <= high + slack):
                raise InputError(f"{self.name}: {key} must be a number from {low:g} to {high:g}, but is {value:g}.")

    def set_parameters(self, parameters: Mapping[str, Sampler]) -> None:
        for key, sampler in parameters.items():
            self.check_parameter(key, sampler)
        self._samplers |= parameters

    def reset(self, seed: int) -> Tick:
        self._rng, self._owed[:], self._shared[:] = np.random.default_rng(seed), 0, 0
        with self._blaming():
            self._begin(self._areas)
            everyone = self._everyone()
            everyone.mask = self.task.allowed()
            return self._deal(self._nobody, None, everyone)

    def step(self, actions: Mapping[str, Actions]) -> Tick:
        for index, name in enumerate(self.specs):
            if name in actions:
                rows = slice(None) if self._lockstep else self._asked == index
                self._held.continuous[rows], self._held.discrete[rows] = actions[name]
        with self._blaming():
            for _ in range(_LONGEST_WAIT):
                outcome = self.task.advance(self._held, self._rng)
                self._owed += outcome.reward
                if outcome.group_reward is not None:
                    if not self.task.teams:
                        raise InputError(f"{self.name} gives a group_reward, so it needs `teams` to say who shares it.")
                    self._shared += outcome.group_reward
                if not isinstance(outcome.terminated, np.ndarray):
                    outcome = outcome._replace(terminated=np.full(len(self._areas), bool(outcome.terminated)))
                leaving = outcome.left is not None and (outcome.left & self._present).any()
                if outcome.ready is None or leaving or (outcome.ready | outcome.terminated).any():
                    return self._report(outcome)
        raise WorldError(f"No area of {self.name} was `ready` for a decision in {_LONGEST_WAIT:,} steps.")

    def _everyone(self) -> Rows:
        """Copies, since rows outlive the tick, in the types that the sensors have."""
        pairs = zip(self.task.observe(slice(None)), self._nobody.observations, strict=True)
        rows = Rows(self._ids, tuple(np.array(values, blank.dtype) for values, blank in pairs), self._owed.copy())
        if self.task.teams:
            rows.team = self._teams
        if len(set(self.task.teams)) < len(self.task.teams):
            rows.group = self._groups
        if rows.group is not None or self._shared.any():
            rows.group_reward = self._shared.copy()
        return rows

    def _report(self, outcome: Outcome) -> Tick:
        task, ended, cast = self.task, self._nobody, None
        self._age += 1 if outcome.ready is None else outcome.ready
        deciding, done = self._everyone(), outcome.terminated | (self._age >= task.limit)
        if outcome.left is not None:
            done |= (outcome.left | ~self._present).reshape(len(done), -1).all(axis=1)
        if len(over := done.nonzero()[0]) or outcome.left is not None:
            ended, cast = self._endings(deciding, outcome, done), self._cast()
        if len(over):
            self._begin(over)
            rows = self._rows_of(over)
            for whole, fresh in zip(deciding.observations, task.observe(over), strict=True):
                whole[rows] = fresh
            deciding.reward[rows] = 0
            if deciding.group_reward is not None:
                deciding.group_reward[rows] = 0
        deciding.mask = task.allowed()
        self._lockstep &= outcome.ready is None and outcome.left is None
        if not self._lockstep:
            asked = self._present & (True if outcome.ready is None else (outcome.ready | done).repeat(task.agents))
            deciding = deciding.select(asked)
        self._owed[deciding.ids] = self._shared[deciding.ids] = 0
        return self._deal(ended, cast, deciding)

    def _endings(self, everyone: Rows, outcome: Outcome, done: Array) -> Rows:
        """The rows of the agents that leave, and of those in the [A] bool areas that are done."""
        left = np.zeros(len(self._ids), bool) if outcome.left is None else outcome.left
        ended = everyone.select(np.flatnonzero((done.repeat(self.task.agents) | left) & self._present))
        areas, self._present[ended.ids] = ended.ids // self.task.agents, False
        ended.truncated = ~(outcome.terminated[areas] | left[ended.ids])
        reported = {**outcome.statistics, **({} if outcome.success is None else {SUCCESS: outcome.success})}
        ended.extras = {
            name: np.where(done[areas], values[areas].astype(np.float64), np.nan) for name, values in reported.items()
        }
        return ended

    def _rows_of(self, areas: Array) -> Array:
        rows: Array = self._ids.reshape(len(self._areas), -1)[areas].ravel()
        return rows

    def _cast(self) -> Array | None:
        return None if (casting := self.task.casting()) is None else casting.repeat(len(self._ids) // len(casting))

    def _deal(self, ended: Rows, earlier_cast: Array | None, deciding: Rows) -> Tick:
        """The tick, with each row under its behaviour."""
        cast = self._cast()
        if not self._lockstep:
            self._asked[:] = -1
            self._asked[deciding.ids] = 0 if cast is None else cast[deciding.ids]
        if cast is None:
            return {next(iter(self.specs)): Steps(ended, deciding)}
        earlier = (cast if earlier_cast is None else earlier_cast)[ended.ids]
        return {
            name: Steps(ended.select(earlier == index), deciding.select(cast[deciding.ids] == index))
            for index, name in enumerate(self.specs)
        }

    def _begin(self, areas: Array) -> None:
        self._age[areas], self._present[self._rows_of(areas)] = 0, True
        for key, (_, low, high) in self.task.parameters.items():
            self.task.values[key][areas] = np.minimum(
                np.maximum(self._samplers[key].draw(self._rng, len(areas)), low), high
            )
        self.task.begin(areas, self._rng)

    def expert(self, ids: Array) -> Actions:
        if (actions := self.task.expert()) is None:
            raise InputError(f"{self.name} has no scripted player. Evaluate a run, or add --random.")
        return Actions(actions.continuous[ids], actions.discrete[ids])

    def picture(self) -> tuple[Array, float]:
        if (canvas := self.task.draw()) is None:
            raise InputError(f"{self.name} has no picture. Give its task a `draw` method.")
        return canvas.finish(), self.task.seconds

    def goals(self) -> Goals:
        if (goals := self.task.goals) is None:
            raise InputError(f"{self.name} cannot judge other goals than its own. Remove learner.hindsight.")
        return goals

    def _arrays(self) -> dict[str, Array]:
        own = {"age": self._age, "owed": self._owed, "asked": self._asked, **self._held._asdict()}
        own |= {"shared": self._shared, "present": self._present}
        kept = {f"task.{key}": value for key, value in vars(self.task).items() if isinstance(value, np.ndarray)}
        return own | kept | {f"parameter.{key}": value for key, value in self.task.values.items()}

    def state(self) -> State:
        arrays = {key: value.copy() for key, value in self._arrays().items()}
        numbers = {
            key: value
            for key, value in vars(self.task).items()
            if isinstance(value, int | float | np.number | np.bool_)
        }
        return {"arrays": arrays, "numbers": numbers, "lockstep": self._lockstep, "rng": self._rng.bit_generator.state}

    def restore(self, state: State) -> bool:
        saved, arrays = state.get("arrays", {}), self._arrays()
        if any(key not in saved or saved[key].shape != each.shape for key, each in arrays.items()):
            return False
        for key, values in saved.items():
            if key in arrays and arrays[key].dtype == values.dtype and arrays[key].flags.writeable:
                arrays[key][...] = values  # In place, since other attributes may be views of it.
            else:
                setattr(self.task, key.removeprefix("task."), values.copy())
        vars(self.task).update(state["numbers"])
        self._lockstep, self._rng.bit_generator.state = state["lockstep"], state["rng"]
        return True

    def close(self) -> None:
        """There is nothing to release."""
