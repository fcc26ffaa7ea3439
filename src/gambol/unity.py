"""Unity from ordinary Python: a scene as an environment for other libraries, and side channels. It imports no torch."""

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
    """Open a Unity scene with one agent as a `gymnasium.Env`.

    One sensor is a `Box`, and several are a `Dict` of `obs_0`, `obs_1` and so on. Cameras are `uint8`, channels first.
    Actions are a `Box`, a `Discrete` or `MultiDiscrete`, or for both kinds a `Tuple`. Masks are in `action_masks()`
    and `info["action_mask"]`, and the group's reward is in `info["group_reward"]`.

    Args:
        build: the path of a build, or None to wait for Play in the Editor.
        **options: those below, and any key of the config's `unity` section, such as `no_graphics=True`,
            `time_scale=1` or `base_port=6000`.

    Keyword Args:
        players (int): copies of the build, whose agents are pooled. The default is 1.
        behavior (str): take only this behaviour's agents. The others stay idle.
        agents (int): wait for this many, where they do not all decide on the first step.
        seed (int): the scene's seed. Unity takes it on connecting, so `reset(seed=...)` cannot change it.
        timeout (float): seconds to wait for a player. The default is 60, and for the Editor no limit.
        parameters (dict): environment parameters by name, each a number or a sampler.
        side_channels (list): instances of `SideChannel`, to exchange messages with the players.
        log_dir (str): the folder for the players' logs. The default is a temporary one.

    Returns:
        The environment, already connected. `close()` ends its players, and so does the end of your program.

    Raises:
        InputError: an option is wrong, or the scene has several agents or behaviours.
        GambolError: a player did not start or connect.
    """
    return SeatedEnv(_connect(build, **options))


def make_vector_env(build: Build = None, **options: Any) -> SeatedVectorEnv:
    """Open a Unity scene as a `gymnasium.vector.VectorEnv`, in which each agent is one sub-environment.

    An agent whose episode ends is reset in the same step, with its last observation in `info["final_obs"]`. One that
    decides more often than the others repeats its action while they catch up, and its rewards add up.

    Args:
        build: the path of a build, or None to wait for Play in the Editor.
        **options: the same as for `make_env`.

    Returns:
        The environment, already connected. Each agent's spaces are as for `make_env`.

    Raises:
        InputError: an option is wrong, or the scene has several behaviours and `behavior` chooses none.
        GambolError: a player did not start or connect.
    """
    return SeatedVectorEnv(_connect(build, **options))


def make_sb3_env(build: Build = None, **options: Any) -> "SeatedVecEnv":
    """Open a Unity scene as a Stable-Baselines3 `VecEnv`, in which each agent is one sub-environment.

    Args:
        build: the path of a build, or None to wait for Play in the Editor.
        **options: the same as for `make_env`.

    Returns:
        What `make_vector_env` gives, with SB3's interface.

    Raises:
        InputError: `stable-baselines3` is not installed, an option is wrong, or the scene has several behaviours and
            `behavior` chooses none.
        GambolError: a player did not start or connect.
    """
    try:
        from gambol.envs.adapters.sb3 import SeatedVecEnv
    except ModuleNotFoundError as error:
        raise InputError("make_sb3_env needs Stable-Baselines3: pip install stable-baselines3") from error
    return SeatedVecEnv(make_vector_env(build, **options))


def make_parallel_env(build: Build = None, **options: Any) -> "SeatedParallelEnv":
    """Open a Unity scene as a `pettingzoo.ParallelEnv`, with all its behaviours and teams.

    Agents have names such as `Striker?team=0_1`. One whose episode ends sits idle until `reset()`, which restarts the
    whole scene.

    Args:
        build: the path of a build, or None to wait for Play in the Editor.
        **options: the same as for `make_env`.

    Returns:
        The environment, already connected. Each agent's spaces are as for `make_env`.

    Raises:
        InputError: `pettingzoo` is not installed, or an option is wrong.
        GambolError: a player did not start or connect.
    """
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
