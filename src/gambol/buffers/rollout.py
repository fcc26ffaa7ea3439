"""On-policy experience.

Rows are logged as they arrive, at almost no cost, and become transitions only when an update is due:
sorted by agent, each decision is followed by the row that holds its reward and next observation. So every
observation is stored once, and agents may decide on any ticks.
"""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from gambol.buffers.episodes import GOING, TERMINATED, TRUNCATED, Tracked, closed_steps
from gambol.buffers.groups import GroupMembers, Timeline
from gambol.buffers.table import Selection, Table
from gambol.core.specs import BehaviorSpec
from gambol.core.steps import Rows
from gambol.core.types import Array, State

# A spent row has been learned from, and stays only as a group-mate of rows that have not.
_FOR_GROUPS = {"group": np.zeros((), np.int64), "tick": np.zeros((), np.int64), "spent": np.zeros((), bool)}


class Groups(NamedTuple):
    """Each agent's group, for a batch.

    Attributes:
        company: the members of each group, over the batch's R rows.
        decisions: [R, ...] columns, for every row.
        reward: [T] the sum of all its members' own rewards.
    """

    company: GroupMembers
    decisions: dict[str, Array]
    reward: Array


class RolloutData(NamedTuple):
    """T transitions over R rows. Each agent's transitions are adjacent and in order of time.

    Attributes:
        observations: [R, *shape] for each sensor. They are valid only while the batch is being taken.
        source: [T] the row that each action was chosen from. It led to row `source + 1`.
        ids: [T] the agent.
        ages: [T] decisions taken earlier in the episode.
        mask: [T, choices] bool, the allowed choices.
        decisions: [T, ...] columns, as given to `record`.
        reward: [T] the agent's own reward for the action.
        group_reward: [T] its group's.
        terminated: [T] bool, the task ended.
        ended: [T] bool, it ended or was cut short.
        last: [T] bool, the next transition does not continue this one.
        open_ids: the agents whose episodes go on, whether or not they have transitions here.
        groups: set if the rollout is `grouped`. Some rows are then included only as members of a group.
        inputs: [R, size] a tensor of the rows as the networks take them, if the learner has converted them all.
    """

    observations: tuple[Selection, ...]
    source: Array
    ids: Array
    ages: Array
    mask: Array
    decisions: dict[str, Array]
    reward: Array
    group_reward: Array
    terminated: Array
    ended: Array
    last: Array
    open_ids: Array
    groups: Groups | None = None
    inputs: Any = None


def carry_over(rollout: RolloutData, ids: Array, values: Array, latest: Array) -> tuple[Array, Array]:
    """What each agent takes into the next update, as ids in order and their values.

    Args:
        ids: [A] the agents that brought a value to this one.
        values: [A, ...] those values. An agent whose episode goes on keeps its own if it has no transition here.
        latest: [N, ...] the value after the last transition of each agent that has one, in order of id.
    """
    waiting = np.isin(ids, np.setdiff1d(rollout.open_ids, rollout.ids))
    known = np.concatenate([ids[waiting], np.unique(rollout.ids)])
    order = known.argsort()
    return known[order], np.concatenate([values[waiting], latest])[order]


