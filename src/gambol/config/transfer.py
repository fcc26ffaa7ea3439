"""How a game has changed since the run that `--initialize-from` names, where that cannot be seen."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from gambol.config.fields import Natural, Section, setting

_MOST_INDICES = 65_536


def _expanded(value: Any) -> Any:
    """`3`, `[0, 4-6]` and `0, 4-6` are all lists of indices."""
    if isinstance(value, str):
        value = value.split(",")
    indices: list[Any] = []
    for each in value if isinstance(value, list | tuple) else [value]:
        span = re.fullmatch(r"\s*(\d{1,9})\s*[-\u2013]\s*(\d{1,9})\s*", each) if isinstance(each, str) else None
        if span and not 0 <= int(span[2]) - int(span[1]) < _MOST_INDICES - len(indices):
            raise ValueError(
                f"must name at most {_MOST_INDICES:,} indices, and each range from its lowest, as 4-6 does"
            )
        indices += range(int(span[1]), int(span[2]) + 1) if span else [each.strip() if isinstance(each, str) else each]
    return indices


Indices = Annotated[tuple[Natural, ...], Field(max_length=_MOST_INDICES), BeforeValidator(_expanded)]


class TransferConfig(Section):
    behaviors: dict[str, str] = setting({}, "For each behaviour that was renamed, its old name.")
    sensors: dict[str, str] = setting({}, "For each sensor that was renamed, its old name.")
    new_slots: dict[str, Indices] = setting(
        {}, "By sensor, the slots that are new, from 0, such as `[0, 4-6]`. Unless it is named, they are at the end."
    )
    removed_slots: dict[str, Indices] = setting({}, "By sensor, the old slots that are gone, likewise.")
    new_actions: Indices = setting((), "The continuous actions that are new, if they are not the last.")
    new_branches: Indices = setting((), "The discrete branches that are new, if they are not the last.")
