"""A comparison's one figure: the estimates, and under them each task's curves against steps and against time."""

import io
import textwrap
import warnings
from typing import Any, NamedTuple

import numpy as np

from gambol.core.imports import import_extra
from gambol.experiments.comparison import FINAL, MEASURES, Comparison, Group
from gambol.experiments.histories import Curve
from gambol.experiments.statistics import interquartile_mean

MAKER = "gambol compare"  # In each file, so that a later report knows what it may replace.
MOST_TASKS = 12
_POINTS = 150  # Of a curve.
# Okabe and Ito's, which readers with colour blindness can tell apart, and two more.
_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555", "#7e57c2", "#8c564b")
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "gambol",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "axes.titlesize": 10,
}


class Drawing(NamedTuple):
    """`seeds` names the run of each line whose SVG id is `seed-N`."""

    svg: str
    png: bytes
    seeds: list[str]


def require_matplotlib() -> Any:
    return import_extra("matplotlib", "plots", "A report")


def _color(index: int) -> str:
    return _COLORS[index % len(_COLORS)]


def _short(text: str, width: int = 60) -> str:
    return text if len(text) <= width else f"{text[: width // 3]}...{text[-2 * width // 3 :]}"


def _thinned(values: np.ndarray) -> np.ndarray:
    starts = np.unique(np.linspace(0, len(values), _POINTS, endpoint=False).astype(int))
    means: np.ndarray = np.add.reduceat(values, starts) / np.diff(starts, append=len(values))
    return means


def _estimates(axes: list[Any], comparison: Comparison) -> None:
    groups = comparison.groups
    for row, group in enumerate(groups):
        contrast = group.contrasts.get(FINAL)
        found = [*map(group.iqm.get, MEASURES), contrast.improvement if contrast else None]
        for each, estimate in zip(axes, found, strict=True):
            if estimate:
                each.plot(estimate[1:], [row, row], color=_color(row), linewidth=9, alpha=0.4, solid_capstyle="butt")
                each.plot(estimate.value, row, "|", color=_color(row), markersize=14, markeredgewidth=2.5)
        if len(comparison.tasks) == 1:
            for each, measure in zip(axes, MEASURES, strict=False):
                for scores in group.scores[measure].values():
                    each.plot(scores, np.full(len(scores), row + 0.27), ".", color=_color(row), markersize=4)
    titles = [f"{title}, IQM" for title in MEASURES.values()] + ["P(final score beats the first's)"]
    for each, title in zip(axes, titles, strict=True):
        each.set(title=title, ylim=(len(groups) - 0.4, -0.6))
        each.locator_params("x", nbins=4)
    axes[0].set_yticks(range(len(groups)), [textwrap.fill(_short(group.label), 32) for group in groups])
    axes[-1].set_xlim(-0.03, 1.03)
    axes[-1].axvline(0.5, color="#999999", linestyle=":")


def _curves(axes: Any, group: Group, task: str, along: int, color: str, names: list[str]) -> None:
    whole: list[Curve] = []
    for seed in group.seeds:
        if seed.task != task or not seed.curve:
            continue
        x, y = _thinned(seed.curve[along]), _thinned(seed.curve.values)
        style: dict[str, Any] = {"alpha": 0.4}
        if seed.run.is_lost:
            style = {"alpha": 0.9, "marker": "x", "markevery": [-1]}
        elif len(x) == 1:
            style |= {"marker": ".", "markevery": [-1]}
        axes.plot(x, y, color=color, linewidth=0.8, gid=f"seed-{len(names)}", **style)
        names.append(f"{seed.run.path} ({seed.run.status})")
        if not seed.run.is_lost:
            whole.append(seed.curve)
    if not whole:
        return
    start = max(each[along][0] for each in whole)
    end = min(each[along][-1] for each in whole)
    if start < end:
        grid = np.linspace(start, end, _POINTS)
        values = np.array([np.interp(grid, _thinned(each[along]), _thinned(each.values)) for each in whole])
        axes.plot(grid, interquartile_mean(values.T), color=color, linewidth=2.2, zorder=3)


def draw(comparison: Comparison) -> Drawing:
    """Drawn with no window, and leaving matplotlib's settings as they were."""
    matplotlib = require_matplotlib()
    from matplotlib.figure import Figure

    tasks = comparison.tasks[:MOST_TASKS]
    names: list[str] = []
    png, svg = io.BytesIO(), io.StringIO()
    heights = [min(0.8 + 0.42 * len(comparison.groups), 40), *[3.0] * len(tasks)]
    # The warnings are about glyphs that the PNG's font lacks.
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):
        figure = Figure(figsize=(11, sum(heights)), layout="constrained")
        top, *rows = figure.subfigures(len(heights), 1, height_ratios=heights, squeeze=False)[:, 0]
        _estimates(list(top.subplots(1, 3, sharey=True)), comparison)
        for row, task in zip(rows, tasks, strict=True):
            pair = row.subplots(1, 2, sharey=True)
            for along, (axes, label) in enumerate(zip(pair, ("Steps", "Seconds of training"), strict=True)):
                for index, group in enumerate(comparison.groups):
                    _curves(axes, group, task, along, _color(index), names)
                axes.set_xlabel(label)
            pair[0].xaxis.set_major_formatter(matplotlib.ticker.EngFormatter(sep=""))
            pair[1].xaxis.set_major_formatter("{x:,g}")
            pair[0].set(title=_short(task), ylabel=_short(comparison.metric.rpartition("/")[2]))
        figure.savefig(png, format="png", dpi=110, metadata={"Software": MAKER})
        figure.set_layout_engine("none")  # It is laid out now.
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    document = svg.getvalue()
    return Drawing(document[document.index("<svg") :], png.getvalue(), names)
