"""`gambol inspect`."""

import argparse
import contextlib
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from gambol.buffers.demonstrations.data import stray_choice
from gambol.buffers.demonstrations.reading import joined, names_demonstrations, read_parts
from gambol.cli.printing import messages_to_stderr, print_data
from gambol.config.schema import Config, EnvConfig
from gambol.core.errors import InputError
from gambol.core.seeds import generator
from gambol.core.types import State
from gambol.core.world import World
from gambol.envs.choosing import engine_for, names_environment
from gambol.envs.gymnasium.maker import find_spec
from gambol.envs.programs import find_executable
from gambol.envs.unity.engine import EDITOR
from gambol.evaluation.scores import Evaluation, evaluate_players
from gambol.evaluation.setup import is_game_and_no_run
from gambol.exporters.describe import describe_checkpoint, describe_model, describe_run
from gambol.policy.players import RandomPlayer
from gambol.storage.checkpoints import MANIFEST
from gambol.storage.run_folder import RunFolder, find_checkpoint


def run(arguments: argparse.Namespace) -> int:
    with messages_to_stderr():
        description = _describe(arguments.path)
    print_data(description, as_json=arguments.json)
    return InputError.exit_code if description.get("problems") else 0


def _describe(name: str) -> State:
    path = Path(name).expanduser()
    if name == EDITOR or is_game_and_no_run(name):
        return _describe_environment(name)
    if (path / MANIFEST).is_file():
        return describe_checkpoint(find_checkpoint(path))
    if names_demonstrations(name) and not (path / "configuration.yaml").exists():
        return _describe_recording(name)
    if path.suffix.lower() == ".onnx":
        if not path.is_file():
            raise InputError(f"There is no file {path}.")
        return describe_model(path)
    if not path.is_dir() and (program := find_executable(name)) and os.access(program, os.X_OK):
        return _describe_environment(name)
    if path.is_file():
        raise InputError(
            f"{path} is not a run, a checkpoint, a recording or an ONNX file. For a config, use `gambol check`."
        )
    if path.is_dir() or (len(path.parts) > 1 and not (names_environment(name) or find_spec(name))):
        return describe_run(RunFolder.existing(path))
    return _describe_environment(name)


def _describe_environment(name: str) -> State:
    return engine_for(Config(env=EnvConfig(id=name))).describe(_try_out)


def _describe_recording(name: str) -> State:
    parts = read_parts(name, allow_stray_choices=True)
    data = joined(name, parts)
    returns, actions = data.returns[data.finished] if data.finished.any() else data.returns, data.spec.actions
    taken = zip(data.actions.discrete.T, actions.branches, strict=True)
    return {
        "kind": "recording",
        "path": data.label,
        "behavior": data.name,
        "records": data.records or len(data.masks),
        "steps": len(data.rewards),
        "episodes": len(data),
        "finished_episodes": int(data.finished.sum()),
        "returns": {key: round(float(getattr(returns, key)()), 4) for key in ("mean", "min", "max")},
        "observations": [
            {"name": each.name, "shape": list(each.shape), "kind": each.kind} for each in data.spec.sensors
        ],
        "actions": {"continuous": actions.continuous, "branches": list(actions.branches)},
        "choices_taken": [
            np.bincount(each[(each >= 0) & (each < size)], minlength=size).tolist() for each, size in taken
        ],
        "warnings": [*filter(None, map(stray_choice, parts))],
    }


def _try_out(open_world: Callable[[], World]) -> State:
    """Some random play, twice over, which checks the shapes and values."""

    def play() -> dict[str, tuple[str, Evaluation]]:
        with contextlib.closing(open_world()) as world:
            world.reset(0)
            players = {each: RandomPlayer(each, spec, generator(0, each)) for each, spec in world.specs.items()}
            results = evaluate_players(world, players, episodes=8, seed=0)
            return {each: (str(world.specs[each]), result) for each, result in results.items()}

    results = play()
    behaviors = {each: f"{spec}; random return {result.total_return:.3g}" for each, (spec, result) in results.items()}
    return {"behaviors": behaviors, "episodes": 8, "exact_resume": results == play(), "problems": []}
