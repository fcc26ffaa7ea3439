"""What `tune` searches: dotted keys, each with a range of numbers or a list of choices."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from gambol.config.algorithms import ALGORITHMS, family_of
from gambol.config.behavior import AUTO
from gambol.config.layers import Layer, dotted, setting_layer
from gambol.config.resolve import Request
from gambol.config.schema import Config
from gambol.config.yaml_reader import KeyPath, parse_scalar, read_yaml
from gambol.core.errors import InputError
from gambol.core.types import State


def with_settings(base: State, settings: State, place: str = "tune") -> Config:
    layers = [setting_layer(key, value, place) for key, value in settings.items()]
    return Request([Layer(json.loads(json.dumps(base)))], layers).resolve([]).config


def _refusal(base: State, key: str, span: Any, place: str) -> InputError | None:
    """Why no value of it is allowed. Some may be refused only beside other settings, which a trial may change too."""
    refusal = None
    for value in span if isinstance(span, list) else (span["low"], span["high"]):
        try:
            with_settings(base, {key: value}, place)
        except InputError as error:
            refusal = error
        else:
            return None
    return refusal


def default_space(base: State) -> State:
    """The usual settings of the algorithm, less any that do not apply to this config."""
    config = Config.model_validate(base)
    trained = {name: each.algo for name, each in config.behaviors.items() if not each.player}
    if len({*trained.values()}) > 1:
        raise InputError("The behaviors use different algorithms, so there is no usual space. Give one with --space.")
    algo = next(iter(trained.values()), config.algo)
    if algo == AUTO:
        raise InputError("auto has no usual space. Train with it once, and tune that run's configuration.yaml.")
    algorithm = ALGORITHMS.find(algo)
    space = dict(algorithm.search_space or algorithm.settings.search_space)
    if sizes := space.get("learner.buffer_size"):  # Each stage of a trial must hold some updates.
        steps = min(each.steps for each in config.behavior_settings)
        space = space | {"learner.buffer_size": [each for each in sizes if 9 * each <= steps] or sizes[:1]}
    if trained and family_of(config.algo) is not family_of(algo):  # The top level's learner is of another kind.
        space = {f"behaviors.{name}.{key}": each for key, each in space.items() for name in trained}
    return {key: span for key, span in space.items() if not _refusal(base, key, span, "")}


def _entries(data: State, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    for key, value in data.items():
        if isinstance(value, dict) and value and not value.keys() & {"low", "high", "log"}:
            yield from _entries(value, (*path, key))
        else:
            yield (*path, key), value


def _problem(key: str, span: Any) -> str | None:
    if key.partition(".")[0] in ("algo", "seed", "run") or key in ("env", "env.id"):
        return "cannot be tuned. Compare such things with `gambol sweep --vary`"
    if isinstance(span, list):
        return None if span else "needs at least one choice"
    numbers = isinstance(span, dict) and all(type(span.get(end)) in (int, float) for end in ("low", "high"))
    if not numbers or span.keys() - {"low", "high", "log"} or not isinstance(span.get("log", False), bool):
        return "must be a list of choices, or a range such as {low: 1e-5, high: 1e-2, log: true}"
    if not -1e300 < span["low"] < span["high"] < 1e300:
        return "needs `low` to be below `high`"
    return "needs `low` to be above 0, with `log`" if span.get("log") and span["low"] <= 0 else None


def read_space(source: Path | Mapping[str, Any], base: State) -> State:
    """From a file, or from its contents as plain values."""
    path, lines = "space", None
    if isinstance(source, Mapping):
        data = dict(source)
    else:
        document = read_yaml(source)
        path, data, lines = str(source), document.data, document.lines
    if not isinstance(data, dict) or not data:
        raise InputError(
            f"{path} must hold lines such as `learner.learning_rate: {{low: 1e-5, high: 1e-2, log: true}}`."
        )
    space = {}
    for keys, span in _entries(data):
        key, place = dotted(keys), path if lines is None else f"{path}, line {lines.get(keys, 1)}"
        if isinstance(span, dict):  # Quoted numbers are numbers, as in a config.
            span = {end: parse_scalar(each) if isinstance(each, str) else each for end, each in span.items()}
        if problem := _problem(key, span):
            raise InputError(f"{place}: {key} {problem}.")
        if refusal := _refusal(base, key, span, place):
            raise refusal
        space[key] = span
    return space


def suggest_settings(trial: Any, space: State) -> State:
    """A range is of whole numbers if both its ends are written so."""
    settings = {}
    for key, span in space.items():
        if isinstance(span, list):  # As text, since Optuna's choices cannot be lists.
            settings[key] = json.loads(trial.suggest_categorical(key, list(dict.fromkeys(map(json.dumps, span)))))
        elif isinstance(span["low"], int) and isinstance(span["high"], int) and (span["low"], span["high"]) != (0, 1):
            settings[key] = trial.suggest_int(key, span["low"], span["high"], log=span.get("log", False))
        else:
            value = trial.suggest_float(key, span["low"], span["high"], log=span.get("log", False))
            settings[key] = min(max(float(f"{value:.4g}"), span["low"]), span["high"])
    return settings
