"""Gives each of a world's agents a fixed slot, because other libraries expect a fixed set of agents."""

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
class Slot:
    """One agent's fixed position in the batch, and what has happened to it since the last step began.

    Attributes:
        agent: the id of its agent, or None between two episodes.
        observation: the newest one that waits for an action.
        final: the last observation of an episode that has ended, or None.
        terminated: that episode terminated, and was not truncated.
        ready: it has asked for a decision.
        last_agent: the id of its most recent agent, which gets this slot back if it returns.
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

    def release(self) -> None:
        """Detach the agent. Its rewards and final observation stay for the caller to read."""
        self.agent = None
        self.ready = False
        self.action = None

    def clear_outcome(self) -> None:
        """Forget the rewards and the final observation of the last step."""
        self.final = None
        self.reward = self.group_reward = 0.0


class AgentSlots:
    """Steps a world until every slot has a new decision to make.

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
        """Makes a slot for each agent that decides first or, given a number of `agents`, waits for that many."""
        self._world = world
        self._behavior = behavior
        self._can_reseed = can_reseed
        self.slots: list[Slot] = []
        self.codecs: dict[str, Codec] = {}
        self._by_agent: dict[tuple[str, int], Slot] = {}
        self._tick: Tick = {}
        self._adding_slots = True
        self._just_reset = True
        self._seed = seed
        self._warned: set[str] = set()
        fewest = agents or 1
        try:
            self._read(world.reset(seed))
            for _ in range(_MOST_TICKS):
                if len(self.slots) >= fewest:
                    break
                self._advance()
            if behavior is not None and not self.slots:
                raise InputError(f"The scene has no behavior {behavior!r}. {suggest(behavior, world.specs)}")
            if not self.slots or (agents and len(self.slots) != agents):
                raise InputError(f"The scene has {len(self.slots)} agents, not {fewest}. Change agents to match.")
        except BaseException:
            world.close()
            raise
        self._adding_slots = False

    def only_codec(self) -> Codec:
        if len(self.codecs) > 1:
            self.close()
            raise InputError(f"The scene has the behaviors {list(self.codecs)}. Choose one with behavior=NAME.")
        return next(iter(self.codecs.values()))

    def reset(self, seed: int | None) -> None:
        """Start every episode afresh, unless they have only just started and no seed would change them."""
        if not self._just_reset or (self._can_reseed and seed is not None):
            self._restart(seed)
        for slot in self.slots:
            slot.clear_outcome()

    def _restart(self, seed: int | None) -> None:
        if seed is None:
            self._seed += 1
        else:
            self._seed = seed
        self._by_agent.clear()
        for slot in self.slots:
            slot.release()
        self._read(self._world.reset(self._seed))
        self._wait(self.slots, to_restart=True)
        self._just_reset = True

    def step(self, actions: Sequence[tuple[Slot, Actions]], *, to_restart: bool = True) -> None:
        """Act for these slots. With `to_restart`, one whose episode ends is waited for until it has a new one."""
        for slot, action in actions:
            slot.action = action
            slot.ready = False
            slot.clear_outcome()
        self._just_reset = False
        self._wait([slot for slot, _ in actions], to_restart=to_restart)

    def episodes_just_began(self) -> None:
        self._just_reset = True

    def _wait(self, slots: Sequence[Slot], *, to_restart: bool) -> None:
        for _ in range(_MOST_TICKS):
            if all(slot.ready or (slot.final is not None and not to_restart) for slot in slots):
                return
            if any(slot.ready and slot.final is None and self._is_asking(slot) for slot in slots):
                self._warn("Some agents decide more often than others, so they repeat their actions while waiting.")
            self._advance()
        raise WorldError(
            f"An agent has asked for no decision in {_MOST_TICKS:,} steps of the others. Where agents leave for good, "
            "use make_parallel_env, or `gambol train`."
        )

    def _is_asking(self, slot: Slot) -> bool:
        return slot.behavior in self._tick and slot.agent in self._tick[slot.behavior].deciding.ids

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
        actions = Actions.zeros(spec, len(rows))
        if rows.mask is not None:
            for branch, choices in enumerate(spec.branch_slices):
                actions.discrete[:, branch] = np.asarray(rows.mask)[:, choices].argmax(axis=1)
        for row, agent in enumerate(rows.ids.tolist()):
            slot = self._by_agent.get((name, agent))
            if slot and slot.action:
                actions.continuous[row] = slot.action.continuous[0]
                actions.discrete[row] = slot.action.discrete[0]
        return actions

    def _read(self, tick: Tick) -> None:
        self._tick = tick
        for name, steps in tick.items():
            if self._behavior not in (None, name):
                continue
            check_steps(name, self._world.specs[name], steps)
            for agent in steps.lost.tolist():
                if slot := self._by_agent.pop((name, agent), None):
                    self._end(slot, slot.observation, terminated=False)
            for row, agent in enumerate(steps.ended.ids.tolist()):
                if slot := self._by_agent.pop((name, agent), None):
                    _add_rewards(slot, steps.ended, row)
                    self._end(slot, _observation(steps.ended, row), terminated=bool(steps.ended.terminated[row]))
            self._read_deciding(name, steps.deciding)

    def _end(self, slot: Slot, observation: Any, *, terminated: bool) -> None:
        if slot.final is None:
            slot.final = observation
            slot.terminated = terminated
        slot.release()

    def _read_deciding(self, name: str, rows: Rows) -> None:
        ids = rows.ids.tolist()
        # An agent that kept its id gets its own slot back before a newcomer can take it.
        previous = {slot.last_agent: slot for slot in self.slots if slot.agent is None and slot.behavior == name}
        for row in sorted(range(len(ids)), key=lambda row: ids[row] not in previous):
            agent = ids[row]
            slot = self._by_agent.get((name, agent))
            if slot:
                _add_rewards(slot, rows, row)
            else:
                team = 0 if rows.team is None else int(rows.team[row])
                slot = previous.get(agent) or self._free_slot(name, team)
                if slot is None:
                    self._warn(
                        "An agent appeared after the places were counted, and stays idle. Set agents to wait for it."
                    )
                    continue
                slot.agent = slot.last_agent = agent
                self._by_agent[name, agent] = slot
            slot.observation = _observation(rows, row)
            slot.ready = True
            if rows.mask is None:
                slot.mask = np.ones(self.codecs[name].spec.actions.choices, bool)
            else:
                slot.mask = rows.mask[row]

    def _free_slot(self, name: str, team: int) -> Slot | None:
        for slot in self.slots:
            if slot.agent is None and slot.behavior == name and slot.team == team:
                return slot
        if not self._adding_slots:
            return None
        slot = Slot(name, team, None)
        self.slots.append(slot)
        if name not in self.codecs:
            self.codecs[name] = Codec.of(self._world.specs[name])
        return slot

    def close(self) -> None:
        self._world.close()


def _observation(rows: Rows, row: int) -> Any:
    parts = {f"obs_{index}": np.array(each[row]) for index, each in enumerate(rows.observations)}
    if len(parts) == 1:
        return parts["obs_0"]
    return parts


def _add_rewards(slot: Slot, rows: Rows, row: int) -> None:
    if slot.final is None:  # After that, rewards belong to an episode that the caller has not begun.
        slot.reward += float(rows.reward[row])
        if rows.group_reward is not None:
            slot.group_reward += float(rows.group_reward[row])


def slot_info(slot: Slot) -> dict[str, Any]:
    info: dict[str, Any] = {"group_reward": slot.group_reward}
    if slot.mask.size:
        info["action_mask"] = slot.mask.astype(np.int8)
    return info
