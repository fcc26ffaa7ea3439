"""Grouping runs that differ only by seed, and naming their tasks."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from gambol.core.types import State
from gambol.experiments.histories import GAMBOL, Curve, History
from gambol.experiments.sweep import format_value

_MOST_IN_A_LABEL = 3  # Settings.


class Seed(NamedTuple):
    """One behaviour of one run. `score` is that of its final evaluation, if it had one."""

    run: History
    task: str
    curve: Curve | None
    score: float | None


def differing(settings: Sequence[State]) -> list[str]:
    """The keys that have more than one value. A key that is missing does not count as a value."""
    keys = dict.fromkeys(key for each in settings for key in each)
    return [key for key in keys if len({json.dumps(each[key]) for each in settings if key in each}) > 1]


def _stem(run: History) -> str:
    """A run's name, less its task and what tells one seed from another. A version such as `v2` stays."""
    name = run.path.resolve().name
    for task in filter(None, [run.env.rpartition("/")[2], *run.curves]):
        name = re.sub(rf"(?<![^\W_]){re.escape(task)}(?![^\W_])", "", name, flags=re.IGNORECASE)
    name = re.sub(r"(?i)(?<![a-z])(seed|s)[-_= ]?\d+", "", name)
    if not re.search(r"(?i)(?<![a-z])v[\d.]+$", name):
        name = re.sub(r"\d+$", "", name)
    return name.strip("-_ .")


def _identity(run: History) -> tuple[str, ...]:
    """A sweep says what it varied. Other runs are alike if their settings, folders and names are.

    Names count because the settings do not show a change to the game.
    """
    if "sweep" in run.record:
        variant = {key: value for key, value in run.record.get("variant", {}).items() if key != "env.id"}
        label = run.record.get("label") or ", ".join(f"{key}={format_value(value)}" for key, value in variant.items())
        return "sweep", run.record["sweep"], label, str(run.record.get("sweep_id"))
    return "name", run.trainer, _stem(run), str(run.path.resolve().parent), _settings_text(run)


def _apart(runs: list[History]) -> list[list[History]]:
    """One group, or one for each run if a seed repeats on a task, since the runs are then not independent samples."""
    seeds = [(run.env, run.seed) for run in runs if run.seed is not None]
    is_sample = "sweep" in runs[0].record or len(set(seeds)) == len(seeds)
    return [runs] if is_sample else [[run] for run in runs]


class _Peers(NamedTuple):
    """All of one trainer's runs: the keys in which they differ, and how many have each set of settings."""

    keys: list[str]
    counts: Counter[str]


def _settings_text(run: History) -> str:
    return json.dumps(run.settings, sort_keys=True)


def _peers(runs: Sequence[History]) -> _Peers:
    return _Peers(differing([run.settings for run in runs]), Counter(map(_settings_text, runs)))


def _label(identity: tuple[str, ...], runs: list[History], everyone: Sequence[History], peers: _Peers) -> str:
    kind, source, name, *_ = identity
    if kind == "sweep":
        alone = all(each.record.get("sweep") == source for each in everyone)
        if not name:
            return source
        return name if alone else f"{source}: {name}"
    name = name or runs[0].path.resolve().parent.name
    if len(runs) == 1 and runs[0].settings:
        name = runs[0].path.resolve().name
    if 0 < len(peers.keys) <= _MOST_IN_A_LABEL and peers.counts[_settings_text(runs[0])] == len(runs):
        name = ", ".join(f"{key}={format_value(runs[0].settings.get(key))}" for key in peers.keys)
    return name if source == GAMBOL else f"{source} {name}"


def _sb3_task(run: History, tasks: list[str]) -> str:
    """SB3 names no task, but the Zoo puts it in the path."""
    folders = run.path.resolve().parts[-3:]
    for task in tasks:
        if any(task in folder for folder in folders):
            return task
    return tasks[0] if len(tasks) == 1 else "SB3's task"


def _seeds(run: History, everyone: Sequence[History], tasks: dict[str, set[str]]) -> list[Seed]:
    scores = run.record.get("scores") or {}
    names = [*dict.fromkeys([*run.curves, *scores])]
    if not names:  # It failed before it had a curve.
        same_env = [name for name, envs in tasks.items() if run.env in envs]
        names = same_env[:1] or [run.env or "unknown"]
    seeds = []
    for name in names:
        task = name
        if not name:
            task = _sb3_task(run, list(tasks))
        elif len(tasks.get(name, ())) > 1 and all(each.env for each in everyone):
            task = f"{name} ({run.env})"
        seeds.append(Seed(run, task, run.curves.get(name), scores.get(name, {}).get("return")))
    return seeds


def group_runs(runs: Sequence[History]) -> dict[str, list[Seed]]:
    """By label, in the order of the runs or, within a sweep, of its variants."""
    tasks: dict[str, set[str]] = defaultdict(set)
    for run in runs:
        for name in filter(None, [*run.curves, *(run.record.get("scores") or ())]):
            tasks[name] |= {run.env} - {""}
    sources = list(dict.fromkeys(run.record.get("sweep") or run.path for run in runs))

    def order(run: History) -> tuple[int, int]:
        return sources.index(run.record.get("sweep") or run.path), run.record.get("place", 0)

    alike: dict[tuple[str, ...], list[History]] = defaultdict(list)
    for run in sorted(runs, key=order):
        alike[_identity(run)].append(run)
    trainers = {run.trainer for run in runs}
    peers = {trainer: _peers([run for run in runs if run.trainer == trainer]) for trainer in trainers}
    groups: dict[str, list[Seed]] = {}
    for identity, candidates in alike.items():
        for members in _apart(candidates):
            label = _label(identity, members, runs, peers[members[0].trainer])
            if label in groups:
                label = f"{label} ({members[0].path})"
            groups[label] = [seed for run in members for seed in _seeds(run, runs, tasks)]
    return groups
