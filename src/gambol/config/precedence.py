"""A preset's settings, and those that `auto` chooses, give way wherever the user's own rule them out."""

from collections.abc import Collection, Iterator
from typing import Any

from pydantic import ValidationError

from gambol.config.behavior import IDLE_ALLOWED, BehaviorConfig
from gambol.config.fields import merged
from gambol.config.layers import dotted, flatten
from gambol.config.relevance import idle_settings


def by_key(settings: dict[str, Any]) -> dict[str, Any]:
    """Each value by its dotted key."""
    return {dotted(path): value for path, value in flatten(settings)}


def giving_way(settings: dict[str, Any], stated: dict[str, Any]) -> dict[str, Any]:
    """The `settings`, less those that would conflict with the `stated` ones or have no effect beside them."""
    kept = _without(settings, set(_conflicting(merged(settings, stated))))
    return _without(kept, _idle(merged(kept, stated)))


def _conflicting(settings: dict[str, Any]) -> Iterator[str]:
    values = by_key(settings)
    signals = {key.split(".")[1] for key, value in values.items() if key.startswith("rewards.") and _is_on(value)}
    has_range = values.get("rewards.extrinsic.normalize") and values.get("rewards.extrinsic.return_limit")
    if not has_range or signals != {"extrinsic"} or values.get("network.quantiles", 1) != 1:
        yield "network.bins"
    if values.get("network.hidden") in ([], ()):
        yield from ("network.layer_norm", "network.goal_conditioning")
    if values.get("network.critic_hidden", values.get("network.hidden")) in ([], ()):
        yield "network.critic_form"
    if values.get("network.critic_hidden") is not None:
        yield "network.shared_critic"


def _is_on(value: Any) -> bool:
    return value is not None and value is not False


def _idle(settings: dict[str, Any]) -> list[str]:
    own = {key: value for key, value in settings.items() if key in BehaviorConfig.model_fields}
    try:
        behavior = BehaviorConfig.model_validate(own, context=IDLE_ALLOWED)
    except ValidationError:  # It is reported later, with its file and line.
        return []
    return [key for _, keys in idle_settings(behavior) for key in keys]


def _without(settings: dict[str, Any], keys: Collection[str], prefix: str = "") -> dict[str, Any]:
    return {
        name: _without(value, keys, f"{prefix}{name}.") if isinstance(value, dict) else value
        for name, value in settings.items()
        if f"{prefix}{name}" not in keys
    }
