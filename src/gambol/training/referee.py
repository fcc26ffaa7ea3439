"""The result of each game that one side plays."""

from dataclasses import dataclass, field

import numpy as np

from gambol.core.steps import Rows, Tick
from gambol.core.types import Array

_Agent = tuple[str, int]


@dataclass
class _Game:
    members: set[_Agent] = field(default_factory=set)
    moves: int = 0
    result: float | None = None
    cut_short: bool = False


class Referee:
    """A game is a group's, whatever its members' behaviours, or else a lone agent's.

    Its result is the sign of the last rewards together, even if it ends before this side's first move. One that is cut
    short, or reaches `cut_at` moves, is a draw.
    """

    def __init__(self, cut_at: int | None = None) -> None:
        self._cut_at = cut_at
        self._games: list[_Game] = []  # In the order in which they began.
        self._open: dict[int | _Agent, _Game] = {}
        self._keys: dict[_Agent, int | _Agent] = {}
        self.decided = 0  # How many, from the first on, have their results.

    def _enter(self, name: str, rows: Rows) -> list[tuple[_Agent, int | _Agent]]:
        groups, entered = [0] * len(rows) if rows.group is None else rows.group.tolist(), []
        for number, group in zip(rows.ids.tolist(), groups, strict=True):
            key = self._keys.setdefault((name, number), group or (name, number))
            if key not in self._open:
                self._games.append(self._open.setdefault(key, _Game()))
            entered.append(((name, number), key))
        return entered

    def _leave(self, agent: _Agent) -> None:
        if game := self._open.get(self._keys.pop(agent, agent)):
            game.members.discard(agent)

    def observe(self, tick: Tick) -> None:
        last: dict[int | _Agent, list[tuple[float, bool]]] = {}
        for name, (ended, _, lost) in tick.items():
            rewards = ended.reward if ended.group_reward is None else ended.reward + ended.group_reward
            for (agent, key), *end in zip(self._enter(name, ended), rewards, ended.terminated, strict=True):
                last.setdefault(key, []).append(tuple(end))
                self._leave(agent)
            for number in lost.tolist():
                self._leave((name, number))
        for key, game in list(self._open.items()):
            if not game.members and key not in last:  # It vanished with its simulator.
                self._games = [each for each in self._games if each is not game]
                del self._open[key]
            elif not game.members:
                rewards, terminated = np.array(last[key]).T
                self._close(self._open.pop(key), float(rewards.sum()), cut_short=not terminated.any())
        moving = set()
        for name, steps in tick.items():
            for agent, key in self._enter(name, steps.deciding):
                self._open[key].members.add(agent)
                moving.add(key)
        for key in moving:
            (game := self._open[key]).moves += 1
            if self._cut_at and game.moves > self._cut_at:
                self._close(game, 0.0, cut_short=True)
                self._open[key] = _Game(game.members)
                self._games.append(self._open[key])
        while self.decided < len(self._games) and self._games[self.decided].result is not None:
            self.decided += 1

    @staticmethod
    def _close(game: _Game, reward: float, *, cut_short: bool) -> None:
        game.result, game.cut_short = 0.5 if cut_short else 0.5 + 0.5 * float(np.sign(reward)), cut_short

    def results(self, count: int) -> Array:
        """[count] at most, of the first games to begin. Counting the first to end would favour short ones."""
        return np.array([game.result for game in self._games[: min(count, self.decided)]])

    def cut_short(self, count: int) -> int:
        return sum(game.cut_short for game in self._games[:count])
