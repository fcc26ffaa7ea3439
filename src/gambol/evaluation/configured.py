"""The evaluation that a config asks for, as metrics: plain episodes, or a match against each fixed opponent."""

from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import fmean

from gambol.config.schema import Config
from gambol.core.world import World
from gambol.evaluation.matches import find_teams, play_match
from gambol.evaluation.player_sources import is_run, opposition, policies_at
from gambol.evaluation.scores import Evaluation, score_episodes
from gambol.metrics.summaries import EVALUATION_RETURN, WIN_RATE
from gambol.policy.players import Player

SUCCESS_RATE = "Evaluation/Success Rate"


def opponents_of(config: Config) -> tuple[str, ...]:
    if config.evaluation.opponents:
        return config.evaluation.opponents
    return ("random",) if config.has_self_play else ()


def require_opponents(config: Config, world: World) -> None:
    """Check that each opponent can be built, so that a run fails at its start and not at its first evaluation."""
    for source in config.evaluation.opponents:
        if is_run(source) and not world.specs:
            policies_at(Path(source).expanduser())  # Unity has yet to name its behaviours.
        if source != "scripted" or not config.env.workers:  # An arena is evaluated outside its workers.
            opposition(source, config.fixed_players, world)


def evaluate_as_configured(
    world: World,
    players: Mapping[str, Player],
    config: Config,
    *,
    episodes: int,
    seed: int,
    cut_at: int,
    give_up: Callable[[], bool] = lambda: False,
) -> dict[str, dict[str, float]]:
    """Evaluation metrics by behaviour. Empty if told to `give_up`."""
    opponents = opponents_of(config)
    if not opponents:
        scores = score_episodes(world, players, episodes=episodes, seed=seed, cut_at=cut_at, give_up=give_up)
        return {name: _scalars([Evaluation.of(each)]) for name, each in scores.items()}
    teams = find_teams(world, config.fixed_players)
    rates = {}
    results = []
    for source in opponents:
        sides = players, opposition(source, config.fixed_players, world)
        match = play_match(world, teams, sides, games=episodes, seed=seed, cut_at=cut_at, give_up=give_up)
        if match is None:
            return {}
        rates[f"{WIN_RATE}{source}"] = match.record.wins / match.record.games
        rates[f"Evaluation/Loss Rate/{source}"] = match.record.losses / match.record.games
        results.append(match.behaviors)
    names = dict.fromkeys(name for each in results for name in each)
    metrics = {}
    for name in names:
        evaluations = [each[name] for each in results if name in each]
        metrics[name] = _scalars(evaluations) | rates
    return metrics


def _scalars(results: list[Evaluation]) -> dict[str, float]:
    """Means over the opponents, if there are several."""
    scalars = {
        EVALUATION_RETURN: fmean(each.total_return for each in results),
        "Evaluation/Return Std": fmean(each.std_return for each in results),
        "Evaluation/Episode Length": fmean(each.mean_length for each in results),
    }
    successes = [each.success_rate for each in results if each.success_rate is not None]
    if successes:
        scalars[SUCCESS_RATE] = fmean(successes)
    return scalars
