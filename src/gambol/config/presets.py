"""Tuned settings for known tasks. Each algorithm may have a YAML file that maps environments to configs."""

from typing import Any

from gambol.config.algorithms import ALGORITHMS
from gambol.config.yaml_reader import read_yaml
from gambol.core.errors import InputError


def _task(env: str) -> str:
    """`package:Task-v0` is `Task-v0`, and PettingZoo's `package.game_v0:env` is `game_v0`."""
    module, _, target = env.rpartition(":")
    if module == "pettingzoo":
        return target.rpartition("/")[2].replace("-v", "_v")
    return module.rpartition(".")[2] if target in ("env", "parallel_env") else target


def presets_of(algo: str) -> dict[str, dict[str, Any]]:
    """By environment."""
    try:
        file = ALGORITHMS.find(algo).presets
    except InputError:  # Validation reports it, with its file and line.
        return {}
    return read_yaml(file).data if file else {}


def find_preset(env: str, algo: str) -> dict[str, Any] | None:
    return next((settings for name, settings in presets_of(algo).items() if _task(name) == _task(env)), None)


def presets() -> dict[tuple[str, str], dict[str, Any]]:
    """Every built-in preset, by environment and algorithm."""
    algorithms = sorted(ALGORITHMS.built_in)
    return {(env, algo): settings for algo in algorithms for env, settings in presets_of(algo).items()}
