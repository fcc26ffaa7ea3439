"""Comparing groups of runs: each group's scores, and whether it differs significantly from the first."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gambol.core.errors import InputError, suggest
from gambol.core.seeds import generator
from gambol.core.types import Array, State
from gambol.experiments import statistics
from gambol.experiments.grouping import Seed, differing, group_runs
from gambol.experiments.histories import History, find_runs, read_history
from gambol.experiments.statistics import Estimate
from gambol.experiments.sweep import format_value
from gambol.metrics.summaries import RETURN
from gambol.storage.record import FINISHED

ENOUGH_SEEDS = 5
FINAL, AREA = "final", "area"
MEASURES = {FINAL: "Final score", AREA: "Mean over training"}
_LEVEL = 0.05

_ByTask = dict[str, Array]


class Contrast(NamedTuple):
    """Against the first group, on the tasks that both have. `luck` is the p-value."""

    improvement: Estimate
    luck: float
    verdict: str


@dataclass
class Group:
    """`scores`, `iqm` and `contrasts` are by measure. Runs that failed have no score."""

    label: str
    seeds: list[Seed]
    scores: dict[str, _ByTask]
    iqm: dict[str, Estimate]
    contrasts: dict[str, Contrast]

    @property
    def runs(self) -> list[History]:
        return list({seed.run.path: seed.run for seed in self.seeds}.values())

    @property
    def statuses(self) -> Counter[str]:
        return Counter(run.status for run in self.runs)

    @property
    def lost_share(self) -> float:
        return sum(run.is_lost for run in self.runs) / len(self.runs)

    def to_data(self) -> State:
        runs = [{"path": str(run.path), "status": run.status, "error": run.record.get("error")} for run in self.runs]
        scores = {}
        for measure, by_task in self.scores.items():
            scores[measure] = {task: each.tolist() for task, each in by_task.items()}
        contrasts = {}
        for measure, contrast in self.contrasts.items():
            contrasts[measure] = contrast._asdict() | {"improvement": contrast.improvement._asdict()}
        return {
            "label": self.label,
            "runs": runs,
            "failed_share": self.lost_share,
            "scores": scores,
            "iqm": {measure: each._asdict() for measure, each in self.iqm.items()},
            "against_first": contrasts,
        }


@dataclass
class Comparison:
    """Groups of runs, each set against the first. `compare` and `sweep` return one, and it prints as a summary.

    Attributes:
        metric: the name of the metric that was compared.
        evaluated: the final scores are evaluations of the last models. Otherwise each is the mean of the last tenth
            of a run's curve.
        tasks: the behaviours that were trained. If environments share a behaviour's name, each has its id too.
        groups: the runs that differ only in their seeds. Each has a `label` and `runs`. It also has `scores` by task,
            their interquartile mean `iqm`, and `contrasts` with the first group, all under the keys `"final"` and
            `"area"`, which is the mean over training.
        notes: sentences on how the scores were measured, and on what makes them less reliable.
    """

    metric: str
    evaluated: bool
    tasks: list[str]
    groups: list[Group]
    notes: list[str]

    def final_score(self, seed: Seed) -> float | None:
        """The final score of one behaviour in one run.

        Args:
            seed: an entry of a group's `seeds`.

        Returns:
            The score, or None if the run failed, diverged or logged nothing.
        """
        return _score(seed, FINAL, evaluated=self.evaluated)

    def settings(self) -> dict[str, list[str]]:
        """The settings that differ between the groups.

        Returns:
            For each dotted key, each group's value as text, in the order of `groups`.
        """
        keys: dict[str, None] = {}
        for task in self.tasks:
            settings = [seed.run.settings for group in self.groups for seed in group.seeds if seed.task == task]
            keys |= dict.fromkeys(differing(settings))
        return {key: [_values_of(group, key) for group in self.groups] for key in keys}

    def findings(self) -> list[str]:
        """The verdicts on whether each group is better or worse than the first.

        Returns:
            A sentence for each further group and each measure, with the chance that a run of it is better, and the
                p-value.
        """
        first = self.groups[0].label
        lines = []
        for group in self.groups[1:]:
            for measure, (chance, luck, verdict) in group.contrasts.items():
                figures = f"P(better) = {chance.value:.2f} [{chance.low:.2f}, {chance.high:.2f}], p = {luck:.2g}"
                lines.append(f"{MEASURES[measure]}: {group.label} {_WORDS[verdict].format(first)}. {figures}.")
        return lines

    def __repr__(self) -> str:
        lines = []
        for group in self.groups:
            statuses = ", ".join(f"{count} {status}" for status, count in group.statuses.items())
            lines.append(f"{group.label} ({statuses}): final score {group.iqm.get(FINAL, 'none')}")
        return "\n".join([*lines, *self.findings(), *self.notes])

    def to_data(self) -> State:
        """The whole comparison as plain values, as `gambol compare --json` prints it.

        Returns:
            A dict with `metric`, `tasks`, `groups`, `settings` and `notes`. Each group lists its runs, with their
                statuses and any errors.
        """
        groups = [group.to_data() for group in self.groups]
        return {
            "metric": self.metric,
            "tasks": self.tasks,
            "groups": groups,
            "settings": self.settings(),
            "notes": self.notes,
        }


_WORDS = {
    "better": "is better than {}",
    "worse": "is worse than {}",
    "unclear": "does not differ from {} by more than luck could explain",
    "too few seeds": "has too few seeds to tell from {}",
}


def _values_of(group: Group, key: str) -> str:
    """The distinct values of one setting among a group's runs."""
    values = [format_value(run.settings[key]) for run in group.runs if key in run.settings]
    return " / ".join(dict.fromkeys(values))


