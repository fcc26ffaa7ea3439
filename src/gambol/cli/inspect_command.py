"""`gambol inspect`."""

import argparse
from pathlib import Path

from gambol.cli.printing import messages_to_stderr, print_data
from gambol.config.schema import EnvConfig
from gambol.core.errors import InputError
from gambol.core.types import State
from gambol.storage.checkpoints import MANIFEST
from gambol.storage.describe import describe_checkpoint, describe_model, describe_run
from gambol.storage.run_folder import RunFolder, find_checkpoint
from gambol.training.environments import Environment, is_arena
from gambol.worlds.arenas import make_arena
from gambol.worlds.gym.checker import check_env
from gambol.worlds.gym.maker import find_spec


def run(arguments: argparse.Namespace) -> int:
    with messages_to_stderr():
        description = _describe(arguments.path)
    print_data(description, as_json=arguments.json)
    return InputError.exit_code if description.get("problems") else 0


def _describe(name: str) -> State:
    path = Path(name).expanduser()
    if (path / MANIFEST).is_file():
        return describe_checkpoint(find_checkpoint(path))
    if path.suffix.lower() == ".onnx":
        if not path.is_file():
            raise InputError(f"There is no file {path}.")
        return describe_model(path)
    if path.is_file():
        raise InputError(f"{path} is not a run, a checkpoint or an ONNX file. For a config, use `gambol check`.")
    if path.is_dir() or (len(path.parts) > 1 and not (is_arena(name) or find_spec(name) or ":" in name[2:])):
        return describe_run(RunFolder.existing(path))
    if is_arena(name):
        make_arena(name, 1)
    return {"kind": "environment", "env": name, **check_env(Environment(EnvConfig(id=name)).maker())}
