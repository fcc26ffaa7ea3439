"""Small charts in plain HTML and SVG. Their text is HTML's, so it stays legible at any width."""

import math
from collections.abc import Mapping
from html import escape

import numpy as np

from gambol.core.types import Array

_MOST_POINTS = 300


def short_number(value: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e4, "k")):
        if size <= abs(value) < 1e12:
            return f"{value / (1e3 if suffix == 'k' else size):.3g}{suffix}"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e4 else f"{value:.3g}"


def _averaged(values: Array) -> Array:
    return np.array([part.mean() for part in np.array_split(values, min(len(values), _MOST_POINTS))])


def line_chart(title: str, lines: Mapping[str, tuple[Array, Array]], last_step: float) -> str:
    """`lines` holds steps and values, by a label that is shown if there are several."""
    drawn = {label: (_averaged(steps), _averaged(values)) for label, (steps, values) in lines.items() if len(steps)}
    if not drawn:
        return ""
    everything = np.concatenate([values for _, values in drawn.values()])
    low, high = float(everything.min()), float(everything.max())
    if math.isclose(low, high):
        low, high = low - (abs(low) or 1) / 10, high + (abs(high) or 1) / 10
    paths, keys = [], []
    for number, (label, (steps, values)) in enumerate(drawn.items()):
        across, up = 100 * steps / max(last_step, 1), 100 * (high - values) / (high - low)
        points = " L".join(f"{x:.2f} {y:.2f}" for x, y in zip(across, up, strict=True))
        paths.append(f'<path class="line{number}" d="M{points} h0"/>')
        latest = short_number(lines[label][1][-1])
        keys.append(f'<span class="key line{number}">{escape(label) + " " if len(drawn) > 1 else ""}{latest}</span>')
    levels = "".join(f"<span>{short_number(level)}</span>" for level in (high, (low + high) / 2, low))
    return (
        f'<figure class="card"><figcaption><b>{escape(title)}</b> {" ".join(keys)}</figcaption><div class="plot">'
        f'<div class="levels">{levels}</div>'
        f'<svg viewBox="0 0 100 100" preserveAspectRatio="none" role="img" aria-label="{escape(title)} by step">'
        f'<path class="rule" d="M0 0H100M0 50H100M0 100H100"/>{"".join(paths)}</svg>'
        f'<div class="steps"><span>0</span><span>{short_number(last_step)} steps</span></div></div></figure>'
    )


def bar_chart(title: str, values: Mapping[str, float], full: float) -> str:
    """Labelled bars of shares, on which `full` is the whole width."""
    rows = "".join(
        f'<span>{escape(label)}</span><i><i style="width:{100 * value / (full or 1):.1f}%"></i></i>'
        f"<span>{value:.0%}</span>"
        for label, value in values.items()
    )
    return (
        f'<figure class="card"><figcaption><b>{escape(title)}</b></figcaption><div class="bars">{rows}</div></figure>'
    )


def column_chart(title: str, shares: Mapping[str, float]) -> str:
    tallest, every = max(shares.values()) or 1, math.ceil(len(shares) / 9)
    columns = "".join(
        f'<div title="{escape(label)}: {share:.0%}"><i style="height:{4 * share / tallest:.2f}rem"></i>'
        f"<span>{'' if place % every else escape(label)}</span></div>"
        for place, (label, share) in enumerate(shares.items())
    )
    caption = f'<figcaption><b>{escape(title)}</b> <span class="note">tallest {tallest:.0%}</span></figcaption>'
    return f'<figure class="card">{caption}<div class="columns">{columns}</div></figure>'
