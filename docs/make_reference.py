"""Writes settings.md from the schema, with the defaults that each algorithm's config resolves to."""

import json
import typing
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import groupby
from pathlib import Path
from typing import Any

from pydantic.fields import FieldInfo

from gambol.config.algorithms import ALGORITHMS, family_of
from gambol.config.behavior import AUTO
from gambol.config.layers import dotted
from gambol.config.resolve import Request, read_config
from gambol.config.schema import Config
from gambol.config.validation import walk_settings
from gambol.config.yaml_reader import KeyPath
from gambol.training.configuring import configure

PAGE = Path(__file__).with_name("settings.md")
INTRODUCTION = """\
<!-- docs/make_reference.py writes this page. -->

# Settings

This page lists every setting. [Configuration](configuration.md) shows how to give them, and the
[glossary](glossary.md) explains the terms.

The defaults are what a run gets from a config file in Gambol's own form. Where algorithms differ, the commonest value
comes first. A preset, `auto`, an ML-Agents file and a Zoo file each bring other values, and `gambol check` prints
those of your own run.
"""
ALGOS = [name for name in ALGORITHMS.built_in if name != AUTO]
REQUIRED = {"bc": {"demo_path": "a.demo"}}


def _resolved(algo: str) -> Config:
    required = REQUIRED.get(algo, {})
    config = configure(Request(read_config({"algo": algo, "learner": required}), [])).config
    # What had to be stated is no default.
    learner = config.learner.model_copy(update=dict.fromkeys(required))
    return config.model_copy(update={"algo": Config.model_fields["algo"].default, "learner": learner})


def _default(resolved: Config, path: KeyPath, field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value: Any = resolved
    for key in path:
        if value is None:  # The section is off until it is asked for.
            value = field.default
            break
        value = getattr(value, str(key))
    return "`" + json.dumps(value).strip('"') + "`"


def _row(path: KeyPath, field: FieldInfo, configs: Mapping[str, Config]) -> str:
    by_value = defaultdict(list)
    idle = [algo for algo in configs if {dotted(path), dotted(path[:-1])} & {*family_of(algo).unused}]
    for algo, resolved in configs.items():
        if algo not in idle:
            by_value[_default(resolved, path, field)].append(algo)
    if not by_value:
        return ""
    usual, *others = sorted(by_value, key=lambda value: -len(by_value[value]))
    default = "; ".join([usual, *(f"{value} for {', '.join(by_value[value])}" for value in others)])
    meaning = field.description
    if typing.get_origin(field.annotation) is typing.Literal:
        meaning += f" One of {', '.join(f'`{choice}`' for choice in typing.get_args(field.annotation))}."
    if len(idle) > len(configs) / 2:
        meaning += f" Only for {', '.join(algo for algo in configs if algo not in idle)}."
    elif idle:
        meaning += f" Not for {', '.join(idle)}."
    return f"| `{dotted(path)}` | {default} | {meaning} |\n"


def _table(settings: Iterable[tuple[KeyPath, FieldInfo]], configs: Mapping[str, Config]) -> str:
    rows = (_row(path, field, configs) for path, field in settings if field.description)
    return "\n| Key | Default | Meaning |\n|---|---|---|\n" + "".join(rows)


def _learner_tables(configs: Mapping[str, Config]) -> str:
    text = "\nThe keys of this section depend on the algorithm.\n"
    for family in dict.fromkeys(map(family_of, configs)):
        members = {algo: resolved for algo, resolved in configs.items() if family_of(algo) is family}
        text += f"\n### {', '.join(members)}\n" + _table(walk_settings(family, ("learner",)), members)
    return text


def updated_page() -> str:
    configs = {algo: _resolved(algo) for algo in ALGOS}
    settings = sorted(walk_settings(Config), key=lambda setting: len(setting[0]) > 1)
    text = INTRODUCTION
    for section, group in groupby(settings, lambda setting: setting[0][0] if len(setting[0]) > 1 else "Top level"):
        text += f"\n## {section}\n" + (_learner_tables(configs) if section == "learner" else _table(group, configs))
    return text


if __name__ == "__main__":
    PAGE.write_text(updated_page(), encoding="utf-8")
