"""Difficulty levels: policies from a run's history whose measured skills are evenly spaced."""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gambol.core.errors import DamagedError, InputError
from gambol.core.types import Array
from gambol.core.world import World
from gambol.evaluation.matches import find_teams
from gambol.evaluation.player_sources import stand_ins
from gambol.evaluation.scores import LONGEST_SCORED, Evaluation, players_of, score_episodes
from gambol.evaluation.setup import EvaluationSetup
from gambol.evaluation.tournament import LARGEST_TOURNAMENT, round_robin, thinned
from gambol.policy.policy import Policy
from gambol.storage.run_folder import RunFolder
from gambol.storage.snapshots import Snapshots
from gambol.storage.trust import load_trusted

log = logging.getLogger(__name__)

_MOST_CHECKPOINTS = 20
_SCREENING_EPISODES = 30
_UNEVEN = 2.5  # The widest gap over the narrowest.


class Candidate(NamedTuple):
    """All behaviours at one step, with the scores that training gave them."""

    step: int
    policies: dict[str, Policy]
    scores: Mapping[str, float | None]


@dataclass(frozen=True)
class Tier:
    """`scored_by` is `evaluation`, `tournament`, `training` or `rating`."""

    policy: Policy
    step: int
    score: float
    scored_by: str
    success_rate: float | None = None


def evenly_spaced(scores: Array, count: int) -> list[int]:
    """The indices of `count` different ones of [N] scores, weakest first, and the last of them the best.

    They are the nearest, by least squares, to equal steps above the worst.
    """
    values, firsts = np.unique(scores, return_index=True)
    targets = np.linspace(values[0], values[-1], count + 1)[1:]
    costs = np.square(values - targets[:, None])  # [count, V], and then the least sum that ends there.
    for level in range(1, count):
        costs[level] += np.concatenate([[np.inf], np.minimum.accumulate(costs[level - 1])[:-1]])
    chosen = [len(values) - 1]
    for level in reversed(range(count - 1)):
        chosen.append(int(costs[level, : chosen[-1]].argmin()))
    return [int(firsts[index]) for index in reversed(chosen)]


def read_candidates(folder: RunFolder, latest: Mapping[str, Policy]) -> list[Candidate]:
    """The checkpoints and snapshots that have all of these behaviours, newest first."""
    found = {}
    snapshots = Snapshots(folder.history)
    for snapshot in filter(None, map(snapshots.read, snapshots.steps())):
        states = {name: snapshot.policies.get(name) for name in latest}
        # The latest was checked against the config, so an encoder that is the same may be imported.
        if all(state and state["network"] == latest[name].state()["network"] for name, state in states.items()):
            policies = {name: Policy.from_state(name, snapshot.policies[name], trust=True) for name in latest}
            found[snapshot.step] = Candidate(snapshot.step, policies, snapshot.scores)
    for step in {*thinned(folder.checkpoints.steps(), _MOST_CHECKPOINTS), folder.checkpoints.find("best").step}:
        try:
            policies = load_trusted(folder.checkpoints.find(step))
        except DamagedError as error:
            log.warning(str(error))
            continue
        if policies.keys() == latest.keys():
            found[step] = Candidate(step, policies, {name: each.origin["score"] for name, each in policies.items()})
    return sorted(found.values(), key=lambda candidate: -candidate.step)


def _pick(name: str, scored: list[Tier], count: int) -> list[Tier]:
    scores = np.array([each.score for each in scored])
    if len(np.unique(scores)) < count:
        raise InputError(
            f"The run's history has {len(np.unique(scores))} levels of skill for {name}, too few for {count} tiers. "
            "Ask for fewer, or train for longer, or with a larger checkpoints.history."
        )
    return [scored[index] for index in evenly_spaced(scores, count)]


