"""Starting the Unity players that a config describes, here or on a Ray cluster."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from gambol.config.schema import Config
from gambol.core.errors import InputError
from gambol.core.imports import create
from gambol.core.world import World
from gambol.envs.engine import temporary_logs
from gambol.envs.opening import worker_settings
from gambol.envs.unity.build import require_executable
from gambol.envs.unity.engine import EDITOR, UnityEngine
from gambol.envs.unity.settings import UnitySettings
from gambol.envs.unity.world import UnityWorld
from gambol.envs.workers.shards import ShardedWorld


def open_unity(engine: UnityEngine) -> World:
    config, options = engine.config, engine.options
    if not config.run.ray:
        channels = () if engine.second else options.side_channels
        return _unity_world(config, options.logs, None, engine.second, channels, options.while_waiting)
    if engine.is_editor or options.side_channels or config.unity.stepping != "lock_step":
        raise InputError("--ray takes a build that steps in lock_step, and only side channels that the config names.")
    workers = worker_settings(config, 1 if engine.second else engine.copies)
    # A player that fails is restarted where it runs, which the trainer must wait out.
    workers = replace(workers, timeout=3 * workers.timeout)
    openers = [partial(_unity_world, config, None, index, engine.second) for index in range(workers.workers)]
    return ShardedWorld(engine.label, openers, workers, consecutive_seeds=True)


def unity_settings(config: Config, logs: Path, *, beside_training: bool = False) -> UnitySettings:
    """The players to train with or, `beside_training`, one more on the next port."""
    env, unity = config.env, config.unity
    first, players = 0, env.num_envs or 1
    if beside_training:
        first, players = players, 1
    build, port = None, unity.editor_port
    if env.id not in (None, EDITOR):
        build, port = require_executable(str(env.id)), unity.base_port + first
    return UnitySettings(
        build,
        port,
        logs,
        players=players,
        first_worker=first,
        timeout=env.timeout,
        max_restarts=env.max_restarts,
        **unity.model_dump(exclude={"base_port", "editor_port", "side_channels", "check_model"}),
    )


def _unity_world(
    config: Config,
    logs: Path | None,
    only: int | None,
    second: bool,
    channels: Sequence[Any] = (),
    while_waiting: Callable[[], None] = lambda: None,
) -> World:
    """All the players or, on a Ray node, `only` one of them, whose log stays in that node's temporary folder."""
    logs = logs or temporary_logs()
    settings = unity_settings(config, logs, beside_training=second)
    if only is not None:
        settings = replace(settings, players=1, port=settings.port + only, first_worker=settings.first_worker + only)
    return UnityWorld(settings, [*map(create, config.unity.side_channels), *channels], while_waiting)
