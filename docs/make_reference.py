"""Rewrites the settings tables in configuration.md from the schema."""

import json
import typing
from itertools import groupby
from pathlib import Path

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from gambol.config.algorithms import family_of
from gambol.config.layers import dotted
from gambol.config.learners import LearnerConfig, OffPolicyConfig, OnPolicyConfig
from gambol.config.schema import Config
from gambol.config.validation import walk_settings
from gambol.config.yaml_reader import KeyPath

PAGE = Path(__file__).with_name("configuration.md")
MARKER = "<!-- The rest is written by docs/make_reference.py. -->\n"
DRIVERS = {"On-policy": OnPolicyConfig, "Off-policy": OffPolicyConfig}
FAMILIES = {"PPO, A2C": "ppo", "POCA": "poca", "SAC and relatives": "sac", "DQN": "dqn", "ARS": "ars", "BC": "bc"}


def _row(path: KeyPath, field: FieldInfo) -> str:
    meaning = field.description
    if typing.get_origin(field.annotation) is typing.Literal:
        meaning += f" One of {', '.join(f'`{choice}`' for choice in typing.get_args(field.annotation))}."
    default = "required" if field.is_required() else "`" + json.dumps(field.default).strip('"') + "`"
    return f"| `{dotted(path)}` | {default} | {meaning} |"


def _users(path: KeyPath, field: FieldInfo) -> str:
    def has_it(section: type[BaseModel]) -> bool:
        settings = walk_settings(section, ("learner",))
        return any(own == path and each.description == field.description for own, each in settings)

    if has_it(LearnerConfig):
        return "All"
    drivers = {label: section for label, section in DRIVERS.items() if has_it(section)}
    others = {label: family_of(algo) for label, algo in FAMILIES.items()}
    own = [label for label, each in others.items() if has_it(each) and not issubclass(each, (*drivers.values(),))]
    return "; ".join([*drivers, *own])


def updated_page() -> str:
    text = PAGE.read_text(encoding="utf-8").partition(MARKER)[0] + MARKER
    fields: dict[KeyPath, list[FieldInfo]] = {}
    for path, field in walk_settings(Config):
        if field.description and field.description not in [each.description for each in fields.setdefault(path, [])]:
            fields[path].append(field)
    paths = sorted(fields, key=lambda path: len(path) > 1)
    for section, group in groupby(paths, lambda path: path[0] if len(path) > 1 else "Top level"):
        learner = section == "learner"
        text += f"\n### {section}\n\n"
        text += f"| Key | Default | Meaning |{' Algorithms |' * learner}\n|---|---|---|{'---|' * learner}\n"
        for path in group:
            for field in fields[path]:
                text += _row(path, field) + (f" {_users(path, field)} |" if learner else "") + "\n"
    return text


if __name__ == "__main__":
    PAGE.write_text(updated_page(), encoding="utf-8")
