"""`gambol.sweep`, `gambol.tune` and `gambol.compare`. Arguments that match the commands' flags mean the same."""

import contextlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gambol.config.resolve import Request
from gambol.core.errors import InputError
from gambol.envs.workers.process import leave_if_worker
from gambol.experiments import comparison
from gambol.experiments import sweep as sweeping
from gambol.experiments import tune as tuning
from gambol.experiments.comparison import Comparison
from gambol.experiments.sweep_view import watching
from gambol.metrics.console import plain_output
from gambol.training.arguments import ConfigLike, PathLike, as_setting, request_of, with_run_id
from gambol.training.conclusion import Run


class Study(NamedTuple):
    """What `tune` found.

    Attributes:
        winner: the best trial's name, or `"as-given"` if none beat the config as you gave it.
        config: a YAML file with the winner's settings, which `train` takes.
        finals: the comparison of the finalists, on fresh seeds.
    """

    winner: str
    config: Path
    finals: Comparison


def sweep(
    config: ConfigLike = None,
    *,
    env: Any = None,
    algo: str | type | None = None,
    steps: int | None = None,
    vary: Mapping[str, Sequence[Any]] | None = None,
    seeds: int | None = None,
    episodes: int | None = None,
    jobs: int | None = None,
    run_id: str | None = None,
    results_dir: PathLike | None = None,
    resume: bool = False,
    settings: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> Comparison:
    """Train every combination of some settings on several seeds, and compare the results.

    Each run has a process of its own, so in a script, call this under `if __name__ == "__main__":`.

    Args:
        config: a YAML file, or its contents as a dict. Without one, a known task gets its preset.
        env: an id, a game's path, or a function or class that can be imported from a module.
        algo: a name from `gambol list`, or your own algorithm's class. The default is `"ppo"`.
        steps: the length of each run, in agent decisions.
        vary: the values to try for each dotted key, such as `{"learner.learning_rate": [1e-4, 1e-3]}`. A key may
            also be `"algo"`, or `"env"` with ids.
        seeds: runs for each combination, counting up from the config's seed or 1. The default is 5.
        episodes: deterministic episodes that score each run at its end. The default is 100.
        jobs: how many runs train at a time. The default is as many as the cores allow.
        run_id: the name of the folder for all the runs. Without one, it gets a fresh name.
        results_dir: where that folder goes. The default is `results`.
        resume: go on with the sweep that `run_id` names.
        settings: any other settings by dotted key, for every run.
        quiet: print only warnings.

    Returns:
        A comparison with a group for each combination. A run that fails stops no other, and is reported there.

    Raises:
        InputError: an argument or a combination is wrong. All are checked before the first run starts.
    """
    _require_counts(seeds=seeds, episodes=episodes, jobs=jobs)
    arguments = {"algo": algo, "steps": steps, "run.id": run_id, "run.results_dir": results_dir}
    request = _request("sweep", config, env, arguments | {"run.resume": resume or None}, settings)
    varied = [_as_flag(key, values) for key, values in (vary or {}).items()]
    with _watching(quiet=quiet) as watch:
        _, outcomes = sweeping.sweep(request, varied, watch, seeds=seeds, episodes=episodes, jobs=jobs)
    return comparison.compare(list(outcomes))


def tune(
    config: ConfigLike = None,
    *,
    env: Any = None,
    algo: str | type | None = None,
    steps: int | None = None,
    space: PathLike | Mapping[str, Any] | None = None,
    trials: int | None = None,
    seeds: int | None = None,
    episodes: int | None = None,
    finalists: int | None = None,
    final_seeds: int | None = None,
    behavior: str | None = None,
    jobs: int | None = None,
    run_id: str | None = None,
    results_dir: PathLike | None = None,
    resume: bool = False,
    settings: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> Study:
    """Search for better settings, and write the best to a config file. It needs the `tune` extra.

    Optuna proposes trials, and prunes those that fall behind. The best of them, and the config as you gave it, then
    train again on fresh seeds, where the highest mean wins.

    Each run has a process of its own, so in a script, call this under `if __name__ == "__main__":`.

    Args:
        config: a YAML file, or its contents as a dict. Without one, a known task gets its preset.
        env: an id, a game's path, or a function or class that can be imported from a module.
        algo: a name from `gambol list`, or your own algorithm's class. The default is `"ppo"`.
        steps: the length of each run, in agent decisions.
        space: what to search, as a YAML file or its contents as a dict. Each dotted key has a list of choices, or a
            range such as `{"low": 1e-5, "high": 1e-2, "log": True}`. The default is the algorithm's usual settings.
        trials: how many sets of settings to try. The default is 30.
        seeds: runs for each trial. The default is 2.
        episodes: deterministic episodes that score each run. The default is 100.
        finalists: how many of the best trials train again. The default is 3.
        final_seeds: fresh seeds for each of those. The default is 5.
        behavior: whose score counts, where there are several. The default is the mean over them.
        jobs: how many runs train at a time. The default is as many as the cores allow.
        run_id: the name of the folder for all the runs. Without one, it gets a fresh name.
        results_dir: where that folder goes. The default is `results`.
        resume: go on with the study that `run_id` names.
        settings: any other settings by dotted key, for every run.
        quiet: print only warnings.

    Returns:
        The winner, its config file, and a comparison of the finalists.

    Raises:
        InputError: an argument, a setting or the space is wrong.
        GambolError: the trials keep failing.
    """
    counts = {
        "trials": trials,
        "seeds": seeds,
        "episodes": episodes,
        "finalists": finalists,
        "final_seeds": final_seeds,
    }
    _require_counts(**counts, jobs=jobs)
    arguments = {"algo": algo, "steps": steps, "run.id": run_id, "run.results_dir": results_dir}
    request = _request("tune", config, env, arguments | {"run.resume": resume or None}, settings)
    searched = None
    if isinstance(space, Mapping):
        searched = json.loads(_as_json(dict(space), "space"))
    elif space is not None:
        searched = Path(space).expanduser()
    with _watching(quiet=quiet) as watch:
        tuned = tuning.tune(request, searched, counts | {"behavior": behavior}, jobs, watch)
    return Study(tuned.winner, tuned.config, comparison.compare(tuned.finals))


def compare(
    *runs: PathLike | Run, tags: Sequence[str] = (), metric: str | None = None, lower_is_better: bool = False
) -> Comparison:
    """Say which runs did better, and whether that was luck.

    Runs that differ only in their seeds form a group, and every group is set against the first.

    Args:
        *runs: each a `Run`, a run's folder, or a folder that holds runs. They may also be ML-Agents' runs or SB3's
            TensorBoard logs. The default is `results`.
        tags: take only the runs that have all of these tags.
        metric: the name of a metric, such as `"Losses/Value Loss"`. The default is the return.
        lower_is_better: for such a metric as a loss or a time.

    Returns:
        Each group's scores, and the verdicts. Print it for a summary.

    Raises:
        InputError: there are no runs there, or none has those tags or that metric.
    """
    paths = [each.path if isinstance(each, Run) else Path(each).expanduser() for each in runs or ["results"]]
    with plain_output(quiet=False):
        return comparison.compare(
            paths, [tags] if isinstance(tags, str) else tags, metric, lower_is_better=lower_is_better
        )


def _require_counts(**counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and (not isinstance(count, int) or count < 1):
            raise InputError(f"{name} must be a whole number, 1 or more, but is {count!r}.")


def _request(
    kind: str, config: ConfigLike, env: Any, arguments: Mapping[str, Any], settings: Mapping[str, Any] | None
) -> Request:
    leave_if_worker()
    request = request_of(f"gambol.{kind}", config, env, arguments, settings)
    if request.stated("env", "factory"):
        raise InputError(
            f"Each run of a {kind} has a process of its own, so env must be an id, or a function or class that can be "
            "imported from a module."
        )
    if request.run().resume and request.stated("run", "id") is None:
        raise InputError(f"To resume, say which {kind}: give run_id.")
    return with_run_id(request, kind)


def _as_flag(key: str, values: Sequence[Any]) -> str:
    if isinstance(values, str) or not hasattr(values, "__iter__"):
        raise InputError(f"vary[{key!r}] must be a list of values, but is {values!r}.")
    if key not in ("env", "env.id"):
        texts = [_as_json(each, f"vary[{key!r}]") for each in values]
    else:
        texts = [os.fspath(each) if isinstance(each, os.PathLike) else each for each in values]
        if not all(isinstance(each, str) for each in texts):
            raise InputError(f"vary[{key!r}] takes ids and paths. Name a function or class as 'module:Name'.")
    return f"{key}={','.join(texts)}"


def _as_json(value: Any, argument: str) -> str:
    def plain(part: Any) -> Any:
        if isinstance(part, type | os.PathLike):
            return as_setting(part)
        if hasattr(part, "tolist"):
            return part.tolist()
        raise InputError(f"{argument} holds {part!r:.60}, which no setting takes. Use numbers, text, lists and dicts.")

    return json.dumps(value, default=plain)


@contextlib.contextmanager
def _watching(*, quiet: bool) -> Iterator[sweeping.Watcher]:
    if quiet:
        with plain_output(quiet=True):
            yield lambda jobs, outcomes: None
    else:
        with watching() as view:
            yield view.show
