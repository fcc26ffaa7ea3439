"""A preset's settings, and those that `auto` chooses, give way wherever the user's own rule them out."""

from collections import deque
from typing import Any

from pydantic import ValidationError

from gambol.config.behavior import BehaviorConfig, behavior_part
from gambol.config.fields import merged
from gambol.config.layers import dotted, flatten


def by_key(settings: dict[str, Any]) -> dict[str, Any]:
    """Each value by its dotted key."""
    return {dotted(path): value for path, value in flatten(settings)}


def giving_way(settings: dict[str, Any], stated: dict[str, Any]) -> dict[str, Any]:
    """The `settings`, less those that would conflict with the `stated` ones or have no effect beside them.

    A stated learning rate falls by the same factor as the one that it replaces, and does not adapt to the KL.
    """
    if "learner.learning_rate" in by_key(stated):
        settings = _without(settings, "learner.adaptive_kl")
    kept = _without_conflicts(settings, stated)
    if kept is None:  # The fault is in the stated ones. It is reported later, with its file and line.
        return settings
    learner = kept.get("learner", {})
    if not (learner.get("learning_rate") and learner.get("learning_rate_end")):
        return kept
    factor = _validated(merged(kept, stated)).learner.learning_rate / learner["learning_rate"]
    return kept | {"learner": learner | {"learning_rate_end": factor * learner["learning_rate_end"]}}


def _without_conflicts(settings: dict[str, Any], stated: dict[str, Any]) -> dict[str, Any] | None:
    """It drops the fewest that it can. Only the schema knows what conflicts, so it tries which key ends each fault."""
    candidates = deque([settings])
    while candidates:
        candidate = candidates.popleft()
        if not (faults := _faults(merged(candidate, stated))):
            return candidate
        for key in by_key(candidate):
            fewer = _without(candidate, key)
            if key != "algo" and faults[0] not in _faults(merged(fewer, stated)):
                candidates.append(fewer)
    return None


def _validated(settings: dict[str, Any]) -> BehaviorConfig:
    return BehaviorConfig.model_validate(behavior_part(settings))


def _faults(settings: dict[str, Any]) -> list[str]:
    try:
        _validated(settings)
    except ValidationError as error:
        return [f"{each['loc']}: {each['msg']}" for each in error.errors()]
    return []


def _without(settings: dict[str, Any], key: str, prefix: str = "") -> dict[str, Any]:
    return {
        name: _without(value, key, f"{prefix}{name}.") if isinstance(value, dict) else value
        for name, value in settings.items()
        if f"{prefix}{name}" != key
    }
