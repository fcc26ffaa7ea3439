"""Playing one set of players against another, as each team in turn."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from gambol.core.errors import InputError, WorldError
from gambol.core.seeds import derive_seed, generator
from gambol.core.steps import Actions, Tick
from gambol.core.teams import interleave, share_of, teams_in, teams_of
from gambol.core.types import Array, State
from gambol.core.world import World, WorldWrapper
from gambol.evaluation.fixed_behavior import FixedBehavior, actions_of
from gambol.evaluation.game_results import GameResults
from gambol.evaluation.play import LONGEST_EPISODE, play, player_for
from gambol.evaluation.scores import Evaluation, score_episodes
from gambol.policy.players import Player, RandomPlayer

_LONGEST_SEARCH = 2000  # Ticks to wait for a second team to appear.
_LONG_ENOUGH = 100  # Ticks to wait for further teams, unless an episode ends first.


class Versus(WorldWrapper):
    """A world as one team sees it. The other teams are part of the world."""

    def __init__(
        self, world: World, team: int, opponents: Mapping[str, Player], games: int = 1, cut_at: int | None = None
    ) -> None:
        super().__init__(world)
        self._team = team
        self._players = opponents
        self.home = GameResults(games, cut_at)
        self.away = GameResults(games, cut_at)
        self._waited = 0
        self._opponents: dict[str, FixedBehavior] = {}
        self._at_home: set[str] = set()
        self._is_ours: dict[str, Array] = {}  # For each deciding row.

    def reset(self, seed: int) -> Tick:
        self._opponents = {}
        return self._filter(self.inner.reset(seed))

    def step(self, actions: Mapping[str, Actions]) -> Tick:
        merged = dict(actions)
        for name, theirs in actions_of(self._opponents).items():
            by_side = {0: theirs}
            if name in actions:
                by_side[1] = actions[name]
            merged[name] = interleave(self._is_ours[name], by_side)
        return self._filter(self.inner.step(merged))

    def _filter(self, tick: Tick) -> Tick:
        others = {name: share_of(steps, self._team, others=True) for name, steps in tick.items()}
        for name, steps in tick.items():
            if self._team in teams_in(steps):
                self._at_home.add(name)
            self._is_ours[name] = teams_of(steps.deciding) == self._team
            if name not in self._opponents and len(others[name].deciding):
                self._opponents[name] = FixedBehavior(name, player_for(name, self.inner, self._players))
            if name in self._opponents:
                self._opponents[name].observe(others[name])
                self._opponents[name].decide()
        ours = {name: share_of(steps, self._team) for name, steps in tick.items() if name in self._at_home}
        self.home.observe(ours)
        self.away.observe(others)
        has_turn = any(len(each.deciding) or len(each.ended) for each in ours.values())
        self._waited = 0 if has_turn else self._waited + 1
        if self._waited > LONGEST_EPISODE:
            raise WorldError(f"Team {self._team} has had no turn in {LONGEST_EPISODE:,} steps. Give the game a limit.")
        return ours

    def has_played(self) -> bool:
        return self.home.done


def find_teams(world: World, stand_ins: Collection[str] = ()) -> list[int]:
    """The world's teams, except those with only `stand_ins`. It plays at random, as a team appears only on its turn."""
    is_trained: dict[int, bool] = {}
    rng = generator(0, "teams")
    has_ended = False
    ticks = play(world, lambda name: RandomPlayer(name, world.specs[name], rng), 0)
    for count, tick in enumerate(islice(ticks, _LONGEST_SEARCH)):
        for name, played in tick.items():
            for team in teams_in(played.steps):
                is_trained[team] = is_trained.get(team, False) or name not in stand_ins
            has_ended |= bool(len(played.steps.ended))
        if len(is_trained) > 1 and (has_ended or count >= _LONG_ENOUGH):
            return sorted(team for team, trained in is_trained.items() if trained)
    raise InputError(
        "A match needs two teams, and every agent here is on the same one. Teams come from Team Id in Unity's Behavior "
        "Parameters, from an arena's `teams`, or from env.agents for PettingZoo."
    )


class Record(NamedTuple):
    wins: int
    draws: int
    losses: int

    @staticmethod
    def of(results: Array) -> "Record":
        return Record(*(int((results == each).sum()) for each in (1, 0.5, 0)))

    @property
    def games(self) -> int:
        return sum(self)

    @property
    def points(self) -> float:
        return self.wins + self.draws / 2

    def to_data(self) -> State:
        rates = {f"{name}_rate": count / self.games for name, count in zip(("win", "draw", "loss"), self, strict=True)}
        return {"games": self.games, **self._asdict(), **rates}


@dataclass(frozen=True)
class Match:
    """The home side's results. `seats` holds its record as each team, and `doubt` any reason to distrust them."""

    seats: dict[int, Record]
    behaviors: dict[str, Evaluation]
    doubt: str | None = None

    @property
    def record(self) -> Record:
        return Record(*map(sum, zip(*self.seats.values(), strict=True)))


def play_match(
    world: World,
    teams: list[int],
    sides: tuple[Mapping[str, Player], Mapping[str, Player]],
    *,
    games: int,
    seed: int,
    cut_at: int | None = None,
    give_up: Callable[[], bool] = lambda: False,
) -> Match | None:
    """The first of the `sides` plays an equal share of the games as each team. None if told to `give_up`."""
    seats: dict[int, Record] = {}
    scores: dict[str, list[Array]] = {}
    each_seat = math.ceil(games / len(teams))
    cut_short = 0
    theirs: list[float] = []
    for team in teams:
        versus = Versus(world, team, sides[1], each_seat, cut_at)
        played = score_episodes(
            versus,
            sides[0],
            episodes=each_seat,
            seed=derive_seed(seed, "seat", team),
            cut_at=cut_at,
            give_up=give_up,
            until=versus.has_played,
        )
        if not versus.has_played():
            return None
        seats[team] = Record.of(versus.home.results())
        cut_short += versus.home.cut_short()
        theirs += versus.away.results().tolist()
        for name, each in played.items():
            scores.setdefault(name, []).append(each)
    match = Match(seats, {name: Evaluation.of(np.concatenate(each)) for name, each in scores.items()})
    if cut_short == match.record.games:
        return replace(match, doubt="Every game was cut short, which counts as a draw. End a game by terminating it.")
    can_tell = len(teams) == 2 and len(theirs) >= 20
    if can_tell and abs(match.record.points / match.record.games + np.mean(theirs) - 1) > 0.3:
        return replace(match, doubt="Both sides often win, or both lose. A result is the sign of a game's last reward.")
    return match
