"""`gambol eval`."""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

from gambol.cli.printing import messages_to_stderr, print_data
from gambol.config.layers import assignment_layer
from gambol.core.errors import InputError, suggest
from gambol.training import filming
from gambol.training.evaluation import Evaluation, evaluate_players
from gambol.training.hardware import using_threads
from gambol.training.trial import Trial

log = logging.getLogger(__name__)

_FILM_SECONDS = 10


def run(arguments: argparse.Namespace) -> None:
    with messages_to_stderr(), using_threads(1):
        if arguments.seconds and not (arguments.video or arguments.watch):
            raise InputError("--seconds is the length of --video or --watch. Add one of those, or use --episodes.")
        trial = read_trial(arguments)
        pictured = trial.for_pictures() if arguments.video or arguments.watch else trial
        repeat = trial.config.env.action_repeat
        if arguments.video:
            path, seconds = Path(arguments.video).expanduser(), arguments.seconds or _FILM_SECONDS
            filming.check_film(path, seconds)
            with pictured.opened(1) as (world, players):
                filming.write_film(filming.play(world, players, trial.seed, seconds, repeat), path)
            log.info(f"Wrote {path}")
        with trial.opened(arguments.episodes) as (world, players):
            if arguments.behavior not in (None, *players):
                raise InputError(f"There is no behavior {arguments.behavior!r}. {suggest(arguments.behavior, players)}")
            results = evaluate_players(world, players, episodes=arguments.episodes, seed=trial.seed)
    _print(
        {name: each for name, each in results.items() if arguments.behavior in (None, name)},
        trial,
        as_json=arguments.json,
    )
    if arguments.watch:
        with messages_to_stderr(), using_threads(1), pictured.opened(1) as (world, players):
            filming.watch(filming.play(world, players, trial.seed, arguments.seconds, repeat), arguments.run)


def read_trial(arguments: argparse.Namespace, *, unscripted: bool = False) -> Trial:
    """`unscripted` lets any environment stand in the place of a run."""
    if others := [each for each in arguments.set if each.partition(".")[0] not in ("env", "unity", "parameters")]:
        raise InputError(f"--set {others[0]}: {arguments.command} takes only keys under env, unity and parameters.")
    overrides = [*map(assignment_layer, arguments.set)]
    trial = Trial.of(
        arguments.run,
        arguments.checkpoint,
        arguments.env,
        overrides,
        arguments.seed,
        random=arguments.random or unscripted,
    )
    if arguments.stochastic and (trial.random or not trial.policies):
        raise InputError("--stochastic is for a trained policy. Leave it out.")
    return replace(trial, stochastic=arguments.stochastic)


def _print(results: dict[str, Evaluation], trial: Trial, *, as_json: bool) -> None:
    if as_json:
        print_data(
            {"checkpoint": trial.step, "behaviors": {name: each.to_data() for name, each in results.items()}},
            as_json=True,
        )
        return
    who = "acting at random" if trial.random else "as scripted" if trial.step is None else f"at step {trial.step:,}"
    for name, result in results.items():
        success = "" if result.success_rate is None else f", success {result.success_rate:.0%}"
        print(
            f"{name} {who}: mean return {result.mean_return:.2f}, std {result.std_return:.2f}, "
            f"length {result.mean_length:.1f}{success}, over {result.episodes} episodes."
        )
