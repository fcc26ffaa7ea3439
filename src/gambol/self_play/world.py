"""A world in which past selves play every team but the learning one. Behaviours share the rotation of teams."""

import logging
from collections.abc import Callable, Mapping
from statistics import fmean

from gambol.buffers.episodes import Episodes
from gambol.core.steps import Actions, Steps, Tick
from gambol.core.teams import teams_in
from gambol.core.types import State
from gambol.core.world import World, WorldWrapper
from gambol.evaluation.ratings import rating_gain
from gambol.self_play.opponents import Opponents, Trainer
from gambol.self_play.outcomes import Outcomes, rated_results
from gambol.self_play.pool import Snapshot

log = logging.getLogger(__name__)


class SelfPlayWorld(WorldWrapper):
    """`state` is the inner world's. The opponents' is apart, since it is kept even when the world's cannot be."""

    def __init__(self, inner: World, seed: int, trainers: Callable[[], Mapping[str, Trainer]]) -> None:
        """`trainers` gives one for each trained behaviour that the inner world has shown so far."""
        super().__init__(inner)
        self._seed, self._trainers = seed, trainers
        self._opponents: dict[str, Opponents] = {}
        self._teams: list[int] = []  # The first is learning.
        self._outcomes = Outcomes()
        self._enrol()

    def _enrol(self) -> None:
        for name, trainer in self._trainers().items():
            if trainer.config.self_play and name not in self._opponents:
                self._opponents[name] = Opponents(trainer, self._seed)

    def reset(self, seed: int) -> Tick:
        for opponents in self._opponents.values():
            for opponent in opponents.by_team.values():
                opponent.abandon_episodes()
        return self._learners_share(self.inner.reset(seed))

    def step(self, actions: Mapping[str, Actions]) -> Tick:
        everyones = dict(actions)
        for name, opponents in self._opponents.items() if self._teams else ():
            if merged := opponents.merge(actions.get(name), self._teams[0]):
                everyones[name] = merged
        return self._learners_share(self.inner.step(everyones))

    def _learners_share(self, tick: Tick) -> Tick:
        self._enrol()
        return {name: self._split(name, steps) for name, steps in tick.items()}

    def _split(self, name: str, steps: Steps) -> Steps:
        if name not in self._opponents:
            return steps
        self._teams += [team for team in teams_in(steps) if team not in self._teams]
        if not self._teams:
            return steps
        own, ended = self._opponents[name].split(steps, self._teams[0])
        for team, episodes in ended.items():
            self._outcomes.add(team, rated_results(episodes))
        return own

    def rate(self, trainer: Trainer, ended: Episodes) -> None:
        """What the learner gains, its opponents lose. So playing a copy of itself changes nothing."""
        if trainer.rating is None:
            return
        results = rated_results(ended)
        if not len(results):
            return
        self._outcomes.add(self._teams[0], results)
        faced: list[Snapshot | Trainer] = []
        for opponents in self._opponents.values():
            faced += [opponents.pool.find(each.snapshot) or opponents.trainer for each in opponents.by_team.values()]
        if not faced:
            return
        gain = rating_gain(trainer.rating - fmean(each.rating or 0.0 for each in faced), results)
        trainer.rating += gain
        for each in faced:
            each.rating = (each.rating or 0.0) - gain / len(faced)
            if isinstance(each, Snapshot):
                each.record(results)

    def advance(self) -> bool:
        """Take snapshots and swap opponents. True says that another team is to learn, so the world must be reset."""
        if not self._teams:
            return False
        for opponents in self._opponents.values():
            opponents.advance()
        self._outcomes.review()
        learning = self._learners(self._teams[0])
        if learning and all(each.trainer.steps - each.turn_began < each.config.steps_for_a_team for each in learning):
            return False
        if learning and len(self._teams) == 1:
            self._outcomes.warn_once(
                "The agents that have self_play are all on one team, so none meets a past self. Set it for both "
                "sides, on different teams: by Team Id in Unity, or by env.agents for PettingZoo."
            )
        for turn in range(1, len(self._teams)):
            if self._learners(self._teams[turn]):
                self._change_team(turn)
                return True
        return False

    def _learners(self, team: int) -> list[Opponents]:
        return [each for each in self._opponents.values() if team in each.teams and not each.trainer.finished]

    def _change_team(self, turn: int) -> None:
        self._teams = self._teams[turn:] + self._teams[:turn]
        for opponents in self._opponents.values():
            opponents.change_team()
        log.debug(f"Team {self._teams[0]} is now learning.")

    def opponents_state(self) -> State:
        opponents = {name: each.state() for name, each in self._opponents.items()}
        return {"opponents": opponents, "teams": self._teams, **self._outcomes.state()}

    def restore_opponents(self, state: State) -> bool:
        """False if self-play has been turned on or off for some behaviour, whose open episodes then cannot go on."""
        saved = state["opponents"]
        for name in saved.keys() & self._opponents.keys():
            self._opponents[name].restore(saved[name])
        if saved and self._opponents:
            self._teams = state["teams"]
            self._outcomes.restore(state)
        return bool(saved.keys() == self._opponents.keys())
