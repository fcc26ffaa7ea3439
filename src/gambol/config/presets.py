"""Tuned settings for known tasks: `preset_files/<algo>.yaml` maps each environment to a config."""

from pathlib import Path
from typing import Any

from gambol.config.algorithms import ALGORITHMS
from gambol.config.yaml_reader import read_yaml

_FOLDER = Path(__file__).with_name("preset_files")


def _task(env: str) -> str:
    """`package:Task-v0` is `Task-v0`, and PettingZoo's `package.game_v0:env` is `game_v0`."""
    module, _, target = env.rpartition(":")
    if module == "pettingzoo":
        return target.rpartition("/")[2].replace("-v", "_v")
    return module.rpartition(".")[2] if target in ("env", "parallel_env") else target


def find_preset(env: str, algo: str) -> dict[str, Any] | None:
    file = _FOLDER / f"{algo}.yaml"
    known: dict[str, dict[str, Any]] = read_yaml(file).data if algo in ALGORITHMS and file.exists() else {}
    return next((settings for name, settings in known.items() if _task(name) == _task(env)), None)


def presets() -> dict[tuple[str, str], dict[str, Any]]:
    """Every preset, by environment and algorithm."""
    return {
        (env, file.stem): settings
        for file in sorted(_FOLDER.glob("*.yaml"))
        for env, settings in read_yaml(file).data.items()
    }
