"""Scoring policies over whole episodes."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from gambol.buffers.episodes import Tracked
from gambol.buffers.equal_shares import EqualShares
from gambol.core.errors import WorldError
from gambol.core.seeds import derive_seed, generator
from gambol.core.steps import SUCCESS
from gambol.core.types import Array, State
from gambol.core.world import World
from gambol.evaluation.play import LONGEST_EPISODE, Played, play
from gambol.policy.players import Player, PolicyPlayer
from gambol.policy.policy import Policy

log = logging.getLogger(__name__)


LONGEST_SCORED = 20_000  # Steps, after which an episode is cut where many policies are to be compared.

_SCORE = np.dtype([(name, "f8") for name in ("return", "length", "success", "group_return", "whole")])


def _mean_if_reported(values: Array) -> float | None:
    """The mean, with NaN counted as 0, or None if every value is NaN."""
    if np.isnan(values).all():
        return None
    return float(np.nan_to_num(values).mean())


@dataclass(frozen=True)
class Evaluation:
    """How a policy did over some whole episodes. `gambol.evaluate` returns one.

    An episode is one agent's, and its return is the sum of that agent's rewards, without discounting.

    Attributes:
        episodes: How many episodes were scored.
        mean_return: The mean of their returns.
        std_return: The standard deviation of their returns. It is not the standard error of the mean.
        min_return: The lowest return.
        max_return: The highest return.
        mean_length: The mean number of decisions in an episode.
        success_rate: The share of episodes that succeeded, from 0 to 1. None unless the task reports success, as a
            Gymnasium task does in `info["is_success"]`.
        returns: Each episode's return.
        mean_group_return: The mean of what the agent's group earned. None unless the task rewards groups.
    """

    episodes: int
    mean_return: float
    std_return: float
    min_return: float
    max_return: float
    mean_length: float
    success_rate: float | None
    returns: tuple[float, ...]
    mean_group_return: float | None = None

    @staticmethod
    def of(scores: Array) -> "Evaluation":
        """Summarise the scores that Gambol gathers as it plays.

        An agent that left its group early does not know the group's outcome. It is left out of the group return, and
        out of the success rate unless it reported a success value itself.

        Args:
            scores: A record for each episode, with the fields `return`, `length`, `success`, `group_return` and
                `whole`, which is 0 for an agent that left early. NaN is a value that was not reported.

        Returns:
            Their summary.
        """
        returns = scores["return"]
        whole = scores["whole"] > 0
        success = scores["success"][whole | np.isfinite(scores["success"])]
        shared = scores["group_return"][whole]
        return Evaluation(
            episodes=len(returns),
            mean_return=float(returns.mean()),
            std_return=float(returns.std()),
            min_return=float(returns.min()),
            max_return=float(returns.max()),
            mean_length=float(scores["length"].mean()),
            success_rate=_mean_if_reported(success),
            returns=tuple(returns.tolist()),
            mean_group_return=_mean_if_reported(shared),
        )

    @property
    def total_return(self) -> float:
        """The agent's own mean return plus its group's, if it has one."""
        return self.mean_return + (self.mean_group_return or 0.0)

    def to_data(self) -> State:
        """The fields by name, ready for `json.dumps`. Those that are None are left out."""
        return {name: value for name, value in vars(self).items() if value is not None}


class _Scorer:
    """Scores one behaviour's episodes. With `games`, the episodes of a group count as one."""

    def __init__(self, name: str, wanted: int, cut_at: int | None, *, games: bool) -> None:
        self.name = name
        self._cut_at = cut_at
        self._games = games
        self._episodes = EqualShares[tuple[float, ...]](wanted)
        self._playing: set[int] = set()
        self.done = False
        self._has_group_rewards = False
        self._scores: list[tuple[float, ...]] = []
        self.cuts = 0

    def observe(self, played: Played) -> None:
        steps, tick, behavior = played
        self._has_group_rewards |= steps.ended.group_reward is not None or steps.deciding.group_reward is not None
        self._episodes.tick()
        self._count(tick)
        if self._cut_at:
            too_long = tick.ages >= self._cut_at
            if too_long.any():
                self.cuts += 1
                self._count(behavior.cut_short(steps.deciding.select(too_long)))

    def _end(self, agent: int, score: tuple[float, ...] | None) -> None:
        self._playing.remove(agent)
        self._episodes.end(agent, score)

    def _count(self, tick: Tracked) -> None:
        for agent in sorted(self._playing.intersection(tick.lost.tolist())):
            self._end(agent, None)
        if ended := tick.ended:
            unknown = np.full(len(ended.rows), np.nan)
            shared = ended.group_returns if self._has_group_rewards else unknown
            success = ended.rows.extras.get(SUCCESS, unknown)
            scores = np.column_stack([ended.returns, ended.lengths, success, shared, ended.whole]).tolist()
            counted = ended.closing if self._games else np.ones(len(scores), bool)
            for agent, score, counts in zip(ended.rows.ids.tolist(), scores, counted, strict=True):
                self._end(agent, tuple(score) if counts else None)
        begun = tick.deciding.ids[tick.ages == 0].tolist()
        self._playing.update(begun)
        self._episodes.begin(begun)
        if not self.done and (ended or len(tick.lost)) and self._episodes.done:
            self._scores = self._episodes.results()  # Fixed now, since other behaviours may keep the world going.
            self.done = True
        if not self.done and tick.ages.max(initial=0) >= LONGEST_EPISODE:
            raise WorldError(
                f"An evaluation episode of {self.name!r} has not ended after {LONGEST_EPISODE:,} steps. Give the "
                "environment a time limit, such as the TimeLimit wrapper."
            )

    def scores(self) -> Array:
        scores = self._episodes.results(fill=True) if self._games else self._scores
        return np.array(scores, _SCORE)


def players_of(policies: Mapping[str, Policy], seed: int = 0, *, deterministic: bool = True) -> dict[str, Player]:
    rng = None if deterministic else generator(seed, "evaluation", "actions")
    return {name: PolicyPlayer(policy, rng) for name, policy in policies.items()}


def evaluate_players(world: World, players: Mapping[str, Player], *, episodes: int, seed: int) -> dict[str, Evaluation]:
    scores = score_episodes(world, players, episodes=episodes, seed=seed)
    return {name: Evaluation.of(each) for name, each in scores.items()}


def score_episodes(
    world: World,
    players: Mapping[str, Player],
    *,
    episodes: int,
    seed: int,
    cut_at: int | None = None,
    give_up: Callable[[], bool] = lambda: False,
    until: Callable[[], bool] | None = None,
) -> dict[str, Array]:
    """Play until every behaviour that appears has finished its episodes. Empty if told to `give_up`.

    Episodes that reach `cut_at` steps are scored as they stand. In a match, `until` says when it is over, and a
    group's episodes count as one.
    """
    scorers: dict[str, _Scorer] = {}
    for tick in play(world, players, derive_seed(seed, "evaluation")):
        if give_up():
            return {}
        for name, played in tick.items():
            if name not in scorers:
                scorers[name] = _Scorer(played.behavior.player.name, episodes, cut_at, games=bool(until))
            scorers[name].observe(played)
        everyone_is_done = bool(scorers) and all(scorer.done for scorer in scorers.values())
        is_over = until() if until else everyone_is_done
        if is_over:
            break
    if any(scorer.cuts for scorer in scorers.values()):
        log.warning(f"Evaluation cut episodes short at {cut_at:,} steps. The environment needs a time limit.")
    scores = {scorer.name: scorer.scores() for scorer in scorers.values()}
    return {name: each for name, each in scores.items() if len(each)}
