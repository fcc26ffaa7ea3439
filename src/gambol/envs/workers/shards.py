"""Whole worlds, each in a worker, as one: arenas, PettingZoo games and Unity builds."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gambol.core.errors import InputError, WorldError
from gambol.core.samplers import Sampler
from gambol.core.seeds import derive_seed
from gambol.core.specs import BehaviorSpec
from gambol.core.steps import IDS_PER_WORKER, Actions, ActionSplitter, Rows, Steps, Tick
from gambol.core.types import State
from gambol.core.world import GoalDirected, Goals, News, Parameterized, Reporting, Restorable, Statistic, World
from gambol.envs.workers.packing import packed
from gambol.envs.workers.worker_pool import Command, WorkerPool, WorkerSettings

_Answer = tuple[Tick, dict[str, BehaviorSpec], list[Statistic]]


class _Shard:
    """Runs one world in a worker, and offsets its ids so that they differ from the other shards'."""

    def __init__(self, open_world: Callable[[], World], index: int) -> None:
        self._world = open_world()
        self._index = index
        self._specs_sent: set[str] = set()
        # Looked up once, since `isinstance` is slow for a protocol.
        self._news: Callable[[], News] = lambda: News([], False)
        if isinstance(self._world, Reporting):
            self._news = self._world.news
        self.close = self._world.close

    def greeting(self) -> dict[str, BehaviorSpec]:
        return dict(self._world.specs)

    def set_parameters(self, parameters: Mapping[str, Sampler]) -> None:
        if isinstance(self._world, Parameterized):
            self._world.set_parameters(parameters)

    def reset(self, seed: int) -> _Answer:
        return self._answer(self._world.reset(seed))

    def step(self, actions: Mapping[str, Actions]) -> _Answer:
        return self._answer(self._world.step(actions))

    def _answer(self, tick: Tick) -> _Answer:
        offset = self._index * IDS_PER_WORKER

        def moved(rows: Rows) -> Rows:
            group = rows.group
            if group is not None:
                group = np.where(group, group + offset, 0)  # 0 means no group.
            return replace(rows, ids=rows.ids + offset, group=group)

        new = {name: spec for name, spec in self._world.specs.items() if name not in self._specs_sent}
        self._specs_sent.update(new)
        statistics = self._news().statistics
        if self._index:  # "Latest" would flicker between shards, so only the first one's counts.
            statistics = [each for each in statistics if each.aggregation != "latest"]
        tick = {name: Steps(moved(each.ended), moved(each.deciding), each.lost + offset) for name, each in tick.items()}
        return tick, new, statistics

    def goals(self) -> Goals:
        if not isinstance(self._world, GoalDirected):
            raise InputError("This environment cannot judge other goals than its own. Remove learner.hindsight.")
        return self._world.goals()

    def state(self) -> State | None:
        return self._world.state() if isinstance(self._world, Restorable) else None

    def restore(self, state: State | None) -> bool:
        return state is not None and isinstance(self._world, Restorable) and self._world.restore(state)


