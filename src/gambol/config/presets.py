"""Tuned settings for known tasks: `preset_files/<algo>.yaml` maps each environment to a config."""

from pathlib import Path
from typing import Any

from gambol.config.algorithms import ALGORITHMS
from gambol.config.yaml_reader import read_yaml

_FOLDER = Path(__file__).with_name("preset_files")


def find_preset(env: str, algo: str) -> dict[str, Any] | None:
    """`package:Task-v0` has the preset of `Task-v0`, and PettingZoo's `package.game_v0:env` that of `game_v0`."""
    file = _FOLDER / f"{algo}.yaml"
    known: dict[str, dict[str, Any]] = read_yaml(file).data if algo in ALGORITHMS and file.exists() else {}
    module, _, target = env.rpartition(":")
    if module == "pettingzoo":
        target = target.rpartition("/")[2].replace("-v", "_v")
    elif target in ("env", "parallel_env"):
        target = module.rpartition(".")[2]
    return known.get(target)


def presets() -> dict[tuple[str, str], dict[str, Any]]:
    """Every preset, by environment and algorithm."""
    return {
        (env, file.stem): settings
        for file in sorted(_FOLDER.glob("*.yaml"))
        for env, settings in read_yaml(file).data.items()
    }
