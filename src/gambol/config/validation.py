"""Turning the schema's complaints into messages with a file, a line and a cure."""

import re
import reprlib
import typing
from collections.abc import Iterator
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from gambol.config.algorithms import ALGORITHMS, family_of
from gambol.config.engines import ENGINES
from gambol.config.layers import Layer, dotted, origin_of
from gambol.config.learners import LearnerConfig
from gambol.config.rewards import REWARD_SIGNALS
from gambol.config.yaml_reader import KeyPath
from gambol.core.errors import InputError, nearest, suggest

Model = TypeVar("Model", bound=BaseModel)
_MOST_PROBLEMS = 10


def validate(model: type[Model], layer: Layer) -> Model:
    try:
        return model.model_validate(_without_empty_sections(model, layer.data))
    except ValidationError as error:
        # A mistake at the top level recurs in each behaviour, and is reported once.
        problems = dict.fromkeys(_explain(model, layer, details) for details in error.errors()[:100])
        raise InputError("\n".join(list(problems)[:_MOST_PROBLEMS])) from None


def _sections(annotation: Any) -> Iterator[type[BaseModel]]:
    """The sections that a field's type mentions."""
    if annotation is LearnerConfig:
        seen = set()
        for section in map(family_of, ALGORITHMS.built_in):  # One at a time, since each is an import.
            if section not in seen:
                seen.add(section)
                yield section
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _sections(argument)


def walk_settings(model: type[BaseModel], path: KeyPath = ()) -> Iterator[tuple[KeyPath, FieldInfo]]:
    """Every setting outside lists and named entries, by its dotted path."""
    for name, field in model.model_fields.items():
        inner = [] if typing.get_origin(field.annotation) in (dict, tuple) else list(_sections(field.annotation))
        for section in inner:
            yield from walk_settings(section, (*path, name))
        if not inner:
            yield (*path, name), field


def _without_empty_sections(model: type[BaseModel], data: Any) -> Any:
    """A heading with nothing under it reads as null, and means the defaults."""
    if not isinstance(data, dict):
        return data
    cleaned = dict(data)
    for name, value in data.items():
        if (field := model.model_fields.get(name)) is None:
            continue
        section = next(_sections(field.annotation), None)
        container = typing.get_origin(field.annotation)
        if value is None and (field.annotation in (section, LearnerConfig) or container in (dict, tuple)):
            del cleaned[name]
        elif section and container is dict and isinstance(value, dict):
            cleaned[name] = {key: _without_empty_sections(section, item) for key, item in value.items()}
        elif section:
            cleaned[name] = _without_empty_sections(section, value)
    return cleaned


def _explain(model: type[BaseModel], layer: Layer, details: ErrorDetails) -> str:
    path, kind, value = details["loc"], details["type"], details["input"]
    place, key = origin_of(layer, path) or ("The config", dotted(path))
    if kind == "extra_forbidden":
        return f"{place}: unknown key {key!r}. {_suggest_key(model, layer, path)}"
    if path[-1:] == ("algo",) and value == "her":
        return f"{place}: HER is a setting here. Use --algo sac, tqc or dqn, with --set learner.hindsight=true."
    if kind == "plug_in":
        return f"{place}: {details['msg']}"
    if kind == "missing":
        return f"{place}: {key} is required."
    if kind == "value_error" and isinstance(value, dict):
        problem = str(details["ctx"]["error"])
        return f"{place}: {f'in {key}, ' if key else ''}{problem}{'' if problem.endswith('?') else '.'}"
    demand = {
        "model_type": "must be a section of `key: value` settings",
        "dict_type": "must be a section of `key: value` settings",
        "tuple_type": "must be a list, such as [a, b]",
        "int_from_float": "must be a whole number",
        "int_parsing": "must be a whole number, such as 500000, 500_000 or 5e5",
        "float_parsing": "must be a number, such as 0.0003 or 3e-4",
        "bool_parsing": "must be true or false",
        "string_pattern_mismatch": "must match " + str(details.get("ctx", {}).get("pattern")),
    }.get(kind) or details["msg"].removeprefix("Value error, ").replace("Input should", "must")
    message = f"{place}: {key} {demand}, but is {'empty' if value is None else reprlib.repr(value)}."
    if kind == "literal_error" and (match := nearest(str(value), re.findall("'(.*?)'", details["ctx"]["expected"]))):
        message += f" Did you mean {match!r}?"
    return message


def _suggest_learner_key(model: type[BaseModel], algo: str, key: str) -> str | None:
    owners = [name for name in ALGORITHMS.built_in if key in family_of(name).model_fields]
    if owners:
        message = f"It is a setting of {', '.join(owners)}, and the algorithm here is {algo}."
        if key == "demo_path":
            message += " For --demos, use --set cloning.demo_path=PATH or rewards.gail.demo_path."
        return message
    if any(known[-1] == key for known, _ in walk_settings(model)):
        return None
    return suggest(key, family_of(algo).model_fields)


def _suggest_key(model: type[BaseModel], layer: Layer, path: KeyPath) -> str:
    if path[-2:-1] == ("learner",):
        behavior = layer.data["behaviors"][path[1]] if len(path) == 4 else layer.data
        if advice := _suggest_learner_key(model, behavior.get("algo", "ppo"), str(path[-1])):
            return advice
    if path[-3:-2] == ("rewards",) and path[-2] not in REWARD_SIGNALS.built_in:
        return suggest(str(path[-1]), REWARD_SIGNALS.find(str(path[-2])).Settings.model_fields)
    if path[:-1] == ("env", "kwargs"):
        return suggest(str(path[-1]), ENGINES.find(layer.data["env"]["engine"]).Settings.model_fields)
    sections = [model]
    for part in path[:-1]:
        # Parts that are not fields are list positions or names, and stay in the same section.
        fields = [section.model_fields[str(part)] for section in sections if part in section.model_fields]
        sections = [inner for field in fields for inner in _sections(field.annotation)] or sections
    siblings = {name for section in sections for name in section.model_fields}
    elsewhere = [*dict.fromkeys(dotted(known) for known, _ in walk_settings(model) if known[-1] == path[-1])]
    if elsewhere and not nearest(str(path[-1]), siblings, cutoff=0.85):
        return f"Did you mean {' or '.join(map(repr, elsewhere[:3]))}?"
    return suggest(str(path[-1]), siblings)
