"""Unity from ordinary Python: a scene as an environment for other libraries, and side channels.

Each environment takes the path of a build, or None to wait for the Editor, and the options in docs/unity-python.md.
"""

import os
import secrets
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gambol.config.layers import setting_layer, stack
from gambol.config.schema import Config
from gambol.config.validation import validate
from gambol.core.errors import InputError
from gambol.envs.adapters.agent_slots import AgentSlots
from gambol.envs.adapters.env import SeatedEnv
from gambol.envs.adapters.vector import SeatedVectorEnv
from gambol.envs.curriculum import Curriculum
from gambol.envs.unity.channels import FloatPropertiesChannel, RawBytesChannel, SideChannel
from gambol.envs.unity.engine import EDITOR
from gambol.envs.unity.opening import unity_settings
from gambol.envs.unity.world import UnityWorld
from gambol.metrics.console import plain_output
from gambol.protocols.unity.side_channels import IncomingMessage, OutgoingMessage

if TYPE_CHECKING:
    from gambol.envs.adapters.parallel import SeatedParallelEnv
    from gambol.envs.adapters.sb3 import SeatedVecEnv

__all__ = [
    "FloatPropertiesChannel",
    "IncomingMessage",
    "OutgoingMessage",
    "RawBytesChannel",
    "SideChannel",
    "make_env",
    "make_parallel_env",
    "make_sb3_env",
    "make_vector_env",
]

Build = str | os.PathLike[str] | None


def make_env(build: Build = None, **options: Any) -> SeatedEnv:
    """A `gymnasium.Env`, for a scene with one agent."""
    return SeatedEnv(_connect(build, **options))


def make_vector_env(build: Build = None, **options: Any) -> SeatedVectorEnv:
    """A `gymnasium.vector.VectorEnv`, in which each of the scene's agents is one sub-environment."""
    return SeatedVectorEnv(_connect(build, **options))


def make_sb3_env(build: Build = None, **options: Any) -> "SeatedVecEnv":
    """The same as a Stable-Baselines3 `VecEnv`."""
    try:
        from gambol.envs.adapters.sb3 import SeatedVecEnv
    except ModuleNotFoundError as error:
        raise InputError("make_sb3_env needs Stable-Baselines3: pip install stable-baselines3") from error
    return SeatedVecEnv(make_vector_env(build, **options))


def make_parallel_env(build: Build = None, **options: Any) -> "SeatedParallelEnv":
    """A `pettingzoo.ParallelEnv`, with every behaviour and team."""
    try:
        from gambol.envs.adapters.parallel import SeatedParallelEnv
    except ModuleNotFoundError as error:
        raise InputError("make_parallel_env needs PettingZoo: pip install pettingzoo") from error
    return SeatedParallelEnv(_connect(build, **options))


def _connect(
    build: Build,
    *,
    behavior: str | None = None,
    agents: int | None = None,
    players: int = 1,
    seed: int | None = None,
    timeout: float | None = None,
    parameters: Mapping[str, Any] | None = None,
    side_channels: Sequence[SideChannel] = (),
    log_dir: str | os.PathLike[str] | None = None,
    **unity: Any,
) -> AgentSlots:
    """Start the players, and wait for their first decisions. `unity` takes the config's keys of that section."""
    given = {
        "env": {"id": EDITOR if build is None else os.fspath(build), "num_envs": players, "timeout": timeout},
        "seed": seed,
        "parameters": dict(parameters or {}),
        "unity": unity,
    }
    config = validate(Config, stack([setting_layer(key, value, "gambol.unity") for key, value in given.items()]))
    if any(len(lessons) > 1 for lessons in config.parameters.values()):
        raise InputError("Lessons need `gambol train` to advance them. Give each parameter a number or a sampler.")
    seed = secrets.randbelow(10_000) if config.seed is None else config.seed
    logs = Path(log_dir or tempfile.mkdtemp(prefix="gambol-players-"))
    parameters = Curriculum(config.parameters, seed).values()
    with plain_output(quiet=build is not None):  # Someone has to be told to press Play.
        world = UnityWorld(unity_settings(config, logs), side_channels)
        world.set_parameters(parameters)
        return AgentSlots(world, seed, agents=agents, behavior=behavior)
