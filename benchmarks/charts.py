"""Draws the README's two charts from the tables in docs/benchmarks.md: `python benchmarks/charts.py`."""

import re
from pathlib import Path
from statistics import median

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

DOCS = Path(__file__).resolve().parents[1] / "docs"
PEERS = {"RLtools": "#8e7cc3", "SB3": "#00897b", "mlagents-learn": "#4a86c5"}
OURS, THEIRS = "#00897b", "#e69138"
LONGEST_BAR = 150  # Per cent of the way to the mark.

Row = dict[str, str]


def rows_under(heading: str) -> list[Row]:
    """Those of every table in that section, by column. A row's first cell is also its `name`."""
    section = (DOCS / "benchmarks.md").read_text("utf-8").split(f"\n## {heading}\n")[1].split("\n#")[0]
    rows = []
    for table in re.findall(r"(?m)(?:^\|.*\n)+", section):
        columns, _, *lines = ([cell.strip(" *") for cell in line.split("|")[1:-1]] for line in table.splitlines())
        rows += [{"name": cells[0], **dict(zip(columns, cells, strict=True))} for cells in lines]
    return rows


def numbers(cell: str) -> list[float]:
    return [float(each.strip("*%").replace(",", "")) for each in cell.split(", ")]


def new_chart(title: str, names: list[str]) -> Axes:
    axes = Figure(figsize=(4.3, 3.3), layout="constrained").subplots()
    axes.figure.suptitle(title, fontweight="bold", fontsize=9)
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)
    return axes


def speed_chart() -> Axes:
    rows = [(row, peer) for row in rows_under("Speed") for peer in PEERS if peer in row]
    axes = new_chart("Speed on the same cores", [row["name"] for row, _ in rows])
    ratios = [numbers(row["Times"])[0] for row, _ in rows]
    bars = axes.barh(range(len(rows)), ratios, color=[PEERS[peer] for _, peer in rows])
    axes.bar_label(bars, [row["Times"] for row, _ in rows], padding=4)
    axes.axvline(1, color="black", linewidth=0.6)
    axes.set(xlabel="Times as many steps a second", xlim=(0, 1.15 * max(ratios)))
    handles = [Patch(color=color, label=f"against {peer}") for peer, color in PEERS.items()]
    axes.figure.legend(handles=handles, loc="outside lower center", ncols=len(handles), frameon=False)
    return axes


def shares(row: Row, column: str) -> list[float]:
    """How far each score is from random play to the mark, in per cent."""
    (at_random,), (mark,) = numbers(row["Random"]), numbers(row["Mark"])
    exact = (100 * (score - at_random) / (mark - at_random) for score in numbers(row[column]))
    return [min(max(each, 0), LONGEST_BAR) for each in exact]


def scores_chart() -> Axes:
    rows = [row for row in rows_under("Out of the box") if row["SB3's PPO"]]
    axes = new_chart("Scores with no tuning, in equal steps", [row["name"] for row in rows])
    contenders = (("Score of each seed", "Gambol's auto", OURS, -0.2), ("SB3's PPO", "SB3's default PPO", THEIRS, 0.2))
    for column, label, color, offset in contenders:
        places = [index + offset for index in range(len(rows))]
        axes.barh(places, [median(shares(row, column)) for row in rows], 0.4, color=color, label=label)
    seeds = [(each, index - 0.2) for index, row in enumerate(rows) for each in shares(row, "Score of each seed")]
    axes.scatter(*zip(*seeds, strict=True), s=3, color="black", label="a seed", clip_on=False)
    axes.axvline(100, color="black", linewidth=0.6)
    axes.set_xticks([0, 100, LONGEST_BAR], ["random play", "the mark", "beyond"])
    axes.figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return axes


if __name__ == "__main__":
    # A fixed salt and no date, so that the files change only when the figures do.
    mpl.rcParams.update({"font.size": 7.5, "svg.hashsalt": "gambol"})
    for name, chart in (("speed", speed_chart), ("scores", scores_chart)):
        chart().figure.savefig(DOCS / f"{name}.svg", metadata={"Date": None, "Creator": None})
