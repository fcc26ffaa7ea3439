"""What some runs show: each group's scores, and whether it differs from the first by more than luck."""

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
from gambol.experiments.sweep import told
from gambol.metrics.summaries import RETURN
from gambol.storage.record import DIVERGED, FAILED, FINISHED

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
        return (self.statuses[FAILED] + self.statuses[DIVERGED]) / len(self.runs)


@dataclass
class Comparison:
    """`evaluated` says that final scores are evaluations, and not the ends of the curves."""

    metric: str
    evaluated: bool
    tasks: list[str]
    groups: list[Group]
    notes: list[str]

    def final_score(self, seed: Seed) -> float | None:
        return _score(seed, FINAL, evaluated=self.evaluated)

    def settings(self) -> dict[str, list[str]]:
        """Those that differ between groups on some task, with each group's values."""
        keys: dict[str, None] = {}
        for task in self.tasks:
            keys |= dict.fromkeys(
                differing([seed.run.settings for group in self.groups for seed in group.seeds if seed.task == task])
            )
        return {
            key: [
                " / ".join(dict.fromkeys(told(run.settings[key]) for run in group.runs if key in run.settings))
                for group in self.groups
            ]
            for key in keys
        }

    def findings(self) -> list[str]:
        first, lines = self.groups[0].label, []
        for group in self.groups[1:]:
            for measure, (chance, luck, verdict) in group.contrasts.items():
                figures = f"P(better) = {chance.value:.2f} [{chance.low:.2f}, {chance.high:.2f}], p = {luck:.2g}"
                lines.append(f"{MEASURES[measure]}: {group.label} {_WORDS[verdict].format(first)}. {figures}.")
        return lines

    def to_data(self) -> State:
        groups = [
            {
                "label": group.label,
                "runs": [
                    {"path": str(run.path), "status": run.status, "error": run.record.get("error")}
                    for run in group.runs
                ],
                "failed_share": group.lost_share,
                "scores": {
                    name: {task: each.tolist() for task, each in scores.items()}
                    for name, scores in group.scores.items()
                },
                "iqm": {name: each._asdict() for name, each in group.iqm.items()},
                "against_first": {
                    name: each._asdict() | {"improvement": each.improvement._asdict()}
                    for name, each in group.contrasts.items()
                },
            }
            for group in self.groups
        ]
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


def _score(seed: Seed, measure: str, *, evaluated: bool) -> float | None:
    if seed.run.status in (FAILED, DIVERGED):
        return None
    if measure == FINAL and evaluated:
        return seed.score
    summarize = statistics.final_value if measure == FINAL else statistics.mean_over_training
    return None if seed.curve is None else summarize(seed.curve.steps, seed.curve.values)


def _scores(seeds: list[Seed], measure: str, *, evaluated: bool) -> _ByTask:
    found: dict[str, list[float]] = {}
    for seed in seeds:
        if (score := _score(seed, measure, evaluated=evaluated)) is not None:
            found.setdefault(seed.task, []).append(score)
    return {task: np.array(each) for task, each in found.items()}


def _estimate(groups: list[Group], measure: str, tasks: list[str], sign: int) -> None:
    pooled = {task: np.concatenate([each.scores[measure].get(task, []) for each in groups]) for task in tasks}
    first = groups[0].scores[measure]
    for group in groups:
        if not (own := group.scores[measure]) or len(groups) == 1 < len(tasks):  # There is nothing to scale by.
            continue
        rng = generator(0, group.label, measure)
        scaled = [
            (each - pooled[task].min()) / (np.ptp(pooled[task]) or 1) if len(tasks) > 1 else each
            for task, each in own.items()
        ]
        group.iqm[measure] = statistics.iqm_estimate(scaled, rng)
        if group is not groups[0] and (shared := [task for task in own if task in first]):
            pair = [sign * own[task] for task in shared], [sign * first[task] for task in shared]
            chance, luck = statistics.improvement_estimate(*pair, rng), statistics.luck(*pair, rng)
            verdict = "unclear" if luck >= _LEVEL else "better" if chance.value > 0.5 else "worse"
            few = min(sum(map(len, side)) for side in pair) < ENOUGH_SEEDS or min(map(len, [*pair[0], *pair[1]])) < 2
            group.contrasts[measure] = Contrast(chance, luck, "too few seeds" if few else verdict)


