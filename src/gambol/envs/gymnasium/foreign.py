"""Recognising the batched environments of other libraries, and putting them in a form that a world takes."""

import sys
from typing import Any

from gymnasium.vector import AutoresetMode

from gambol.envs.gymnasium.sb3_vec_env import Sb3VectorEnv, is_vec_env


def is_foreign(env: Any) -> bool:
    return is_vec_env(env) or _may_use_tensors(env)


def _may_use_tensors(env: Any) -> bool:
    if "torch" not in sys.modules or isinstance(env, type) or not hasattr(env, "step") or is_simulator(env):
        return False
    core = getattr(env, "unwrapped", env)
    if any(getattr(env, name, None) is None and getattr(core, name, None) is None for name in ("num_envs", "device")):
        return False
    mode = (getattr(env, "metadata", None) or {}).get("autoreset_mode", AutoresetMode.SAME_STEP)
    return AutoresetMode(mode) is AutoresetMode.SAME_STEP


def is_simulator(env: Any) -> bool:
    """Whether `adapted` has made a `Simulator` of it. Importing that class would import torch."""
    return type(env).__module__ == "gambol.envs.tensors.simulator"


def adapted(env: Any) -> Any:
    """A `VectorEnv` for an SB3 `VecEnv`, a `Simulator` for a tensor simulator, and anything else as it is."""
    if is_vec_env(env):
        return Sb3VectorEnv(env)
    if not _may_use_tensors(env):
        return env
    from gambol.envs.tensors.simulator import Simulator

    simulator = Simulator(env)
    return simulator if simulator.is_usable else env
