"""Tuned settings for known tasks: `preset_files/<algo>.yaml` maps each environment to a config."""

from pathlib import Path
from typing import Any

from gambol.config.yaml_reader import read_yaml

_FOLDER = Path(__file__).with_name("preset_files")


def presets() -> dict[tuple[str, str], dict[str, Any]]:
    """Every preset, by environment and algorithm."""
    return {
        (env, file.stem): settings
        for file in sorted(_FOLDER.glob("*.yaml"))
        for env, settings in read_yaml(file).data.items()
    }
