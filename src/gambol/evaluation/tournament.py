"""A run's checkpoints, each against every other."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np

from gambol.core.errors import InputError
from gambol.core.types import Array, State
from gambol.core.world import World
from gambol.evaluation.matches import find_teams, play_match
from gambol.evaluation.ratings import fitted_ratings
from gambol.evaluation.setup import EvaluationSetup
from gambol.policy.players import Player
from gambol.storage.run_folder import RunFolder

log = logging.getLogger(__name__)

LARGEST_TOURNAMENT = 10


@dataclass(frozen=True)
class Tournament:
    """Between P checkpoints. `scores` is [P, P]: the row's mean result against the column, where a draw is a half."""

    steps: list[int]
    scores: Array
    ratings: Array
    games: int

    def to_data(self) -> State:
        scores = [[None if np.isnan(each) else float(each) for each in row] for row in self.scores]
        return {"checkpoints": self.steps, "games": self.games, "scores": scores, "ratings": self.ratings.tolist()}


def thinned(items: Sequence[int], most: int) -> list[int]:
    """At most so many, evenly spaced, from the first to the last."""
    return [items[round(place)] for place in np.linspace(0, len(items) - 1, min(most, len(items)))]


def play_tournament(setup: EvaluationSetup, run: Path, games: int) -> Tournament:
    checkpoints = RunFolder.existing(run).checkpoints
    steps = checkpoints.steps()
    if len(steps) < 2:
        raise InputError(f"A league needs two checkpoints, and {run} has one. Train with --set checkpoints.keep=0.")
    if len(steps) > LARGEST_TOURNAMENT:
        log.info(f"Taking {LARGEST_TOURNAMENT} of the {len(steps)} checkpoints, evenly spaced.")
        steps = thinned(steps, LARGEST_TOURNAMENT)
    with setup.opened(games) as (world, _):
        teams = find_teams(world, setup.config.fixed_players)
        if len(teams) < 2:
            raise InputError("A league needs a run that was trained on both sides. Use --against for each checkpoint.")
        entrants = [setup.opponents(str(checkpoints.find(step).path), world) for step in steps]
        return round_robin(world, teams, steps, entrants, games, setup.seed)


def round_robin(
    world: World,
    teams: list[int],
    steps: list[int],
    entrants: Sequence[Mapping[str, Player]],
    games: int,
    seed: int,
) -> Tournament:
    points, played = np.zeros((2, len(steps), len(steps)))
    for one, other in combinations(range(len(steps)), 2):
        match = play_match(world, teams, (entrants[one], entrants[other]), games=games, seed=seed)
        assert match
        points[one, other] = match.record.points
        points[other, one] = match.record.games - match.record.points
        played[one, other] = played[other, one] = match.record.games
    scores = points / np.where(played, played, np.nan)
    return Tournament(steps, scores, fitted_ratings(points, played), int(played.max()))
