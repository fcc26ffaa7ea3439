"""A hyperparameter search, whose best trials are then compared on fresh seeds."""

import contextlib
import logging
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from gambol.config.resolve import Request
from gambol.config.schema import Config
from gambol.config.yaml_reader import dump_yaml
from gambol.core.errors import GambolError, InputError
from gambol.core.types import State
from gambol.experiments.experiment_folder import ExperimentFolder, trains_alike, without_place
from gambol.experiments.jobs import Job, placed
from gambol.experiments.search import Search, import_optuna
from gambol.experiments.spaces import default_space, read_space, with_settings
from gambol.experiments.sweep import MOST_RUNS, Watcher, run_all
from gambol.storage.files import write_for_user
from gambol.training.configuring import configure, review

log = logging.getLogger(__name__)

AS_GIVEN = "as-given"
_DEFAULTS = {"trials": 30, "seeds": 2, "episodes": 100, "finalists": 3, "final_seeds": 5, "behavior": None}


class Tuned(NamedTuple):
    """`finals` are the folders of the finalists' runs, and `config` the file with the winner's settings."""

    winner: str
    finals: list[Path]
    config: Path


def _changed(experiment: ExperimentFolder, what: str) -> InputError:
    return InputError(
        f"The study at {experiment.path} began with another {what}, so its trials would not compare. Resume with only "
        "--run-id and --trials, or start another study."
    )


def _plan(experiment: ExperimentFolder, space: Path | Mapping[str, Any] | None, counts: State) -> State:
    plan: State = _DEFAULTS | experiment.saved | {key: count for key, count in counts.items() if count}
    if not experiment.saved or experiment.restated:
        resolved = configure(experiment.request)
        review(resolved)
        if experiment.saved and not trains_alike(plan["config"], without_place(resolved.config)):
            raise _changed(experiment, "config")
        plan["config"] = without_place(resolved.config)
        plan["first_seed"] = 1 if resolved.config.seed is None else resolved.config.seed
    if space:
        plan["space"] = read_space(space, plan["config"])
    elif not experiment.saved:
        plan["space"] = default_space(plan["config"])
    for key in ("space", "seeds", "episodes", "behavior"):
        if experiment.saved.get(key, plan[key]) != plan[key]:
            raise _changed(experiment, f"--{key}")
    if max(plan["seeds"] * plan["trials"], (plan["finalists"] + 1) * plan["final_seeds"]) > MOST_RUNS:
        raise InputError(f"A study can have up to {MOST_RUNS:,} runs. Lower --trials or the seeds.")
    return plan


def tune(
    request: Request, space: Path | Mapping[str, Any] | None, counts: State, jobs: int | None, watch: Watcher
) -> Tuned:
    """The config as it was given is a finalist too, so the winner is never worse than it on the fresh seeds."""
    import_optuna()
    experiment = ExperimentFolder(request, "tune")
    plan = _plan(experiment, space, counts)
    base = placed(Config.model_validate(plan["config"]), experiment.path, AS_GIVEN, 0, 0)
    with experiment.working(plan, [base], jobs) as runner:
        log.info(f"Searching {', '.join(plan['space'])}: {plan['trials']} trials of {plan['seeds']} seed(s).")
        with contextlib.closing(Search(experiment.path, plan, runner)) as search:
            finalists: dict[str, State] = {AS_GIVEN: {}, **dict(search.run()[: plan["finalists"]])}
        first = plan["first_seed"] + plan["seeds"]
        fresh = range(first, first + plan["final_seeds"])
        log.info(f"Running {', '.join(finalists)} on the fresh seeds {fresh[0]} to {fresh[-1]}.")
        runs: list[Job] = []
        for name, settings in finalists.items():
            for seed in fresh:
                config = with_settings(plan["config"], settings)
                config = placed(config, experiment.path, f"finals/{name}/seed-{seed}", seed, len(runs))
                notes = {
                    "sweep": experiment.path.name,
                    "sweep_id": experiment.identity,
                    "label": name,
                    "place": len(runs),
                }
                runs.append(Job(config, plan["episodes"], notes=notes, behavior=plan["behavior"]))
        outcomes = run_all(runs, runner, watch)
    ranks: dict[str, tuple[int, float]] = {}
    for name in finalists:
        scores = [each.score for path, each in outcomes.items() if path.parent.name == name and each.score is not None]
        if scores:
            ranks[name] = (len(scores), fmean(scores))  # A seed that fails outweighs any score.
    if not ranks:
        raise GambolError(f"Every finalist failed. `gambol compare {experiment.path / 'finals'}` says why.")
    winner = max(ranks, key=ranks.__getitem__)
    best = without_place(with_settings(plan["config"], finalists[winner])) | {"seed": None}
    file = write_for_user(experiment.path / "best.yaml", dump_yaml(best).encode())
    return Tuned(winner, [experiment.path / "finals" / name for name in finalists], file)
