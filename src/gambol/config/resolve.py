"""From a file, flags and a run's saved settings to one checked Config."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gambol.config.layers import Layer, Origin, document_layer, dotted, flatten, origin_of, stack
from gambol.config.presets import presets
from gambol.config.schema import Config, RunConfig
from gambol.config.validation import validate
from gambol.config.yaml_reader import KeyPath, read_yaml


@dataclass(frozen=True)
class Resolved:
    """A checked config, with what there is to say about how it was read."""

    config: Config
    source: Layer
    notes: tuple[str, ...]

    def place_of(self, *path: str | int) -> str:
        """A prefix for messages, such as `ball.yaml, line 3: `."""
        origin = origin_of(self.source, path)
        return f"{origin.place}: " if origin else ""


@dataclass(frozen=True)
class Request:
    """What the user asked for: at most one config, then flags or arguments in rising precedence."""

    file: Layer | None
    overrides: Sequence[Layer]

    @staticmethod
    def read(config: Path | Mapping[str, Any] | None, overrides: Sequence[Layer] = ()) -> "Request":
        if config is None:
            return Request(None, overrides)
        if isinstance(config, Mapping):
            origins = {path: Origin("config", dotted(path)) for path, _ in flatten(config)}
            return Request(Layer(dict(config), origins), overrides)
        return Request(document_layer(read_yaml(config), config), overrides)

    @property
    def layers(self) -> list[Layer]:
        return [*([self.file] if self.file else []), *self.overrides]

    def stated(self, *path: str) -> Any:
        """A setting as the user gave it, unchecked, or None."""
        value: Any = stack(self.layers).data
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def run(self) -> RunConfig:
        """Where the run lives. Needed first, since a resumed run supplies the rest of its config."""
        merged = stack(self.layers)
        return validate(Config, Layer({"run": merged.data.get("run")}, merged.origins)).run

    def resolve(self, saved: Path | None = None) -> Resolved:
        """The request on top of a run's `saved` config or else, where no config was given, a preset."""
        base, notes = [], []
        if saved:
            base = [document_layer(read_yaml(saved), saved)]
        elif self.file is None and isinstance(env := self.stated("env", "id"), str):
            algo = str(self.stated("algo") or "ppo")
            if preset := presets().get((env, algo)):
                base = [Layer({"algo": algo, **preset})]
                notes.append(f"Using the preset for {algo} on {env}.")
            else:
                notes.append(f"There is no preset for {algo} on {env}, so it gets the defaults.")
        merged = stack([*base, *self.layers])
        return Resolved(validate(Config, merged), merged, tuple(notes))


def differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[KeyPath, tuple[Any, Any]]:
    """The settings that differ between two configs, as (old, new)."""
    old, new = dict(flatten(before)), dict(flatten(after))
    pairs = {path: (old.get(path), new.get(path)) for path in old | new}
    return {path: pair for path, pair in pairs.items() if pair[0] != pair[1] and {} not in pair}