class ShardedWorld:
    """The shards step together, so the bits do not depend on where they run.

    With `consecutive_seeds` they get the run's seed and those after it, as Unity players do.
    """

    def __init__(
        self,
        name: str,
        openers: Sequence[Callable[[], World]],
        worker_settings: WorkerSettings,
        *,
        consecutive_seeds: bool = False,
    ) -> None:
        self.specs: dict[str, BehaviorSpec] = {}
        self._worker_pool = WorkerPool(worker_settings, self._restart_commands)
        self._consecutive = consecutive_seeds
        self._parameters: Mapping[str, Sampler] = {}
        self._seed = self._restarts = 0
        self._asking: list[dict[str, int]] = [{} for _ in openers]
        self._open: list[defaultdict[str, set[int]]] = [defaultdict(set) for _ in openers]
        self._statistics: list[Statistic] = []
        self._fresh: dict[int, _Answer] = {}  # From workers that were replaced between two ticks.
        try:
            for index, opener in enumerate(openers):
                served = packed(name, partial(_Shard, opener, index))
                self._worker_pool.workers.append(worker_settings.factory(f"Worker {index}", served))
            for specs in self._worker_pool.greetings():
                self._add_specs(specs)
        except BaseException:
            self.close()
            raise

    def _add_specs(self, specs: Mapping[str, BehaviorSpec]) -> None:
        for name, spec in specs.items():
            if not self.specs.setdefault(name, spec).fits(spec):
                raise WorldError(f"Behavior {name!r} has {spec} in one worker, and {self.specs[name]} in another.")

    def _restart_commands(self, index: int) -> list[Command]:
        self._restarts += 1
        return [("set_parameters", self._parameters), ("reset", derive_seed(self._seed, "restart", self._restarts))]

    def _ask_between_ticks(self, commands: Sequence[Command]) -> list[Any]:
        answers = self._worker_pool.ask(commands)
        self._fresh |= {index: answers[index] for index in self._worker_pool.replaced}
        return [None if index in self._fresh else answer for index, answer in enumerate(answers)]

    def set_parameters(self, parameters: Mapping[str, Sampler]) -> None:
        self._parameters = dict(parameters)
        self._ask_between_ticks([("set_parameters", self._parameters)] * len(self._open))

    def reset(self, seed: int) -> Tick:
        self._seed = seed
        self._fresh = {}
        for agents in self._open:
            agents.clear()
        indexes = range(len(self._open))
        if self._consecutive:
            seeds = [seed + index for index in indexes]
        else:
            seeds = [derive_seed(seed, "shard", index) for index in indexes]
        return self._join(self._worker_pool.ask([("reset", each) for each in seeds]))

    def step(self, actions: Mapping[str, Actions]) -> Tick:
        splitter = ActionSplitter(actions)
        commands: list[Command] = []
        for index, asking in enumerate(self._asking):
            own = {name: splitter.take(name, count) for name, count in asking.items()}
            if index in self._fresh:  # It has only just been reset, so it gets a command that changes nothing.
                commands.append(("greeting",))
            else:
                commands.append(("step", own))
        answers = self._worker_pool.ask(commands)
        for index in self._fresh.keys() - {*self._worker_pool.replaced}:
            answers[index] = self._fresh[index]
        return self._join(answers)

    def _join(self, answers: list[_Answer]) -> Tick:
        parts: defaultdict[str, list[Steps]] = defaultdict(list)
        for index in sorted({*self._worker_pool.replaced, *self._fresh}):
            for name, agents in self._open[index].items():
                no_rows = Rows.empty(self.specs[name])
                parts[name].append(Steps(no_rows, no_rows, np.array(sorted(agents), np.int64)))
            self._open[index].clear()
        self._fresh = {}
        for index, (tick, specs, statistics) in enumerate(answers):
            self._add_specs(specs)
            self._statistics += statistics
            self._asking[index] = {name: len(steps.deciding) for name, steps in tick.items() if len(steps.deciding)}
            for name, steps in tick.items():
                self._open[index][name].difference_update(steps.lost.tolist(), steps.ended.ids.tolist())
                self._open[index][name].update(steps.deciding.ids.tolist())
                parts[name].append(steps)
        return {name: Steps.join(each) for name, each in parts.items()}

    def news(self) -> News:
        statistics, self._statistics = self._statistics, []
        return News(statistics, False)

    def goals(self) -> Goals:
        goals: Goals = self._worker_pool.ask_first("goals")
        return goals

    def state(self) -> State:
        shards = self._ask_between_ticks([("state",)] * len(self._open))
        opened = [{name: np.array(sorted(ids), np.int64) for name, ids in each.items()} for each in self._open]
        return {"shards": shards, "open": opened, "asking": self._asking, "counts": [self._seed, self._restarts]}

    def restore(self, state: State) -> bool:
        shards = state.get("shards", ())
        if len(shards) != len(self._open) or not all(self._ask_between_ticks([("restore", each) for each in shards])):
            return False
        self._open = []
        for saved in state["open"]:
            agents = {name: set(ids.tolist()) for name, ids in saved.items()}
            self._open.append(defaultdict(set, agents))
        self._asking = state["asking"]
        self._seed, self._restarts = state["counts"]
        return True

    def close(self) -> None:
        self._worker_pool.close()