def _notes(comparison: Comparison) -> list[str]:
    groups, tasks = comparison.groups, comparison.tasks
    seeds = [seed for group in groups for seed in group.seeds if seed.run.status not in (FAILED, DIVERGED)]
    fewest = min((len(scores) for group in groups for scores in group.scores[FINAL].values()), default=0)
    ends = [[seed.curve.steps[-1] for seed in seeds if seed.task == task and seed.curve] for task in tasks]
    uneven = any(each and min(each) < 0.8 * max(each) for each in ends)
    mixed = len({frozenset(each.scores[FINAL]) for each in groups if each.scores[FINAL]}) > 1
    unfinished = len({seed.run.path for seed in seeds if seed.run.status != FINISHED})
    untrained = len({seed.run.path for seed in seeds if seed.run.record.get("untrained")})
    notes = {
        "A final score is the mean return of the last model, in deterministic episodes.": comparison.evaluated,
        f"A final score is the mean of {comparison.metric} over the last tenth of training.": not comparison.evaluated,
        "On each task, scores are scaled from 0 for the lowest run to 1 for the highest.": len(tasks) > 1 < len(groups),
        f"{untrained} run(s) never gathered enough for an update. Raise --steps.": untrained,
        "The groups were not all run on the same tasks, so their means do not compare.": mixed,
        f"Too few seeds: with under {ENOUGH_SEEDS} on a task, the intervals are too narrow.": fewest < ENOUGH_SEEDS,
        "Runs that failed or diverged have no score, which flatters their group.": any(
            each.lost_share for each in groups
        ),
        f"{unfinished} run(s) had not finished, and count as they stand.": unfinished,
        "Some runs are much longer than others on the same task.": uneven,
        "Among this many comparisons, some will pass p < 0.05 by luck alone.": len(groups) > 3,
    }
    return [note for note, holds in notes.items() if holds]


def compare(
    paths: Sequence[Path], tags: Sequence[str] = (), metric: str | None = None, *, lower_is_better: bool = False
) -> Comparison:
    if not (runs := [read_history(path, metric) for path in find_runs(paths)]):
        raise InputError(f"There is no run in {', '.join(map(str, paths))}. Give runs, or folders that hold some.")
    known = {tag for run in runs for tag in run.record.get("tags", ())}
    if not (runs := [run for run in runs if {*tags} <= {*run.record.get("tags", ())}]):
        hint = suggest(min({*tags} - known), known) if {*tags} - known else "Give fewer."
        raise InputError(f"No run has the tags {list(tags)}. {hint}")
    if metric and not any(run.curves for run in runs):
        raise InputError(
            f"No run has the metric {metric!r}. {suggest(metric, {key for run in runs for key in run.metrics})}"
        )
    grouped = group_runs(runs)
    seeds = [seed for each in grouped.values() for seed in each]
    sound = [seed for seed in seeds if seed.run.status not in (FAILED, DIVERGED)]
    evaluated = not metric and bool(sound) and all(seed.score is not None for seed in sound)
    groups = [
        Group(label, each, {measure: _scores(each, measure, evaluated=evaluated) for measure in MEASURES}, {}, {})
        for label, each in grouped.items()
    ]
    tasks = list(dict.fromkeys(seed.task for seed in seeds if seed.curve or seed.score is not None))
    for measure in MEASURES:
        _estimate(groups, measure, tasks, -1 if lower_is_better else 1)
    comparison = Comparison(metric or RETURN, evaluated, tasks, groups, [])
    comparison.notes = _notes(comparison)
    return comparison
