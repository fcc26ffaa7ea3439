"""A stored run or experiment goes on with the settings that it had, whatever the defaults have become."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gambol.config.behavior import AUTO, CHOSEN_BY_AUTO, behavior_part
from gambol.config.fields import merged
from gambol.config.layers import Layer, setting_layer
from gambol.config.resolve import Request

# Settings of `env` that format 1 lacks, with what it did. Elsewhere a new setting's default is what it did.
_FORMAT_1_ENV = {"seeding": "every_episode", "pictures": "uint8"}
# A behaviour's settings that an ML-Agents file cannot state and now implies, with what format 1 did.
_IMPLIED: dict[tuple[str, ...], object] = {
    ("count_steps_every",): None,
    ("network", "normalize_prior"): False,
    **{("rewards", name, "network", "normalize_prior"): False for name in ("curiosity", "rnd", "gail")},
    ("rewards", "curiosity", "network", "normalize_frozen"): False,
    ("rewards", "curiosity", "action_scale"): 1.0,
}


def with_format_1_defaults(config: dict[str, Any]) -> dict[str, Any]:
    """A whole config as it was stored, with the settings that have been added since."""
    env = config.get("env") or {}
    return config | {"env": _FORMAT_1_ENV | ({"id": env} if isinstance(env, str) else env)}


def _section(settings: Any, path: Sequence[str]) -> dict[str, Any]:
    for key in path:
        settings = settings.get(key) if isinstance(settings, dict) else None
    return settings if isinstance(settings, dict) else {}


def _without_implied(layer: Layer, stored: dict[str, Any]) -> Layer:
    """An ML-Agents file, implying only what the stored config has."""
    data = copy.deepcopy(layer.data)
    pairs = [(data, stored)]
    for name, settings in _section(data, ["behaviors"]).items():
        pairs.append((settings, _section(stored, ["behaviors", name]) or stored))
    for settings, had in pairs:
        for (*path, key), old in _IMPLIED.items():
            if _section(had, path).get(key, old) == old:
                _section(settings, path).pop(key, None)
    return replace(layer, data=data)


def _as_chosen(layer: Layer, stored: dict[str, Any]) -> Layer:
    def chosen(settings: Any, had: dict[str, Any]) -> Any:
        if not isinstance(settings, dict) or settings.get("algo") != AUTO:
            return settings
        # A layer that replaces the stored behaviours must bring their settings with it.
        kept = {key: had[key] for key in ("algo", *CHOSEN_BY_AUTO) if key in had and layer.replaces}
        return merged(kept, {key: value for key, value in settings.items() if key != "algo"})

    data, listed = chosen(layer.data, stored), _section(stored, ["behaviors"])
    named = {name: chosen(each, listed.get(name, stored)) for name, each in _section(data, ["behaviors"]).items()}
    if layer.replaces and layer.data.get("algo") == AUTO:
        named = {name: chosen(behavior_part(layer.data), had) for name, had in listed.items()} | named
    return replace(layer, data=data | {"behaviors": named} if named else data)


def as_stored(request: Request, stored: dict[str, Any]) -> Request:
    """The request, less what it only implies where that would change the `stored` config."""
    stored = with_format_1_defaults(stored)
    file = [_without_implied(layer, stored) if layer.replaces else layer for layer in request.file]
    kept = [
        setting_layer(f"env.{key}", stored["env"][key], "The stored config")
        for key in _FORMAT_1_ENV
        if request.stated("env", key) is None
    ]
    return replace(request, file=file, overrides=[*kept, *request.overrides])


def as_chosen(request: Request, stored: dict[str, Any]) -> Request:
    """The request, with a `stored` run's settings wherever it says `auto`, which chooses only once."""
    file, overrides = ([_as_chosen(layer, stored) for layer in part] for part in (request.file, request.overrides))
    return replace(request, file=file, overrides=overrides)
