"""From the arguments of a Python call to a request, as the command line makes one from its flags."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from gambol.config.fields import file_name
from gambol.config.layers import Layer, setting_layer
from gambol.config.resolve import Request, read_config
from gambol.envs.choosing import name_of
from gambol.envs.gymnasium.sb3_vec_env import normalizing_of
from gambol.storage.files import unused_path

PathLike: TypeAlias = str | os.PathLike[str]
ConfigLike: TypeAlias = PathLike | Mapping[str, Any] | None


def as_setting(value: Any) -> Any:
    """A class goes by its `module:Name`."""
    if isinstance(value, type):
        return f"{value.__module__}:{value.__qualname__}"
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def env_layer(env: Any, caller: str) -> Layer:
    name, label = (os.fspath(env), None) if isinstance(env, str | os.PathLike) else name_of(env)
    return setting_layer("env", {"id": name, "factory": None if name else label}, caller)


def request_of(
    caller: str, config: ConfigLike, env: Any, arguments: Mapping[str, Any], settings: Mapping[str, Any] | None
) -> Request:
    """`arguments` are by dotted key, and None where they were not given."""
    layers = [setting_layer(key, as_setting(value), caller) for key, value in arguments.items() if value is not None]
    if env is not None:
        layers.append(env_layer(env, caller))
    layers += [setting_layer(key, as_setting(value), "settings") for key, value in (settings or {}).items()]
    file = []
    if config is not None:
        file = read_config(config if isinstance(config, Mapping) else Path(config).expanduser(), layers)
    request = Request(file, layers)
    if request.run().resume or request.run().initialize_from:  # Their weights bring their own statistics, or none.
        return request
    implied = [setting_layer(key, value, "VecNormalize") for key, value in normalizing_of(env).items()]
    return Request([*implied, *file], layers)


def with_run_id(request: Request, kind: str, *, reused: bool = False) -> Request:
    """Unless it has one: a name from its task and its `kind`, which is a fresh one unless it is to be `reused`."""
    if request.stated("run", "id") is not None:
        return request
    label = request.stated("env", "id") or request.stated("env", "factory") or "run"
    name = file_name(f"{str(label).rpartition(':')[2].rpartition('/')[2]}-{kind}")
    if not reused:
        name = unused_path(Path(request.run().results_dir).expanduser() / name).name
    return Request(request.file, [*request.overrides, setting_layer("run.id", name, "gambol")])