def _score(seed: Seed, measure: str, *, evaluated: bool) -> float | None:
    if seed.run.is_lost:
        return None
    if measure == FINAL and evaluated:
        return seed.score
    if seed.curve is None:
        return None
    summarize = statistics.final_value if measure == FINAL else statistics.mean_over_training
    return summarize(seed.curve.steps, seed.curve.values)


def _scores(seeds: list[Seed], measure: str, *, evaluated: bool) -> _ByTask:
    found: dict[str, list[float]] = {}
    for seed in seeds:
        score = _score(seed, measure, evaluated=evaluated)
        if score is not None:
            found.setdefault(seed.task, []).append(score)
    return {task: np.array(each) for task, each in found.items()}


def _estimate(groups: list[Group], measure: str, tasks: list[str], sign: int) -> None:
    if len(groups) == 1 and len(tasks) > 1:  # There is nothing to scale by.
        return
    pooled = {task: np.concatenate([each.scores[measure].get(task, []) for each in groups]) for task in tasks}
    first = groups[0].scores[measure]
    for group in groups:
        own = group.scores[measure]
        if not own:
            continue
        rng = generator(0, group.label, measure)
        scaled = list(own.values())
        if len(tasks) > 1:
            scaled = [(each - pooled[task].min()) / (np.ptp(pooled[task]) or 1) for task, each in own.items()]
        group.iqm[measure] = statistics.iqm_estimate(scaled, rng)
        shared = [task for task in own if task in first]
        if shared and group is not groups[0]:
            scores = [sign * own[task] for task in shared]
            baseline = [sign * first[task] for task in shared]
            group.contrasts[measure] = _contrast(scores, baseline, rng)


def _contrast(scores: list[Array], baseline: list[Array], rng: np.random.Generator) -> Contrast:
    chance = statistics.improvement_estimate(scores, baseline, rng)
    p_value = statistics.luck(scores, baseline, rng)
    fewest_in_all = min(sum(map(len, scores)), sum(map(len, baseline)))
    fewest_on_a_task = min(map(len, scores + baseline))
    if fewest_in_all < ENOUGH_SEEDS or fewest_on_a_task < 2:
        verdict = "too few seeds"
    elif p_value >= _LEVEL:
        verdict = "unclear"
    elif chance.value > 0.5:
        verdict = "better"
    else:
        verdict = "worse"
    return Contrast(chance, p_value, verdict)


