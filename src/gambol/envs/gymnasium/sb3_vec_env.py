"""A Stable-Baselines3 `VecEnv` as a Gymnasium `VectorEnv`. SB3 itself is never imported."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from gambol.core.types import Array
from gambol.envs.gymnasium.infos import as_numbers
from gambol.envs.seeding import SEEDS

_LARGEST = float(np.finfo(np.float32).max)
_ITS_OWN = ("terminal_observation", "TimeLimit.truncated")


def _is_a(env: Any, name: str) -> bool:
    return any(kind.__name__ == name and kind.__module__.startswith("stable_baselines3.") for kind in type(env).__mro__)


def is_vec_env(env: Any) -> bool:
    return _is_a(env, "VecEnv")


def normalizing_of(env: Any) -> dict[str, Any]:
    """By dotted key, the settings that do the work of an outermost `VecNormalize`, which is left out."""
    if not _is_a(env, "VecNormalize"):
        return {}
    settings: dict[str, Any] = {"network.normalize": bool(env.norm_obs)}
    if env.norm_obs:
        settings["network.normalize_limit"] = min(float(env.clip_obs), _LARGEST)
    if env.norm_obs and env.norm_obs_keys:
        settings["network.normalize_sensors"] = list(env.norm_obs_keys)
    if env.norm_reward:
        settings["rewards.extrinsic.normalize_limit"] = min(float(env.clip_reward), _LARGEST)
    return settings | {"rewards.extrinsic.normalize": bool(env.norm_reward)}


def _joined(infos: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Each copy's `info` as a VectorEnv's one, where `_key` says which copies gave `key`.

    Gymnasium's own way casts every value to the first copy's type, so that after a 0, a 0.75 is 0 too.
    """
    joined: dict[str, Any] = {}
    for key in dict.fromkeys(key for info in infos for key in info if key not in _ITS_OWN):
        given = np.array([key in info for info in infos])
        values = [info[key] for info in infos if key in info]
        if all(isinstance(value, dict) for value in values):
            joined[key] = _joined([info.get(key, {}) for info in infos])
        else:
            joined[key] = _column(values, given)
        joined[f"_{key}"] = given
    return joined


def _column(values: list[Any], given: Array) -> Array:
    """A row for each copy, with `values` in those that are `given`. It holds objects unless they are like numbers."""
    is_numeric = all(isinstance(value, int | float | np.generic | np.ndarray) for value in values)
    numbers = as_numbers(values) if is_numeric else None
    if numbers is not None:
        column = np.zeros((len(given), *numbers.shape[1:]), numbers.dtype)
        column[given] = numbers
        return column
    column = np.full(len(given), None)
    for copy, value in zip(given.nonzero()[0], values, strict=True):
        column[copy] = value
    return column


class Sb3VectorEnv(VectorEnv[Any, Any, Any]):
    """It resets in the same step, as a `VecEnv` does.

    Attributes:
        left_out: the settings that stand for a `VecNormalize` which it sees through.
        wrappers: the names of the others, outermost first.
    """

    def __init__(self, env: Any) -> None:
        self.left_out = normalizing_of(env)
        self._env = env = env.venv if self.left_out else env
        self.metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}
        self.num_envs = env.num_envs
        self.single_observation_space, self.single_action_space = env.observation_space, env.action_space
        self.observation_space = batch_space(env.observation_space, env.num_envs)
        self.action_space = batch_space(env.action_space, env.num_envs)
        self.wrappers = []
        while hasattr(env, "venv"):
            self.wrappers.append(type(env).__name__)
            env = env.venv
        self._innermost = env
        if self._has("action_masks"):
            self.action_masks = lambda: np.stack([np.ravel(each) for each in self._env.env_method("action_masks")])
        if hasattr(env, "envs"):
            self.envs = env.envs  # For hindsight.

    def _has(self, name: str) -> bool:
        try:
            return bool(self._env.has_attr(name))
        except (AttributeError, NotImplementedError):  # SB3 before 2.6, or a VecEnv with no environments inside.
            return False

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            self._env.seed(seed % SEEDS)
        observation = self._env.reset()
        return observation, _joined(getattr(self._innermost, "reset_infos", ()))

    def step(self, actions: Any) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        observation, reward, done, infos = self._env.step(actions)
        done = np.asarray(done, bool)
        truncated = done & [bool(each.get("TimeLimit.truncated")) for each in infos]
        firsts = getattr(self._innermost, "reset_infos", [{}] * self.num_envs)
        info = _joined([first if over else each for each, first, over in zip(infos, firsts, done, strict=True)])
        if done.any():
            if all("terminal_observation" in infos[copy] for copy in done.nonzero()[0]):
                info["final_obs"] = [each.get("terminal_observation") for each in infos]
            info["final_info"] = _joined([each if over else {} for each, over in zip(infos, done, strict=True)])
        return observation, reward, done & ~truncated, truncated, info

    def close_extras(self, **kwargs: Any) -> None:
        self._env.close()
