"""Seating a world's agents in fixed places, which is what other libraries expect."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gambol.core.checks import check_steps
from gambol.core.errors import InputError, WorldError, suggest
from gambol.core.spaces import Codec
from gambol.core.steps import Actions, Rows, Tick
from gambol.core.world import World

log = logging.getLogger(__name__)

_MOST_TICKS = 10_000  # To wait for one agent while others keep asking.


@dataclass
class Seat:
    """One place, and what has happened in it since the last step began.

    Attributes:
        agent: the id of its agent, or None between two episodes.
        observation: the newest one that waits for an action.
        final: the last observation of an episode that ended, and `terminated` how.
        ready: it has asked for a decision.
    """

    behavior: str
    team: int
    agent: int | None
    observation: Any = None
    mask: Any = None
    reward: float = 0.0
    group_reward: float = 0.0
    final: Any = None
    terminated: bool = False
    ready: bool = False
    action: Actions | None = field(default=None, repr=False)
    last_agent: int | None = None


class AgentSlots:
    """Steps a world until every seat has a new decision to make.

    An agent that asks again while others have not repeats its action, and its rewards add up.
    """

    def __init__(
        self,
        world: World,
        seed: int,
        *,
        agents: int | None = None,
        behavior: str | None = None,
        can_reseed: bool = False,
    ) -> None:
        """Seats the agents of the first decisions or, given a number of `agents`, waits for that many."""
        self._world, self._behavior, self._can_reseed = world, behavior, can_reseed
        self.seats: list[Seat] = []
        self.codecs: dict[str, Codec] = {}
        self._by_agent: dict[tuple[str, int], Seat] = {}
        self._tick: Tick = {}
        self._agent_slots = self._untouched = True
        self._seed = seed
        self._warned: set[str] = set()
        try:
            self._read(world.reset(seed))
            for _ in range(_MOST_TICKS):
                if len(self.seats) >= (agents or 1):
                    break
                self._advance()
            if behavior is not None and not self.seats:
                raise InputError(f"The scene has no behavior {behavior!r}. {suggest(behavior, world.specs)}")
            if len(self.seats) != (agents or len(self.seats) or 1):
                raise InputError(f"The scene has {len(self.seats)} agents, not {agents or 1}. Change agents to match.")
        except BaseException:
            world.close()
            raise
        self._agent_slots = False

    def only_codec(self) -> Codec:
        if len(self.codecs) > 1:
            self.close()
            raise InputError(f"The scene has the behaviors {list(self.codecs)}. Choose one with behavior=NAME.")
        return next(iter(self.codecs.values()))

    def reset(self, seed: int | None) -> None:
        """Start every episode afresh, unless they have only just started and no seed would change them."""
        if self._untouched and not (self._can_reseed and seed is not None):
            return
        self._seed = self._seed + 1 if seed is None else seed
        self._by_agent.clear()
        for seat in self.seats:
            seat.agent, seat.ready, seat.action = None, False, None
        self._read(self._world.reset(self._seed))
        self._wait(self.seats, to_restart=True)
        self._untouched = True

    def step(self, actions: Sequence[tuple[Seat, Actions]], *, to_restart: bool = True) -> None:
        """Act for these seats. With `to_restart`, one whose episode ends is waited for until it has a new one."""
        for seat, action in actions:
            seat.action, seat.ready, seat.final, seat.reward, seat.group_reward = action, False, None, 0.0, 0.0
        self._untouched = False
        self._wait([seat for seat, _ in actions], to_restart=to_restart)

    def episodes_just_began(self) -> None:
        self._untouched = True

    def _wait(self, seats: Sequence[Seat], *, to_restart: bool) -> None:
        for _ in range(_MOST_TICKS):
            if all(seat.ready or (seat.final is not None and not to_restart) for seat in seats):
                return
            if any(seat.ready and seat.final is None and self._is_asking(seat) for seat in seats):
                self._warn("Some agents decide more often than others, so they repeat their actions while waiting.")
            self._advance()
        raise WorldError(
            f"An agent has asked for no decision in {_MOST_TICKS:,} steps of the others. Where agents leave for good, "
            "use make_parallel_env, or `gambol train`."
        )

    def _is_asking(self, seat: Seat) -> bool:
        return seat.behavior in self._tick and seat.agent in self._tick[seat.behavior].deciding.ids

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            log.warning(message)

    def _advance(self) -> None:
        actions = {
            name: self._actions(name, steps.deciding) for name, steps in self._tick.items() if len(steps.deciding)
        }
        self._read(self._world.step(actions))

    def _actions(self, name: str, rows: Rows) -> Actions:
        """An agent that has been given no action does nothing: zeros, or its first allowed choices."""
        spec = self._world.specs[name].actions
        actions = Actions(
            np.zeros((len(rows), spec.continuous), np.float32), np.zeros((len(rows), len(spec.branches)), np.int64)
        )
        for branch, choices in enumerate(spec.branch_slices if rows.mask is not None else ()):
            actions.discrete[:, branch] = np.asarray(rows.mask)[:, choices].argmax(axis=1)
        for row, agent in enumerate(rows.ids.tolist()):
            if (seat := self._by_agent.get((name, agent))) and seat.action:
                actions.continuous[row], actions.discrete[row] = (part[0] for part in seat.action)
        return actions

    def _read(self, tick: Tick) -> None:
        self._tick = tick
        for name, steps in tick.items():
            if self._behavior not in (None, name):
                continue
            check_steps(name, self._world.specs[name], steps)
            for agent in steps.lost.tolist():
                if seat := self._by_agent.pop((name, agent), None):
                    self._end(seat, seat.observation, terminated=False)
            for row, agent in enumerate(steps.ended.ids.tolist()):
                if seat := self._by_agent.pop((name, agent), None):
                    _earn(seat, steps.ended, row)
                    self._end(seat, _observation(steps.ended, row), terminated=bool(steps.ended.terminated[row]))
            self._seat_deciding(name, steps.deciding)

    def _end(self, seat: Seat, observation: Any, *, terminated: bool) -> None:
        if seat.final is None:
            seat.final, seat.terminated = observation, terminated
        seat.agent, seat.ready, seat.action = None, False, None

    def _seat_deciding(self, name: str, rows: Rows) -> None:
        ids = rows.ids.tolist()
        # An agent that kept its id gets its own seat back before a newcomer can take it.
        own = {seat.last_agent: seat for seat in self.seats if seat.agent is None and seat.behavior == name}
        for row in sorted(range(len(ids)), key=lambda row: ids[row] not in own):
            seat = self._by_agent.get((name, ids[row]))
            if seat:
                _earn(seat, rows, row)
            elif seat := own.get(ids[row]) or self._free_seat(name, 0 if rows.team is None else int(rows.team[row])):
                seat.agent = seat.last_agent = ids[row]
                self._by_agent[name, ids[row]] = seat
            else:
                self._warn(
                    "An agent appeared after the places were counted, and stays idle. Set agents to wait for it."
                )
                continue
            seat.observation, seat.ready = _observation(rows, row), True
            seat.mask = np.ones(self.codecs[name].spec.actions.choices, bool) if rows.mask is None else rows.mask[row]

    def _free_seat(self, name: str, team: int) -> Seat | None:
        free = next((seat for seat in self.seats if (seat.agent, seat.behavior, seat.team) == (None, name, team)), None)
        if free is None and self._agent_slots:
            self.seats.append(free := Seat(name, team, None))
            if name not in self.codecs:
                self.codecs[name] = Codec.of(self._world.specs[name])
        return free

    def close(self) -> None:
        self._world.close()


def _observation(rows: Rows, row: int) -> Any:
    parts = {f"obs_{index}": np.array(each[row]) for index, each in enumerate(rows.observations)}
    return parts["obs_0"] if len(parts) == 1 else parts


def _earn(seat: Seat, rows: Rows, row: int) -> None:
    if seat.final is None:  # After that, rewards belong to an episode that the caller has not begun.
        seat.reward += float(rows.reward[row])
        seat.group_reward += 0.0 if rows.group_reward is None else float(rows.group_reward[row])


def seat_info(seat: Seat) -> dict[str, Any]:
    return {"group_reward": seat.group_reward, **({"action_mask": seat.mask.astype(np.int8)} if seat.mask.size else {})}
