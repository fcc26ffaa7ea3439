"""`gambol inspect`."""

import argparse
import contextlib
import math
import os
from collections.abc import Callable
from functools import partial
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
from gambol.envs.arenas import make_arena
from gambol.envs.environment import Environment
from gambol.envs.gymnasium.checker import check_env
from gambol.envs.gymnasium.maker import find_spec
from gambol.envs.names import EDITOR, is_arena
from gambol.envs.pettingzoo.games import is_pettingzoo
from gambol.envs.unity.build import find_executable
from gambol.evaluation.players import RandomPlayer
from gambol.evaluation.scores import Evaluation, evaluate_players
from gambol.exporters.describe import describe_checkpoint, describe_model, describe_run
from gambol.storage.checkpoints import MANIFEST
from gambol.storage.run_folder import RunFolder, find_checkpoint


def run(arguments: argparse.Namespace) -> int:
    with messages_to_stderr():
        description = _describe(arguments.path)
    print_data(description, as_json=arguments.json)
    return InputError.exit_code if description.get("problems") else 0


def _describe(name: str) -> State:
    path = Path(name).expanduser()
    if name == EDITOR:
        return _describe_build(name)
    if (path / MANIFEST).is_file():
        return describe_checkpoint(find_checkpoint(path))
    if names_demonstrations(name) and not (path / "configuration.yaml").exists():
        return _describe_recording(name)
    if path.suffix.lower() == ".onnx":
        if not path.is_file():
            raise InputError(f"There is no file {path}.")
        return describe_model(path)
    if not path.is_dir() and (program := find_executable(name)) and os.access(program, os.X_OK):
        return _describe_build(name)
    if path.is_file():
        raise InputError(
            f"{path} is not a run, a checkpoint, a recording or an ONNX file. For a config, use `gambol check`."
        )
    if path.is_dir() or (len(path.parts) > 1 and not (is_arena(name) or find_spec(name) or ":" in name[2:])):
        return describe_run(RunFolder.existing(path))
    environment = Environment(Config(env=EnvConfig(id=name)))
    if environment.is_arena:
        return _describe_arena(name)
    several = False
    with contextlib.suppress(InputError), contextlib.closing(environment.maker()()) as env:  # The checker says why not.
        several = is_pettingzoo(env)
    if several:
        return {"kind": "pettingzoo", "env": name, **_try_out(partial(environment.open, {}))}
    return {"kind": "environment", "env": name, **check_env(environment.maker())}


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


def _describe_arena(name: str) -> State:
    parameters = {
        key: each._asdict() | {"high": None if each.high == math.inf else each.high}
        for key, each in make_arena(name, 1).task.parameters.items()
    }
    return {"kind": "arena", "env": name, "parameters": parameters, **_try_out(partial(make_arena, name, 4))}


def _describe_build(name: str) -> State:
    """The behaviours that ask for the scene's first decisions."""
    with contextlib.closing(Environment(Config(env=EnvConfig(id=name))).open({})) as world:
        tick = world.reset(0)
        behaviors = {key: f"{len(steps.deciding)} agents; {world.specs[key]}" for key, steps in tick.items()}
    return {"kind": "unity", "env": name, "behaviors": behaviors}
