"""Stacking the sources of settings, while remembering where each one was written."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from gambol.config.algorithms import defaults_of
from gambol.config.behavior import AUTO, CHOSEN_BY_AUTO, behavior_part
from gambol.config.fields import merged
from gambol.config.yaml_reader import Document, KeyPath, parse_yaml
from gambol.core.errors import InputError


class Origin(NamedTuple):
    """Where a setting was written (a file and line, or a flag), and the key that it had there."""

    place: str
    key: str


@dataclass
class Layer:
    """Settings from one source. Later layers win.

    Attributes:
        replaces: top-level sections that take the place of earlier layers', rather than merging with them.
        warnings: what to tell the user about how the source was read.
    """

    data: dict[str, Any] = field(default_factory=dict)
    origins: dict[KeyPath, Origin] = field(default_factory=dict)
    replaces: tuple[str, ...] = ()
    warnings: list[str] = field(default_factory=list)

    def put(self, path: KeyPath, value: Any, origin: Origin | None = None) -> None:
        section: Any = self.data
        for depth, key in enumerate(path[:-1], 1):
            if not isinstance(section.get(key), dict):
                section[key] = {}
            section = section[key]
            if origin:
                self.origins.setdefault(path[:depth], Origin(origin.place, dotted(path[:depth])))
        section[path[-1]] = value
        if origin:
            self.origins[path] = origin


def dotted(path: KeyPath) -> str:
    return ".".join(map(str, path))


def key_path(key: str) -> KeyPath:
    """The inverse of `dotted`. A reward signal named `package.module:Name` keeps its own dots."""
    found = re.fullmatch(r"((?:.*\.)?rewards)\.([\w.]+:\w+)(?:\.(.*))?", key)
    if not found:
        return tuple(key.split("."))
    before, signal, after = found.groups()
    return (*before.split("."), signal, *(after.split(".") if after else ()))


def flatten(data: Mapping[str, Any], path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    for key, value in data.items():
        if isinstance(value, Mapping) and value:
            yield from flatten(value, (*path, key))
        else:
            yield (*path, key), value


def document_layer(document: Document, source: Path | str) -> Layer:
    if not isinstance(document.data, dict):
        found = "is empty" if document.data is None else "does not hold `key: value` settings"
        raise InputError(f"{source} {found}. A config starts like this: `env: CartPole-v1`.")
    origins = {path: Origin(f"{source}, line {line}", dotted(path)) for path, line in document.lines.items()}
    return Layer(document.data, origins)


def setting_layer(key: str, value: Any, place: str) -> Layer:
    """One dotted key, from a flag or an argument."""
    layer = Layer()
    layer.put(key_path(key), value, Origin(place, key))
    layer.origins = {path: Origin(place, dotted(path)) for path, _ in flatten(layer.data)} | layer.origins
    return layer


def assignment_layer(assignment: str) -> Layer:
    """One `--set KEY=VALUE`, whose value is YAML."""
    key, equals, text = assignment.partition("=")
    if not equals or not key.strip():
        raise InputError(f"--set {assignment}: write it as KEY=VALUE, such as learner.learning_rate=1e-4.")
    return setting_layer(key.strip(), parse_yaml(text, f"--set {key}").data, "--set")


def stack(layers: list[Layer]) -> Layer:
    """Merge layers. A behaviour setting at the top level of a layer reaches every behaviour known so far."""
    result = Layer()
    for layer in layers:
        data, origins = _expand_shorthand(layer)
        data = _steps_as_decisions(data)
        shared = behavior_part(data)
        named = data.get("behaviors") or {}
        result.data = {key: value for key, value in result.data.items() if key not in layer.replaces}
        result.warnings += layer.warnings
        known = result.data.get("behaviors", {})
        result.data = merged(result.data, {key: value for key, value in data.items() if key != "behaviors"})
        if not isinstance(named, dict):
            raise InputError(f"{origins[('behaviors',)].place}: behaviors must map each name to its settings.")
        defaults = behavior_part(result.data)
        behaviors = {name: merged(settings, shared) for name, settings in known.items()}
        for name, settings in named.items():
            base, algo = behaviors.get(name, defaults), settings.get("algo") if isinstance(settings, dict) else None
            if name not in behaviors and algo not in (None, defaults.get("algo", "ppo")):
                base = {**defaults, "learner": {}}  # Those settings belong to another algorithm.
                if layer.replaces and algo == AUTO:  # ML-Agents' defaults would count as the user's own.
                    base = {key: value for key, value in defaults.items() if key not in CHOSEN_BY_AUTO}
                elif layer.replaces:  # And so do those that a saved run filled in.
                    its_own = defaults_of(algo, None)["network"]
                    base["network"] = {key: each for key, each in base.get("network", {}).items() if key not in its_own}
            behaviors[name] = merged(base, {} if settings is None else settings)
        result.data["behaviors"] = behaviors
        replaced = {path for path, _ in flatten(shared)}
        result.origins = {
            path: origin
            for path, origin in result.origins.items()
            if path[0] != "behaviors" or path[2:] not in replaced
        } | origins
    return result


def _steps_as_decisions(settings: Any) -> Any:
    """Whoever gives `steps` means decisions, unless they say how to count too, as an ML-Agents file does."""
    if not isinstance(settings, dict):
        return settings
    if "steps" in settings:
        settings = {"count_steps_every": None} | settings
    if isinstance(named := settings.get("behaviors"), dict):
        settings = settings | {"behaviors": {name: _steps_as_decisions(each) for name, each in named.items()}}
    return settings


def _expand_shorthand(layer: Layer) -> tuple[dict[str, Any], dict[KeyPath, Origin]]:
    """`env: NAME` stands for `env: {id: NAME}`."""
    if not isinstance(layer.data.get("env"), str):
        return layer.data, layer.origins
    moved: dict[KeyPath, Origin] = {(*path, "id"): origin for path, origin in layer.origins.items() if path == ("env",)}
    return {**layer.data, "env": {"id": layer.data["env"]}}, {**layer.origins, **moved}


def origin_of(layer: Layer, path: KeyPath) -> Origin | None:
    """Where this setting, or else the nearest section around it, was written."""
    for depth in range(len(path), 0, -1):
        inherited = path[2:depth] if path[0] == "behaviors" else ()
        if origin := layer.origins.get(path[:depth]) or layer.origins.get(inherited):
            return Origin(origin.place, ".".join([origin.key, *map(str, path[depth:])]))
    return None
