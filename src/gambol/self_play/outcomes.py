"""Counting each team's results, to warn when the rating cannot mean much."""

import logging
from statistics import fmean

from gambol.buffers.episodes import Episodes
from gambol.core.types import Array, State

log = logging.getLogger(__name__)

_ENOUGH_TO_TELL = 200  # Episodes of each team.
_LARGEST_IMBALANCE = 0.15
_SCORING = "A result is the sign of the last step's reward: end each game with +1 for the winner and -1 for the loser."


def rated_results(ended: Episodes) -> Array:
    """The results that count: not those cut short, nor those of an agent whose group plays on."""
    results: Array = ended.results[ended.whole & ended.rows.terminated]
    return results


class Outcomes:
    def __init__(self) -> None:
        self._tallies: dict[str, list[int]] = {}  # Each team's losses, draws and wins.
        self._warned = False

    def add(self, team: int, results: Array) -> None:
        tally = self._tallies.setdefault(str(team), [0, 0, 0])
        for index, result in enumerate((0, 0.5, 1)):
            tally[index] += int((results == result).sum())

    def review(self) -> None:
        tallies = self._tallies.values()
        if self._warned or len(tallies) != 2 or min(map(sum, tallies)) < _ENOUGH_TO_TELL:
            return
        losses, draws, wins = (fmean(each[kind] / sum(each) for each in tallies) for kind in range(3))
        if abs(wins - losses) > _LARGEST_IMBALANCE:
            self.warn_once(
                f"The outcomes are not zero-sum: the teams win {wins:.0%} of their games and lose {losses:.0%}, so "
                f"the rating means little. {_SCORING}"
            )
        elif draws == 1:
            self.warn_once(f"Every game so far has counted as a draw, so the rating cannot move. {_SCORING}")

    def warn_once(self, message: str) -> None:
        if not self._warned:
            self._warned = True
            log.warning(message)

    def state(self) -> State:
        return {"tallies": self._tallies, "warned": self._warned}

    def restore(self, state: State) -> None:
        self._tallies, self._warned = state["tallies"], state["warned"]
