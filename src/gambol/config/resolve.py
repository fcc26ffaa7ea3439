"""From a file, flags and a run's saved settings to one checked Config."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gambol.config.layers import Layer, Origin, document_layer, dotted, flatten, origin_of, setting_layer, stack
from gambol.config.mlagents.dialect import is_mlagents, translate
from gambol.config.schema import Config, RunConfig
from gambol.config.validation import validate
from gambol.config.yaml_reader import read_yaml, require_no_repeats
from gambol.config.zoo.dialect import is_zoo, translate_zoo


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


def read_config(
    source: Path | Mapping[str, Any], overrides: Sequence[Layer] = (), sections: Mapping[str, Path] | None = None
) -> list[Layer]:
    """A config in any dialect, as layers in our own.

    `overrides` pick the entry of a Zoo file. `sections` names files that hold parts of an ML-Agents one.
    """
    repeats: list[str] = []

    def read(path: Path) -> Layer:
        document = read_yaml(path, repeats=True)
        repeats.extend(document.repeats)
        return document_layer(document, path)

    if isinstance(source, Mapping):
        file = Layer(dict(source), {path: Origin("config", dotted(path)) for path, _ in flatten(source)})
    else:
        file = read(source)
    for key, path in (sections or {}).items():
        part = read(path)
        file.data[key] = part.data
        file.origins |= {(key, *inner): origin for inner, origin in part.origins.items()}
    if not file.data.keys() & Config.model_fields.keys() and is_zoo(file.data):
        given = stack(list(overrides))
        flags = validate(Config, Layer({"env": given.data.get("env")}, given.origins)).env
        name, algo = source.name if isinstance(source, Path) else "The config", Request([], overrides).stated("algo")
        layers = translate_zoo(file, name, flags.id or flags.factory, algo and str(algo), flags.num_envs)
    elif is_mlagents(file.data):
        layers = translate(file)
    else:
        require_no_repeats(repeats)
        return [file]
    # The programs that these files were written for take the last without a word.
    layers[0].warnings[:0] = [f"{repeat}. The last one counts." for repeat in repeats]
    return layers


@dataclass(frozen=True)
class Request:
    """What the user asked for: a config if they gave one, then flags or arguments in rising precedence.

    Attributes:
        is_older_than_fitting: it goes on with an experiment whose PPO was not fitted, and whose Atari games were raw.
    """

    file: Sequence[Layer]
    overrides: Sequence[Layer]
    is_older_than_fitting: bool = False

    @property
    def layers(self) -> list[Layer]:
        return [*self.file, *self.overrides]

    def stated(self, *path: str, layers: Sequence[Layer] | None = None) -> Any:
        """A setting as the user gave it, unchecked, or None."""
        value: Any = stack(self.layers if layers is None else list(layers)).data
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def with_flags_as(self, keys: Mapping[str, str]) -> "Request":
        """Each of these flags sets that key, instead of its usual one."""

        def moved(layer: Layer) -> Layer:
            flag = next((origin.place for origin in layer.origins.values() if origin.place in keys), None)
            return setting_layer(keys[flag], next(flatten(layer.data))[1], flag) if flag else layer

        return replace(self, overrides=[*map(moved, self.overrides)])

    def run(self) -> RunConfig:
        """Where the run lives and what to do with it. Needed first, since a resumed run supplies the rest."""
        merged = stack(self.layers)
        run = validate(Config, Layer({"run": merged.data.get("run")}, merged.origins)).run
        # Between the two, a flag beats the file, and a resume wins a tie.
        if self.stated("run", "initialize_from", layers=self.overrides) and not self.stated(
            "run", "resume", layers=self.overrides
        ):
            return run.model_copy(update={"resume": False})
        return run

    def resolve(self, base: Sequence[Layer], notes: Sequence[str] = ()) -> Resolved:
        merged, run = stack([*base, *self.layers]), self.run()
        config = validate(Config, merged)
        # A saved config says where its weights came from, but never what this command should do.
        run = run.model_copy(update=config.run.first_weights())
        return Resolved(config.model_copy(update={"run": run}), merged, tuple(notes))
