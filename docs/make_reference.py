"""Rewrites the settings tables in configuration.md from the schema."""

import json
import typing
from itertools import groupby
from pathlib import Path

from gambol.config.layers import dotted
from gambol.config.schema import Config
from gambol.config.validation import walk_settings

PAGE = Path(__file__).with_name("configuration.md")
MARKER = "<!-- The rest is written by docs/make_reference.py. -->\n"


def updated_page() -> str:
    text = PAGE.read_text(encoding="utf-8").partition(MARKER)[0] + MARKER
    settings = sorted(
        (each for each in walk_settings(Config) if each[1].description), key=lambda setting: len(setting[0]) > 1
    )
    for section, group in groupby(settings, lambda setting: setting[0][0] if len(setting[0]) > 1 else "Top level"):
        text += f"\n### {section}\n\n| Key | Default | Meaning |\n|---|---|---|\n"
        for path, field in group:
            meaning = field.description
            if typing.get_origin(field.annotation) is typing.Literal:
                meaning += f" One of {', '.join(f'`{choice}`' for choice in typing.get_args(field.annotation))}."
            default = "required" if field.is_required() else "`" + json.dumps(field.default).strip('"') + "`"
            text += f"| `{dotted(path)}` | {default} | {meaning} |\n"
    return text


if __name__ == "__main__":
    PAGE.write_text(updated_page(), encoding="utf-8")
