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
        winner: a trial's name, or `as-given`.
        config: the file with its settings, for `train`.
        finals: the finalists on fresh seeds.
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
    """Train every combination of the values in `vary`, by dotted key, on each seed, and compare them."""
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
    """Search for better settings. `space` is a YAML file, or its contents as a dict."""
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
    """Say which runs did better, and whether that was luck. Give runs, or folders of them; by default `results`."""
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
