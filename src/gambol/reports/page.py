"""A run as one HTML page. It has no script and loads nothing, and every name from the game is escaped."""

import base64
import re
from collections.abc import Mapping, Sequence
from html import escape
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from gambol.core.types import Array, State
from gambol.diagnosis.evidence import Evidence
from gambol.diagnosis.finding import Case, Finding
from gambol.diagnosis.policy_use import attention, usage
from gambol.diagnosis.rules import findings_of
from gambol.experiments.listing import Listed
from gambol.metrics.summaries import EVALUATION_RETURN, GROUP_RETURN, RATING, RETURN, SPEED, SUCCESS_RATE
from gambol.policy.policy import Policy
from gambol.reports.charts import bar_chart, column_chart, line_chart, short_number

MAKER = "gambol report"
_MOST_SLOTS, _MOST_ACTIONS, _MOST_OTHER_CURVES = 10, 48, 12
_EPISODES_A_POINT = 20
# Each chart's lines, by their labels.
_CURVES = {
    "Return": {"training": RETURN, "evaluation": EVALUATION_RETURN},
    "Group return": {"": GROUP_RETURN},
    "Rating": {"": RATING},
    "Success rate": {"training": SUCCESS_RATE, "evaluation": "Evaluation/Success Rate"},
    "Episode length": {"": "Environment/Episode Length"},
    "Entropy": {"": "Policy/Entropy"},
    "Value estimate": {"": "Policy/Extrinsic Value Estimate"},
    "Value loss": {"": "Losses/Value Loss"},
}
_OURS = ("Environment/", "Policy/", "Losses/", "Speed/", "Health/", "Evaluation/", "Self-play/")
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="generator" content="{maker}">
<title>{title}</title>
<link rel="icon" href="data:,">
<style>
{style}</style>
<h1>{title}</h1>
{body}
</html>
"""


class Film(NamedTuple):
    """A GIF, or else why there is none."""

    gif: bytes | None
    caption: str


def page(
    run: Listed, cases: Sequence[Case], policies: Mapping[str, Policy], rows: Mapping[str, list[State]], film: Film
) -> str:
    parts = [_facts(run, rows), _findings([finding for case in cases for finding in findings_of(case)])]
    for case in cases:
        parts += [f"<h2>{escape(case.behavior)}</h2>", _curves(case, rows.get(case.behavior, []))]
        if case.behavior in policies and case.evidence.examples:
            parts += [_attention(policies[case.behavior], case.evidence.examples), _usage(case)]
        else:
            parts.append(_note("The run has kept no steps, so its inputs and actions cannot be shown."))
    parts += [_time(rows), _film(film)]
    style = files(__package__).joinpath("page.css").read_text("utf-8")
    return _PAGE.format(maker=MAKER, title=escape(run.run), style=style, body="\n".join(filter(None, parts)))


def _note(text: str) -> str:
    return f'<p class="note">{escape(text)}</p>'


def _cards(cards: Sequence[str]) -> str:
    return f'<div class="cards">{"".join(cards)}</div>'


def _latest(rows: Mapping[str, list[State]]) -> State:
    """The newest row that has the timings."""
    timed = [row for own in rows.values() for row in own if SPEED in row]
    return max(timed, key=lambda row: row["seconds"], default={})


def _facts(run: Listed, rows: Mapping[str, list[State]]) -> str:
    seconds = _latest(rows).get("seconds")
    facts = {
        "Task": run.task,
        "Algorithm": run.algo,
        "Steps": run.progress,
        "Score": "" if run.score is None else short_number(run.score),
        "Time": "" if seconds is None else f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:,.0f} min",
        "State": run.state,
    }
    items = "".join(f"<div><dt>{name}</dt><dd>{escape(value)}</dd></div>" for name, value in facts.items() if value)
    return f'<dl class="facts">{items}</dl>'


def _findings(findings: Sequence[Finding]) -> str:
    parts = ["<h2>Findings</h2>"]
    for each in findings:
        advice = re.sub(r"`([\w.]+)`", r"<code>\1</code>", escape(each.advice))
        parts.append(
            f'<div class="finding{" mistake" * each.is_mistake}"><p><b>{each.code}</b> in {escape(each.behavior)}</p>'
            f"<p>{escape(each.summary)}</p><p>{advice}</p>{_note(f'See {each.manual}')}</div>"
        )
    if not any(each.is_mistake for each in findings):
        parts.append("<p>No mistake was found.</p>")
    return "".join(parts)


def _series(rows: Sequence[State], tag: str) -> tuple[Array, Array]:
    points = [(row["step"], row[tag]) for row in rows if isinstance(row.get(tag), int | float)]
    steps, values = np.array(points, float).reshape(-1, 2).T
    return steps, values


def _returns_by_period(evidence: Evidence) -> tuple[Array, Array]:
    """Steps and mean returns. Periods are joined until each point has a few episodes."""
    steps, episodes, returns = (np.cumsum(evidence.history.column(name)) for name in ("steps", "episodes", "returns"))
    ends = np.flatnonzero(np.diff(episodes // _EPISODES_A_POINT, prepend=0))
    return steps[ends] + evidence.first_step, np.diff(returns[ends], prepend=0) / np.diff(episodes[ends], prepend=0)


def _curves(case: Case, rows: Sequence[State]) -> str:
    """With what the game itself reports, and its lessons."""
    tags = dict.fromkeys(tag for row in rows for tag in row if tag not in ("behavior", "step", "seconds"))
    others = [tag for tag in tags if not tag.startswith(_OURS) or "/Lesson Number/" in tag][:_MOST_OTHER_CURVES]
    charts = {title: {label: _series(rows, tag) for label, tag in own.items()} for title, own in _CURVES.items()}
    charts |= {f"{tag} ": {"": _series(rows, tag)} for tag in others}
    finer = _returns_by_period(case.evidence)
    if len(charts["Return"]["training"][0]) < 10 < len(finer[0]):  # The summaries are too far apart.
        charts["Return"]["training"] = finer
    last_step = max([row["step"] for row in rows] + finer[0][-1:].tolist(), default=0)
    drawn = [chart for title, lines in charts.items() if (chart := line_chart(title, lines, last_step))]
    return f"<h3>Curves</h3>{_cards(drawn) if drawn else _note('It has yet to write any metrics.')}"


def _attention(policy: Policy, examples: Sequence[Array]) -> str:
    sensors = attention(policy, examples[:-2])
    largest = max(value for each in sensors for value in (each.whole, *each.slots.values()))
    cards = [bar_chart("Each sensor", {each.sensor: each.whole for each in sensors}, largest)] * (
        len(sensors) > 1 or not sensors[0].slots
    )
    for each in (each for each in sensors if each.slots):
        top = sorted(each.slots, key=lambda label: -each.slots[label])[:_MOST_SLOTS]
        title = each.sensor + f", the {len(top)} that matter most" * (len(top) < len(each.slots))
        cards.append(bar_chart(title, {label: each.slots[label] for label in top}, max(each.slots.values())))
    method = (
        f"How far its actions move when one input is swapped for that of another of {len(examples[0])} recent steps. "
        "An input at 0% is ignored, or did not vary. Slots count from 0."
    )
    return f"<h3>What the policy attends to</h3>{_note(method)}{_cards(cards)}"


def _usage(case: Case) -> str:
    *_, continuous, discrete = case.evidence.examples
    actions = usage(case.evidence.spec.actions, continuous, discrete)
    method = f"Over {len(discrete)} recent steps of training, exploration included."
    method += f" Only the first {_MOST_ACTIONS} are shown." * (len(actions) > _MOST_ACTIONS)
    cards = [column_chart(*each) for each in actions[:_MOST_ACTIONS]]
    return f"<h3>How its actions are used</h3>{_note(method)}{_cards(cards)}"


def _time(rows: Mapping[str, list[State]]) -> str:
    row = _latest(rows)
    shares = {found[1]: value for tag, value in row.items() if (found := re.fullmatch(r"Speed/(\w+) Share", tag))}
    if not shares:
        return ""
    return f"<h2>Where the time went</h2>{_cards([bar_chart(f'{row[SPEED]:,.0f} steps a second', shares, 1.0)])}"


def _film(film: Film) -> str:
    source = f"data:image/gif;base64,{base64.b64encode(film.gif or b'').decode()}"
    image = f'<img alt="The policy at play" src="{source}">' if film.gif else ""
    return f"<h2>Film</h2>{_note(film.caption)}{image}"
