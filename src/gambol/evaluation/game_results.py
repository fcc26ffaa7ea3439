"""The result of each game that one side plays."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gambol.buffers.equal_shares import EqualShares
from gambol.core.steps import Rows, Tick
from gambol.core.types import Array

_Agent = tuple[str, int]


@dataclass
class _Game:
    members: set[_Agent] = field(default_factory=set)
    moves: int = 0


class _Outcome(NamedTuple):
    result: float
    cut_short: bool


class GameResults:
    """Tracks one side's games. A game belongs to a group, across behaviours, or to an agent that has no group.

    Its result is the sign of the sum of the last rewards, even if it ends before this side's first move. A game that is
    cut short, or reaches `cut_at` moves, is a draw.
    """

    def __init__(self, games: int, cut_at: int | None = None) -> None:
        self._cut_at = cut_at
        self._outcomes = EqualShares[_Outcome](games)
        self._open: dict[int | _Agent, _Game] = {}
        self._keys: dict[_Agent, int | _Agent] = {}
        self.done = False  # Each copy has played its share of the games.
        self._has_news = False

    def _enter(self, name: str, rows: Rows) -> list[tuple[_Agent, int | _Agent]]:
        """Each row's agent and the key of its game. Games that are new are opened."""
        groups = [0] * len(rows) if rows.group is None else rows.group.tolist()
        entered = []
        for number, group in zip(rows.ids.tolist(), groups, strict=True):
            key = self._keys.setdefault((name, number), group or (name, number))
            entered.append(((name, number), key))
        keys = dict.fromkeys(key for _, key in entered)
        begun = [key for key in keys if key not in self._open]
        self._open |= {key: _Game() for key in begun}
        self._outcomes.begin([*begun])
        return entered

    def _leave(self, agent: _Agent) -> None:
        key = self._keys.pop(agent, agent)
        if game := self._open.get(key):
            game.members.discard(agent)

    def observe(self, tick: Tick) -> None:
        self._outcomes.tick()
        last: dict[int | _Agent, list[tuple[float, bool]]] = {}
        for name, (ended, _, lost) in tick.items():
            rewards = ended.reward if ended.group_reward is None else ended.reward + ended.group_reward
            entered = self._enter(name, ended)
            for (agent, key), reward, is_terminal in zip(entered, rewards, ended.terminated, strict=True):
                last.setdefault(key, []).append((reward, is_terminal))
                self._leave(agent)
            for number in lost.tolist():
                self._leave((name, number))
        for key, game in list(self._open.items()):
            if not game.members and key not in last:  # Its agents were lost with their simulator.
                self._outcomes.end(key, None)
                del self._open[key]
            elif not game.members:
                rewards, terminated = np.array(last[key]).T
                del self._open[key]
                self._close(key, float(rewards.sum()), cut_short=not terminated.any())
        moving = set()
        for name, steps in tick.items():
            for agent, key in self._enter(name, steps.deciding):
                self._open[key].members.add(agent)
                moving.add(key)
        for key in moving:
            game = self._open[key]
            game.moves += 1
            if self._cut_at and game.moves > self._cut_at:
                self._close(key, 0.0, cut_short=True)
                self._outcomes.begin([key])
                game.moves = 0
        if self._has_news:
            self.done = self._outcomes.done
            self._has_news = False

    def _close(self, key: int | _Agent, reward: float, *, cut_short: bool) -> None:
        result = 0.5 if cut_short else 0.5 + 0.5 * float(np.sign(reward))
        self._outcomes.end(key, _Outcome(result, cut_short))
        self._has_news = True

    def results(self) -> Array:
        """At most `games` results: 1 for a win, 0.5 for a draw and 0 for a loss."""
        return np.array([each.result for each in self._outcomes.results()])

    def cut_short(self) -> int:
        return sum(each.cut_short for each in self._outcomes.results())