def _warn_if_uneven(name: str, tiers: list[Tier]) -> None:
    gaps = np.diff([each.score for each in tiers])
    if len(gaps) > 1 and gaps.max() > _UNEVEN * gaps.min():
        log.warning(f"The tiers of {name} are uneven, since its skill rose in jumps. Its history has nothing nearer.")


def _by_training(setup: EvaluationSetup, candidates: list[Candidate], name: str) -> list[Tier]:
    measure = "rating" if setup.config.behavior(name).self_play else "training"
    scores = ((each, each.scores.get(name)) for each in candidates)
    return [Tier(each.policies[name], each.step, score, measure) for each, score in scores if score is not None]


def _by_tournament(
    setup: EvaluationSetup, world: World, candidates: list[Candidate], games: int
) -> dict[str, list[Tier]]:
    """The entrants are spread over the ratings that training gave, and the weakest is rated 0."""
    name = next(iter(setup.policies))
    ranked = sorted(range(len(candidates)), key=lambda index: candidates[index].scores.get(name) or -math.inf)
    entrants = [candidates[index] for index in sorted({0, *thinned(ranked, LARGEST_TOURNAMENT - 1)})]
    fixed = stand_ins(setup.config.fixed_players, world)
    sides = [players_of(each.policies) | fixed for each in entrants]
    teams = find_teams(world, setup.config.fixed_players)
    ratings = round_robin(world, teams, [each.step for each in entrants], sides, games, setup.seed).ratings
    return {
        name: [
            Tier(each.policies[name], each.step, float(rating), "tournament")
            for each, rating in zip(entrants, ratings - ratings.min(), strict=True)
        ]
        for name in setup.policies
    }


def _scorer(setup: EvaluationSetup, world: World) -> Callable[[Tier, int, int], Tier]:
    others = players_of(setup.policies) | stand_ins(setup.config.fixed_players, world)

    def score(tier: Tier, episodes: int, seed: int) -> Tier:
        """Any other behaviour plays as it does at the latest checkpoint."""
        name = tier.policy.name
        players = others | players_of({name: tier.policy})
        scores = score_episodes(world, players, episodes=episodes, seed=seed, cut_at=LONGEST_SCORED)
        if name not in scores:
            raise InputError(
                f"{name} did not appear in the game, so it cannot be scored. Choose another with --behavior."
            )
        result = Evaluation.of(scores[name])
        return replace(tier, score=result.total_return, success_rate=result.success_rate)

    return score


def measure_tiers(
    setup: EvaluationSetup, candidates: list[Candidate], names: Sequence[str], count: int, episodes: int | None
) -> dict[str, list[Tier]]:
    """Weakest first. Without `episodes`, nothing is played, and the scores are training's."""
    if episodes is None:
        tiers = {name: _pick(name, _by_training(setup, candidates, name), count) for name in names}
    else:
        with setup.opened(episodes) as (world, _):
            tiers = _measured(setup, world, candidates, names, count, episodes)
    for name, own in tiers.items():
        _warn_if_uneven(name, own)
    return tiers


def _measured(
    setup: EvaluationSetup, world: World, candidates: list[Candidate], names: Sequence[str], count: int, episodes: int
) -> dict[str, list[Tier]]:
    screening = min(episodes, _SCREENING_EPISODES)
    if setup.config.has_self_play:
        log.info(f"Rating up to {LARGEST_TOURNAMENT} of the run's policies, in {episodes} games for each pair.")
        rated = _by_tournament(setup, world, candidates, episodes)
        return {name: _pick(name, rated[name], count) for name in names}
    log.info(f"Scoring {len(candidates)} of the run's policies.")
    score, tiers = _scorer(setup, world), {}
    for name in names:
        screened = [score(Tier(each.policies[name], each.step, 0, "evaluation"), screening, 1) for each in candidates]
        # Afresh, since those that were picked for their scores were also picked for their luck.
        final = [score(each, episodes, setup.seed) for each in _pick(name, screened, count)]
        tiers[name] = sorted(final, key=lambda tier: tier.score)
    return tiers
