"""A Stable-Baselines3 `VecEnv` as a Gymnasium `VectorEnv`. SB3 itself is never imported."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from gambol.core.types import Array

_SEEDS = 2**31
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


class Sb3VectorEnv(VectorEnv[Any, Any, Any]):
    """Attributes:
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
            self._env.seed(seed % _SEEDS)
        observation = self._env.reset()
        return observation, self._joined(getattr(self._innermost, "reset_infos", ()))

    def step(self, actions: Any) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        observation, reward, done, infos = self._env.step(actions)
        done = np.asarray(done, bool)
        truncated = done & [bool(each.get("TimeLimit.truncated")) for each in infos]
        firsts = getattr(self._innermost, "reset_infos", [{}] * self.num_envs)
        info = self._joined([first if over else each for each, first, over in zip(infos, firsts, done, strict=True)])
        if done.any():
            if all("terminal_observation" in infos[copy] for copy in done.nonzero()[0]):
                info["final_obs"] = [each.get("terminal_observation") for each in infos]
            info["final_info"] = self._joined([each if over else {} for each, over in zip(infos, done, strict=True)])
        return observation, reward, done & ~truncated, truncated, info

    def _joined(self, infos: Any) -> dict[str, Any]:
        joined: dict[str, Any] = {}
        for copy, info in enumerate(infos):
            own = {key: value for key, value in info.items() if key not in _ITS_OWN}
            try:
                joined = self._add_info(joined, own, copy)
            except (TypeError, ValueError):  # An entry changes its kind or shape from one copy to the next.
                numbers = {key: value for key, value in own.items() if isinstance(value, int | float | np.number)}
                joined = self._add_info(joined, numbers, copy)
        return joined

    def close_extras(self, **kwargs: Any) -> None:
        self._env.close()
