"""A comparison as one self-contained HTML page, with no scripts."""

import re
from html import escape
from pathlib import Path

from gambol.core.errors import InputError
from gambol.experiments import tables
from gambol.experiments.comparison import Comparison
from gambol.experiments.figure import MAKER, MOST_TASKS, Drawing, draw, require_matplotlib
from gambol.storage.files import write_for_user

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="generator" content="{maker}">
<title>{title}</title>
<style>
body {{ font: 15px/1.5 system-ui, sans-serif; color: #1d2433; background: #fff;
  max-width: 68rem; margin: 2rem auto; padding: 0 1rem }}
h1 {{ font-size: 1.5rem }} h2 {{ font-size: 1.1rem; margin-top: 2rem }}
.scroll {{ overflow-x: auto }} table {{ border-collapse: collapse; font-variant-numeric: tabular-nums;
  font-size: 14px }}
th, td {{ text-align: left; vertical-align: top; padding: .3rem 1.2rem .3rem 0; border-bottom: 1px solid #dfe3ea;
  white-space: pre-wrap }}
.findings {{ background: #f2f6fb; border-left: 4px solid #0072b2; padding: .7rem 1rem .7rem 2rem }}
.notes {{ color: #566074; font-size: 14px }} svg {{ width: 100%; height: auto }}
.seed:hover path {{ stroke-width: 2.5 !important; stroke-opacity: 1 !important }}
</style>
<h1>{title}</h1>
{body}
</html>
"""


def _table(title: str, rows: tables.Table) -> str:
    def row(cells: list[str], tag: str) -> str:
        content = "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells)
        return f"<tr>{content}</tr>\n"

    body = "".join(row(cells, "td") for cells in rows[1:])
    if not body:
        return ""
    return f'<h2>{title}</h2>\n<div class="scroll"><table>\n{row(rows[0], "th")}{body}</table></div>'


def _list(kind: str, lines: list[str]) -> str:
    if not lines:
        return ""
    items = "".join(f"<li>{escape(line)}</li>" for line in lines)
    return f'<ul class="{kind}">{items}</ul>'


def page(comparison: Comparison, drawing: Drawing) -> str:
    def named(line: re.Match[str]) -> str:
        return f'<g class="seed"><title>{escape(drawing.seeds[int(line[1])])}</title>'

    key = "Bars are 95% stratified bootstrap intervals. Each thin line is one run: point at it for its name. "
    key += "A cross ends one that failed, and a thick line is the interquartile mean (IQM) of the others."
    captions = [key]
    if len(comparison.tasks) > MOST_TASKS:
        captions.append(f"Only the first {MOST_TASKS} tasks are drawn.")
    parts = (
        _list("findings", comparison.findings()),
        _table("Scores", tables.summary(comparison)),
        _table("Each task", tables.by_task(comparison)),
        _list("notes", comparison.notes),
        re.sub(r'<g id="seed-(\d+)">', named, drawing.svg),
        _list("notes", captions),
        _table("Settings that differ", tables.settings(comparison)),
        _table("Failures", tables.failures(comparison)),
        _table("Every run", tables.every_run(comparison)),
    )
    tasks = comparison.tasks
    title = f"Runs on {', '.join(tasks)}" if 0 < len(tasks) <= 3 else f"Runs on {len(tasks)} tasks"
    return _PAGE.format(maker=MAKER, title=escape(title), body="\n".join(parts))


def check_report(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".png"):
        raise InputError(f"--out {path}: name an .html or a .png file.")
    require_matplotlib()


def _is_report(data: bytes) -> bool:
    return MAKER.encode() in data[:1000]


def write_report(comparison: Comparison, path: Path) -> list[Path]:
    drawing = draw(comparison)
    written = []
    if path.suffix.lower() == ".html":
        written.append(write_for_user(path, page(comparison, drawing).encode(errors="replace"), _is_report))
    return [*written, write_for_user(path.with_suffix(".png"), drawing.png, _is_report)]
