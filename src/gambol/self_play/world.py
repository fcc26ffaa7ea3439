"""Which team is learning, and the ratings. Behaviours share the rotation, so a game may be asymmetric."""

import logging
from statistics import fmean

from gambol.buffers.episodes import Episodes
from gambol.core.steps import Actions, Steps
from gambol.core.teams import teams_in
from gambol.core.types import Array, State
from gambol.evaluation.ratings import rating_gain
from gambol.self_play.opponents import Opponents
from gambol.training.behavior_trainer import BehaviorTrainer

log = logging.getLogger(__name__)

_ENOUGH_TO_TELL = 200  # Episodes of each team.
_SCORING = "A result is the sign of the last step's reward: end each game with +1 for the winner and -1 for the loser."


def _rated(ended: Episodes) -> Array:
    """The results that count: not those cut short, nor those of an agent whose group plays on."""
    results: Array = ended.results[ended.whole & ended.rows.terminated]
    return results


class SelfPlay:
    """The learners see only the learning team, so any learner will do."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self.rivals: dict[str, Opponents] = {}
        self._teams: list[int] = []  # The first is learning.
        self._tallies: dict[str, list[int]] = {}  # Each team's losses, draws and wins.
        self._warned = False

    def enrol(self, trainer: BehaviorTrainer) -> None:
        if not trainer.config.self_play:
            trainer.rating = None
        elif trainer.name not in self.rivals:
            trainer.rating = trainer.config.self_play.initial_elo if trainer.rating is None else trainer.rating
            self.rivals[trainer.name] = Opponents(trainer, self._seed)

    def divert(self, name: str, steps: Steps) -> Steps:
        """What this behaviour's learner is to see of a tick. Its opponents get the rest."""
        if name not in self.rivals:
            return steps
        self._teams += [team for team in teams_in(steps) if team not in self._teams]
        if not self._teams:
            return steps
        own, ended = self.rivals[name].divert(steps, self._teams[0])
        for team, episodes in ended.items():
            self._tally(team, _rated(episodes))
        return own

    def complete(self, actions: dict[str, Actions]) -> dict[str, Actions]:
        """The learners' actions, with the opponents' in their places."""
        for name, rivals in self.rivals.items():
            if self._teams and (answer := rivals.complete(actions.get(name), self._teams[0])):
                actions[name] = answer
        return actions

    def rate(self, trainer: BehaviorTrainer, ended: Episodes) -> None:
        """What the learner gains, its opponents lose. So playing a copy of itself changes nothing."""
        if trainer.rating is None or not len(results := _rated(ended)):
            return
        self._tally(self._teams[0], results)
        faced = [(each, other.snapshot) for each in self.rivals.values() for other in each.opponents.values()]
        opponents = [each.pool.find(step) or each.trainer for each, step in faced]
        if not opponents:
            return
        gain = rating_gain(trainer.rating - fmean(each.rating or 0.0 for each in opponents), results)
        trainer.rating += gain
        for each in opponents:
            each.rating = (each.rating or 0.0) - gain / len(opponents)
            if not isinstance(each, BehaviorTrainer):
                each.record(results)

    def _tally(self, team: int, results: Array) -> None:
        tally = self._tallies.setdefault(str(team), [0, 0, 0])
        tally[:] = (count + int((results == index / 2).sum()) for index, count in enumerate(tally))

    def advance(self) -> bool:
        """Do what is due between ticks. True says that another team is to learn, so the world must be reset."""
        if not self._teams:
            return False
        for rivals in self.rivals.values():
            rivals.advance()
        self._review_outcomes()
        learning = self._learners(self._teams[0])
        if learning and all(each.trainer.steps - each.turn_began < each.config.steps_for_a_team for each in learning):
            return False
        turn = next((index for index, team in enumerate(self._teams) if index and self._learners(team)), 0)
        if not turn:
            if learning and len(self._teams) == 1:
                self._warn(
                    "The agents that have self_play are all on one team, so none meets a past self. Set it for both "
                    "sides, on different teams: by Team Id in Unity, or by env.agents for PettingZoo."
                )
            return False
        self._teams = self._teams[turn:] + self._teams[:turn]
        for rivals in self.rivals.values():
            rivals.change_team()
        log.debug(f"Team {self._teams[0]} is now learning.")
        return True

    def _learners(self, team: int) -> list[Opponents]:
        return [each for each in self.rivals.values() if team in each.teams and not each.trainer.finished]

    def _review_outcomes(self) -> None:
        if self._warned or len(self._tallies) != 2 or min(map(sum, self._tallies.values())) < _ENOUGH_TO_TELL:
            return
        losses, draws, wins = (fmean(each[kind] / sum(each) for each in self._tallies.values()) for kind in range(3))
        if abs(wins - losses) > 0.15:
            self._warn(
                f"The outcomes are not zero-sum: the teams win {wins:.0%} of their games and lose {losses:.0%}, so "
                f"the rating means little. {_SCORING}"
            )
        elif draws == 1:
            self._warn(f"Every game so far has counted as a draw, so the rating cannot move. {_SCORING}")

    def _warn(self, message: str) -> None:
        if not self._warned:
            self._warned = True
            log.warning(message)

    def abandon_episodes(self) -> None:
        for rivals in self.rivals.values():
            for opponent in rivals.opponents.values():
                opponent.abandon_episodes()

    def state(self) -> State:
        rivals = {name: each.state() for name, each in self.rivals.items()}
        return {"rivals": rivals, "teams": self._teams, "tallies": self._tallies, "warned": self._warned}

    def restore(self, state: State) -> bool:
        """False if self-play has been turned on or off for some behaviour, whose open episodes then cannot go on."""
        saved = state.get("rivals", {})
        for name in saved.keys() & self.rivals.keys():
            self.rivals[name].restore(saved[name])
        if saved and self.rivals:
            self._teams, self._tallies, self._warned = state["teams"], state["tallies"], state["warned"]
        return bool(saved.keys() == self.rivals.keys())