def _notes(comparison: Comparison) -> list[str]:
    groups, tasks = comparison.groups, comparison.tasks
    seeds = [seed for group in groups for seed in group.seeds if not seed.run.is_lost]
    fewest = min((len(scores) for group in groups for scores in group.scores[FINAL].values()), default=0)
    ends = [[seed.curve.steps[-1] for seed in seeds if seed.task == task and seed.curve] for task in tasks]
    uneven = any(each and min(each) < 0.8 * max(each) for each in ends)
    mixed = len({frozenset(each.scores[FINAL]) for each in groups if each.scores[FINAL]}) > 1
    unfinished = len({seed.run.path for seed in seeds if seed.run.status != FINISHED})
    untrained = len({seed.run.path for seed in seeds if seed.run.record.get("untrained")})
    notes = []
    if comparison.evaluated:
        notes.append("A final score is the mean return of the last model, in deterministic episodes.")
    else:
        notes.append(f"A final score is the mean of {comparison.metric} over the last tenth of training.")
    if len(tasks) > 1 and len(groups) > 1:
        notes.append("On each task, scores are scaled from 0 for the lowest run to 1 for the highest.")
    if untrained:
        notes.append(f"{untrained} run(s) never gathered enough for an update. Raise --steps.")
    if mixed:
        notes.append("The groups were not all run on the same tasks, so their means do not compare.")
    if fewest < ENOUGH_SEEDS:
        notes.append(f"Too few seeds: with under {ENOUGH_SEEDS} on a task, the intervals are too narrow.")
    if any(each.lost_share for each in groups):
        notes.append("Runs that failed or diverged have no score, which flatters their group.")
    if unfinished:
        notes.append(f"{unfinished} run(s) had not finished, and count as they stand.")
    if uneven:
        notes.append("Some runs are much longer than others on the same task.")
    if len(groups) > 3:
        notes.append("Among this many comparisons, some will pass p < 0.05 by luck alone.")
    return notes


def compare(
    paths: Sequence[Path], tags: Sequence[str] = (), metric: str | None = None, *, lower_is_better: bool = False
) -> Comparison:
    runs = [read_history(path, metric) for path in find_runs(paths)]
    if not runs:
        raise InputError(f"There is no run in {', '.join(map(str, paths))}. Give runs, or folders that hold some.")
    known = {tag for run in runs for tag in run.record.get("tags", ())}
    runs = [run for run in runs if set(tags).issubset(run.record.get("tags", ()))]
    if not runs:
        unknown = set(tags) - known
        hint = suggest(min(unknown), known) if unknown else "Give fewer."
        raise InputError(f"No run has the tags {list(tags)}. {hint}")
    if metric and not any(run.curves for run in runs):
        metrics = {key for run in runs for key in run.metrics}
        raise InputError(f"No run has the metric {metric!r}. {suggest(metric, metrics)}")
    grouped = group_runs(runs)
    seeds = [seed for each in grouped.values() for seed in each]
    sound = [seed for seed in seeds if not seed.run.is_lost]
    evaluated = not metric and bool(sound) and all(seed.score is not None for seed in sound)
    groups = []
    for label, members in grouped.items():
        scores = {measure: _scores(members, measure, evaluated=evaluated) for measure in MEASURES}
        groups.append(Group(label, members, scores, iqm={}, contrasts={}))
    tasks = list(dict.fromkeys(seed.task for seed in seeds if seed.curve or seed.score is not None))
    for measure in MEASURES:
        _estimate(groups, measure, tasks, -1 if lower_is_better else 1)
    comparison = Comparison(metric or RETURN, evaluated, tasks, groups, [])
    comparison.notes = _notes(comparison)
    return comparison
