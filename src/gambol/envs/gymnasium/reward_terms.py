"""The parts of a reward that an environment reports in `info`, summed over each episode."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from gambol.core.steps import REWARD_TERM
from gambol.core.types import Array

MOST_TERMS = 64
_GROUPS = frozenset({"rewards", "reward_terms", "reward_components", "reward_info"})
_TERM = re.compile(r"reward[_/](?P<after>.+)|(?P<before>[^_].*)_reward")
_NOT_TERMS = frozenset({"episode", "episodic", "total", "cumulative", "sum", "mean", "average", "max", "threshold"})


@lru_cache(1024)
def _term_name(key: Any) -> str | None:
    found = _TERM.fullmatch(key) if isinstance(key, str) else None
    name = found and (found["after"] or found["before"])
    return REWARD_TERM + name if name and name not in _NOT_TERMS else None


def reward_terms(info: Mapping[str, Any]) -> dict[str, Any]:
    """Each entry called `reward_NAME` or `NAME_reward`, and each within one such as `rewards`, by its metric's name."""
    terms: dict[str, Any] = {}
    for key, value in info.items():
        if key in _GROUPS and isinstance(value, Mapping):
            terms |= {f"{REWARD_TERM}{name}": each for name, each in value.items() if str(name)[:1] != "_"}
        elif name := _term_name(key):
            terms[REWARD_TERM + key if name in terms else name] = value
    return terms


def add_terms(sums: dict[str, float], info: Any) -> None:
    """For one environment's episode. It sums plain floats, which for one copy is quicker than `TermSums`' arrays."""
    if not isinstance(info, Mapping):
        return
    for name, value in reward_terms(info).items():
        if getattr(value, "shape", None) in ((), (1,)):
            value = value.item()
        if isinstance(value, float | int) and (name in sums or len(sums) < MOST_TERMS):
            sums[name] = sums.get(name, 0.0) + float(value)


def as_extras(episodes: list[dict[str, float]]) -> dict[str, Array]:
    """[E] for each term that any of these episodes has. One that lacks it earned none of it."""
    names = dict.fromkeys(name for sums in episodes for name in sums)
    return {name: np.array([sums.get(name, 0.0) for sums in episodes]) for name in names}


class TermSums:
    """For N environments that step together."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._sums: dict[str, Array] = {}

    def add(self, terms: Mapping[str, Array]) -> None:
        """Each is [N]."""
        for name, values in terms.items():
            if name in self._sums or len(self._sums) < MOST_TERMS:
                self._sums[name] = self._sums.get(name, np.zeros(self._count)) + values

    def take(self, ended: Array) -> dict[str, Array]:
        """Those of these environments, which then start again."""
        taken = {name: sums[ended] for name, sums in self._sums.items()}
        for sums in self._sums.values():
            sums[ended] = 0
        return taken
