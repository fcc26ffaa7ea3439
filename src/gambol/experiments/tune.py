"""A search for better settings, whose finalists are judged on seeds that it never saw."""

import contextlib
import logging
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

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


def _changed(home: ExperimentFolder, what: str) -> InputError:
    return InputError(
        f"The study at {home.path} began with another {what}, so its trials would not compare. Resume with only "
        "--run-id and --trials, or start another study."
    )


def _plan(home: ExperimentFolder, space: Path | None, counts: State) -> State:
    plan: State = _DEFAULTS | home.saved | {key: count for key, count in counts.items() if count}
    if not home.saved or home.restated:
        review(resolved := configure(home.request))
        if home.saved and not trains_alike(plan["config"], without_place(resolved.config)):
            raise _changed(home, "config")
        plan["config"] = without_place(resolved.config)
        plan["first_seed"] = 1 if resolved.config.seed is None else resolved.config.seed
    if not home.saved or space:
        plan["space"] = read_space(space, plan["config"]) if space else default_space(plan["config"])
    for key in ("space", "seeds", "episodes", "behavior"):
        if home.saved.get(key, plan[key]) != plan[key]:
            raise _changed(home, f"--{key}")
    if max(plan["seeds"] * plan["trials"], (plan["finalists"] + 1) * plan["final_seeds"]) > MOST_RUNS:
        raise InputError(f"A study can have up to {MOST_RUNS:,} runs. Lower --trials or the seeds.")
    return plan


def tune(request: Request, space: Path | None, counts: State, jobs: int | None, watch: Watcher) -> Tuned:
    """The config as it was given is a finalist too, so the winner is never worse than it on the fresh seeds."""
    import_optuna()
    home = ExperimentFolder(request, "tune")
    plan = _plan(home, space, counts)
    base = placed(Config.model_validate(plan["config"]), home.path, AS_GIVEN, 0, 0)
    with home.working(plan, [base], jobs) as runner:
        log.info(f"Searching {', '.join(plan['space'])}: {plan['trials']} trials of {plan['seeds']} seed(s).")
        with contextlib.closing(Search(home.path, plan, runner)) as search:
            finalists: dict[str, State] = {AS_GIVEN: {}, **dict(search.run()[: plan["finalists"]])}
        fresh = range(first := plan["first_seed"] + plan["seeds"], first + plan["final_seeds"])
        log.info(f"Running {', '.join(finalists)} on the fresh seeds {fresh[0]} to {fresh[-1]}.")
        runs: list[Job] = []
        for name, settings in finalists.items():
            for seed in fresh:
                config = placed(
                    with_settings(plan["config"], settings), home.path, f"finals/{name}/seed-{seed}", seed, len(runs)
                )
                notes = {"sweep": home.path.name, "sweep_id": home.identity, "label": name, "place": len(runs)}
                runs.append(Job(config, plan["episodes"], notes=notes, behavior=plan["behavior"]))
        outcomes = run_all(runs, runner, watch)
    ranks: dict[str, tuple[int, float]] = {}
    for name in finalists:
        scores = [each.score for path, each in outcomes.items() if path.parent.name == name and each.score is not None]
        ranks |= {name: (len(scores), fmean(scores))} if scores else {}  # A seed that fails outweighs any score.
    if not ranks:
        raise GambolError(f"Every finalist failed. `gambol compare {home.path / 'finals'}` says why.")
    winner, file = max(ranks, key=ranks.__getitem__), home.path / "best.yaml"
    write_for_user(
        file, dump_yaml(without_place(with_settings(plan["config"], finalists[winner])) | {"seed": None}).encode()
    )
    return Tuned(winner, [home.path / "finals" / name for name in finalists], file)
