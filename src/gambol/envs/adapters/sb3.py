"""A world's VectorEnv adapter as a Stable-Baselines3 VecEnv."""

from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from gambol.core.errors import InputError
from gambol.core.types import Array
from gambol.envs.adapters.vector import SeatedVectorEnv


class SeatedVecEnv(VecEnv):
    """A scene as a Stable-Baselines3 `VecEnv`, in which each agent of one behaviour is an environment."""

    def __init__(self, env: SeatedVectorEnv) -> None:
        self._env = env
        self._actions: Any = None
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)

    def reset(self) -> Any:
        return self._env.reset()[0]

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> Any:
        observations, rewards, terminated, truncated, batch = self._env.step(self._actions)
        infos = [
            {"group_reward": batch["group_reward"][row], "TimeLimit.truncated": bool(cut)}
            for row, cut in enumerate(truncated)
        ]
        for row in np.flatnonzero(terminated | truncated):
            infos[row]["terminal_observation"] = batch["final_obs"][row]
        return observations, rewards.astype(np.float32), terminated | truncated, infos

    def close(self) -> None:
        self._env.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self._env, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        raise InputError("The agents share one scene, and have no attributes to set. Use a side channel.")

    def env_method(self, method_name: str, *method_args: Any, indices: Any = None, **method_kwargs: Any) -> list[Any]:
        if method_name != "action_masks":
            raise InputError(f"The agents have no method {method_name!r}. Only action_masks can be called.")
        return list(self._env.action_masks()[list(self._get_indices(indices))])

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
