"""A comparison as tables of plain text, for the terminal and the report alike. The first row of each is its heading."""

from itertools import product

from gambol.core.seeds import generator
from gambol.experiments.comparison import MEASURES, Comparison
from gambol.experiments.histories import History
from gambol.experiments.statistics import Estimate, iqm_estimate

Table = list[list[str]]


def _interval(estimate: Estimate | None) -> str:
    return "-" if estimate is None else str(estimate)


def summary(comparison: Comparison) -> Table:
    rows = [["Group", "Runs", "Failed or diverged", *(f"{title}: IQM [95%]" for title in MEASURES.values())]]
    for group in comparison.groups:
        estimates = (_interval(group.iqm.get(measure)) for measure in MEASURES)
        rows.append([group.label, str(len(group.runs)), f"{group.lost_share:.0%}", *estimates])
    return rows


def by_task(comparison: Comparison) -> Table:
    """In the tasks' own units. With one task, the summary has these already."""
    rows = [["Task", "Group", *(f"{title}: IQM [95%]" for title in MEASURES.values())]]
    if len(comparison.tasks) == 1:
        return rows
    for task, group in product(comparison.tasks, comparison.groups):
        scores = [group.scores[measure].get(task) for measure in MEASURES]
        estimates = [None if each is None else iqm_estimate([each], generator(0, task)) for each in scores]
        if any(estimates):
            rows.append([task, group.label, *map(_interval, estimates)])
    return rows


def settings(comparison: Comparison) -> Table:
    heading = ["Setting", *(group.label for group in comparison.groups)]
    return [heading, *([key, *values] for key, values in comparison.settings().items())]


def failures(comparison: Comparison) -> Table:
    lost = [run for group in comparison.groups for run in group.runs if run.is_lost]
    return [["Run", "Status", "Why"], *([str(run.path), run.status, str(run.record.get("error"))] for run in lost)]


def _commit(run: History) -> str:
    git = run.record.get("git")
    if not git:
        return ""
    suffix = " and changes" if git["dirty"] else ""
    return f"{git['commit'][:10]}{suffix}"


def every_run(comparison: Comparison) -> Table:
    rows = [["Run", "Group", "Task", "Status", "Final score", "Steps", "Seconds", "Tags", "Commit"]]
    for group in comparison.groups:
        for seed in group.seeds:
            run = seed.run
            score = comparison.final_score(seed)
            final = "-" if score is None else f"{score:.4g}"
            steps = seconds = "-"
            if seed.curve:
                steps = f"{seed.curve.steps[-1]:,.0f}"
                seconds = f"{seed.curve.seconds[-1]:,.0f}"
            tags = ", ".join(run.record.get("tags", ()))
            rows.append([str(run.path), group.label, seed.task, run.status, final, steps, seconds, tags, _commit(run)])
    return rows
