"""Tuned settings for known tasks: `preset_files/<algo>.yaml` maps each environment to a config."""

from pathlib import Path
from typing import Any

from gambol.config.algorithms import ALGORITHMS
from gambol.config.yaml_reader import read_yaml

_FOLDER = Path(__file__).with_name("preset_files")


def find_preset(env: str, algo: str) -> dict[str, Any] | None:
    """`package:Task-v0` has the preset of `Task-v0`."""
    file = _FOLDER / f"{algo}.yaml"
    known = algo in ALGORITHMS and file.exists()
    settings: dict[str, Any] | None = read_yaml(file).data.get(env.rpartition(":")[2]) if known else None
    return settings


def presets() -> dict[tuple[str, str], dict[str, Any]]:
    """Every preset, by environment and algorithm."""
    return {
        (env, file.stem): settings
        for file in sorted(_FOLDER.glob("*.yaml"))
        for env, settings in read_yaml(file).data.items()
    }