class Rollout:
    """The experience gathered since the last update.

    Without a `horizon`, every transition is ready as soon as its outcome is known. With one, transitions
    become ready in whole segments, which close after that many steps or at the end of the episode.
    """

    def __init__(
        self,
        spec: BehaviorSpec,
        blank_decision: Mapping[str, Array],
        horizon: int | None,
        *,
        grouped: bool = False,
        size: int = 0,
        make_table: Callable[[Mapping[str, Array], int, list[str]], Table] | None = None,
    ) -> None:
        """`size` is the number of transitions that an update will take.

        `make_table` makes another kind of `Table`, and is also told which columns hold observations and decisions.
        """
        self.ready = self._tick = 0
        self._grouped = grouped
        self._horizon = horizon
        self._awaiting = 0
        self._sensors = [f"observation{index}" for index in range(len(spec.sensors))]
        self._decisions = list(blank_decision)
        blanks = (np.zeros(sensor.shape, sensor.dtype) for sensor in spec.sensors)
        blank_row: dict[str, Array] = {
            "id": np.zeros((), np.int64),
            "age": np.zeros((), np.int64),
            "kind": np.full((), GOING, np.int8),
            "reward": np.zeros((), np.float32),
            "group_reward": np.zeros((), np.float32),
            "mask": np.ones(spec.actions.choices, bool),
            **dict(zip(self._sensors, blanks, strict=True)),
            **blank_decision,
            **(_FOR_GROUPS if grouped else {}),
        }
        large = self._sensors + self._decisions
        self._table = make_table(blank_row, 2 * size, large) if make_table else Table(blank_row, 2 * size)

    def observe(self, tick: Tracked) -> None:
        if len(tick.lost):
            self.cut(tick.lost)
        if self._grouped:
            self._tick += 1
        if ended := tick.ended:
            self._append(ended.rows, ended.lengths)
            self._table.fill_last(len(ended.lengths), {"kind": ended.endings})
        self._awaiting = len(tick.ages)
        self._append(tick.deciding, tick.ages)
        self.ready += closed_steps(tick, self._horizon or 1)

    def record(self, decisions: Mapping[str, Array]) -> None:
        """Note what was decided for the deciding rows that were observed last."""
        if self._awaiting:
            self._table.fill_last(self._awaiting, decisions)
        self._awaiting = 0

    def cut(self, ids: Array | None = None) -> None:
        """Close these agents' open episodes (or all), as truncations at their latest observation."""
        newest_first = self._table["id"][::-1]
        agents, first = np.unique(newest_first, return_index=True)
        if ids is not None:
            first = first[np.isin(agents, ids)]
        latest = len(self._table) - 1 - first
        latest = latest[self._table["kind"][latest] == GOING]
        self._table["kind"][latest] = TRUNCATED
        self.ready += int((self._table["age"][latest] % (self._horizon or 1)).sum())
        self._awaiting = 0

    @contextlib.contextmanager
    def taking(self) -> Iterator[RolloutData]:
        """The ready transitions, which are removed only if the block finishes."""
        order = np.argsort(self._table["id"], kind="stable")
        ids, ages, kinds = (self._table[name][order] for name in ("id", "age", "kind"))
        # An agent's rows stay from the last one at which a segment closed, unless its episode is over.
        closes = (kinds != GOING) | (ages % (self._horizon or 1) == 0)
        newest = np.append(ids[1:] != ids[:-1], True)
        positions = np.arange(len(order))
        stop = np.minimum.accumulate(np.where(newest, positions, len(order))[::-1])[::-1]
        closings = np.cumsum(closes)
        stays = (kinds == GOING) & (closings[stop] == closings)
        leads = (kinds == GOING) & ~stays
        needed = leads | np.roll(leads, 1)
        if self._grouped:
            leads &= ~self._table["spent"][order]
            needed[:] = True

        taken = order[needed]
        source = np.flatnonzero(leads[needed])
        outcome = source + 1
        before, after, table = taken[source], taken[outcome], self._table
        endings = table["kind"][after]
        last = ~leads[needed][outcome]
        if self._horizon:
            last |= closes[needed][outcome]
        groups = None
        kept = stays
        if self._grouped:
            timeline = Timeline(ids, table["group"][taken], table["tick"][taken], ages, kinds == GOING)
            decisions = {name: table[name][taken] for name in self._decisions}
            groups = Groups(timeline.company(), decisions, timeline.pooled(table["reward"][taken], source))
            kept = stays | timeline.needed_for(stays)
        yield RolloutData(
            observations=tuple(Selection(self._table[name], taken) for name in self._sensors),
            source=source,
            ids=table["id"][before],
            ages=table["age"][before],
            mask=table["mask"].take(before, 0),
            decisions={name: Selection(table[name], before)[:] for name in self._decisions},
            reward=table["reward"][after],
            group_reward=table["group_reward"][after],
            terminated=endings == TERMINATED,
            ended=endings != GOING,
            last=last,
            open_ids=ids[stays & newest],
            groups=groups,
        )
        if self._grouped:
            self._table["spent"][order] = ~stays
        self._table.keep(np.sort(order[kept]))
        self.ready = 0

    def _append(self, rows: Rows, ages: Array) -> None:
        values = {"id": rows.ids, "age": ages, "reward": rows.reward}
        for index, name in enumerate(self._sensors):
            values[name] = rows.observations[index]
        if rows.mask is not None:
            values["mask"] = rows.mask
        if rows.group_reward is not None:
            values["group_reward"] = rows.group_reward
        if self._grouped:
            values["tick"] = np.array(self._tick)
            if rows.group is not None:
                values["group"] = rows.group
        self._table.append(len(ages), values)

    def state(self) -> State:
        return {"ready": self.ready, "awaiting": self._awaiting, "tick": self._tick, "rows": self._table.state()}

    def restore(self, state: State) -> None:
        self.ready = state["ready"]
        self._awaiting = state["awaiting"]
        self._tick = state.get("tick", 0)
        self._table.restore(state["rows"])
