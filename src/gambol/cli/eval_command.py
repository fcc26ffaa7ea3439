"""`gambol eval`."""

import argparse
import contextlib
import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from gambol.cli.printing import messages_to_stderr
from gambol.cli.scores import print_league, print_scores
from gambol.config.layers import assignment_layer
from gambol.core.errors import InputError, suggest
from gambol.core.world import World
from gambol.evaluation import video
from gambol.evaluation.matches import Versus, find_teams, play_match
from gambol.evaluation.player_sources import is_model
from gambol.evaluation.sampling import may_need_sampling, needs_sampling
from gambol.evaluation.scores import Evaluation, evaluate_players, players_of
from gambol.evaluation.setup import EvaluationSetup
from gambol.evaluation.tournament import play_tournament
from gambol.metrics.rows import latest_metrics
from gambol.metrics.summaries import RETURN, total_return
from gambol.networks.devices import using_threads
from gambol.policy.players import Player
from gambol.storage.run_folder import RunFolder, find_checkpoint

log = logging.getLogger(__name__)

_FILM_SECONDS = 10


def run(arguments: argparse.Namespace) -> None:
    with messages_to_stderr(), using_threads(1):
        if arguments.seconds and not (arguments.video or arguments.watch):
            raise InputError("--seconds is the length of --video or --watch. Add one of those, or use --episodes.")
        setup = replace(read_setup(arguments), for_matches=bool(arguments.against or arguments.league))
        pictured = setup.for_pictures() if arguments.video or arguments.watch else setup
        evaluate = _league if arguments.league else _score
        report = evaluate(arguments, setup, pictured)
    report()
    if arguments.watch:
        with messages_to_stderr(), using_threads(1), _frames(arguments, pictured, arguments.seconds) as frames:
            video.watch(frames, arguments.run)


def _league(arguments: argparse.Namespace, setup: EvaluationSetup, pictured: EvaluationSetup) -> Callable[[], None]:
    single = pictured is not setup or arguments.behavior or arguments.checkpoint != "latest"
    if single or setup.random or not setup.policies or is_model(Path(arguments.run)):
        raise InputError("--league takes a run, and no --checkpoint, --behavior, --random, --video or --watch.")
    league = play_tournament(setup, Path(arguments.run).expanduser(), arguments.episodes)
    return partial(print_league, league, as_json=arguments.json)


def _score(arguments: argparse.Namespace, setup: EvaluationSetup, pictured: EvaluationSetup) -> Callable[[], None]:
    if arguments.video:
        path = Path(arguments.video).expanduser()
        seconds = arguments.seconds or _FILM_SECONDS
        video.check_film(path, seconds)
        with _frames(arguments, pictured, seconds) as frames:
            video.write_film(frames, path)
        log.info(f"Wrote {path}")
    with setup.opened(arguments.episodes) as (world, players):
        if arguments.behavior not in (None, *players):
            raise InputError(f"There is no behavior {arguments.behavior!r}. {suggest(arguments.behavior, players)}")
        match, sampled = None, {}
        if arguments.against:
            teams = find_teams(world, setup.config.fixed_players)
            sides = players, setup.opponents(_opponent(arguments, setup), world)
            match = play_match(world, teams, sides, games=arguments.episodes, seed=setup.seed)
            if match and match.doubt:
                log.warning(match.doubt)
        if match:
            results = match.behaviors
        else:
            results = evaluate_players(world, players, episodes=arguments.episodes, seed=setup.seed)
            sampled = _far_better_sampled(arguments, setup, world, players, results)
    results = {name: each for name, each in results.items() if arguments.behavior in (None, name)}
    contest = (arguments.against, match) if match else None
    return partial(print_scores, results, sampled, setup, contest, as_json=arguments.json)


def _far_better_sampled(
    arguments: argparse.Namespace,
    setup: EvaluationSetup,
    world: World,
    players: dict[str, Player],
    results: dict[str, Evaluation],
) -> dict[str, Evaluation]:
    """The scores with sampling, of those that need it. They are measured only if training did far better."""
    if setup.stochastic or setup.random or not setup.policies:
        return {}
    metrics = latest_metrics(RunFolder(Path(arguments.run).expanduser()).metrics_file)
    in_training = {name: total_return(row) for name, row in metrics.items() if RETURN in row}
    policies = {name: each for name, each in setup.policies.items() if name in results}
    if not any(may_need_sampling(each, results[name], in_training.get(name)) for name, each in policies.items()):
        return {}
    players = players | players_of(policies, setup.seed, deterministic=False)
    scores = evaluate_players(world, players, episodes=arguments.episodes, seed=setup.seed)
    return {
        name: each
        for name, each in scores.items()
        if name in policies and needs_sampling(policies[name], results[name], each)
    }


def _opponent(arguments: argparse.Namespace, setup: EvaluationSetup) -> str:
    other: str = arguments.against
    if setup.policies and (other in ("latest", "best") or other.isdecimal()):
        return str(find_checkpoint(Path(arguments.run).expanduser(), other).path)
    return other


@contextlib.contextmanager
def _frames(arguments: argparse.Namespace, setup: EvaluationSetup, seconds: int | None) -> Iterator[video.Frames]:
    with setup.opened(1) as (world, players):
        if arguments.against:
            team = find_teams(world, setup.config.fixed_players)[0]
            world = Versus(world, team, setup.opponents(_opponent(arguments, setup), world))
        yield video.frames(world, players, setup.seed, seconds, setup.config.env.action_repeat)


def read_setup(arguments: argparse.Namespace, *, unscripted: bool = False) -> EvaluationSetup:
    """The setup that the arguments name. With `unscripted`, any environment may be given instead of a run."""
    others = [each for each in arguments.set if each.partition(".")[0] not in ("env", "unity", "godot", "parameters")]
    if others:
        raise InputError(
            f"--set {others[0]}: {arguments.command} takes only keys under env, unity, godot and parameters."
        )
    overrides = [*map(assignment_layer, arguments.set)]
    setup = EvaluationSetup.of(
        arguments.run,
        arguments.checkpoint,
        arguments.env,
        overrides,
        arguments.seed,
        random=arguments.random or unscripted,
    )
    if arguments.stochastic and (setup.random or not setup.policies):
        raise InputError("--stochastic is for a trained policy. Leave it out.")
    return replace(setup, stochastic=arguments.stochastic)
