"""One interface over the conventions of Isaac Lab, RSL-RL and ManiSkill. N counts the environments."""

import inspect
import logging
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from gambol.core.errors import InputError
from gambol.core.sensors import Space, SpaceError
from gambol.core.spaces import row_of
from gambol.envs.seeding import SEEDS

log = logging.getLogger(__name__)


class Outcome(NamedTuple):
    """A step. Where an episode ended, `observation` is the next one's first.

    Attributes:
        final, final_info: as they were before any reset, if the simulator says.
    """

    observation: Any
    reward: Tensor
    terminated: Tensor
    truncated: Tensor
    info: Mapping[str, Any]
    final: Any
    final_info: Mapping[str, Any]


def _holds_tensors(observation: Any) -> bool:
    if hasattr(observation, "items"):
        return any(_holds_tensors(part) for _, part in observation.items())
    return isinstance(observation, Tensor)


def _with_groups(observation: Any, info: Any) -> Any:
    """RSL-RL 2 returns the actor's observations, and puts all the groups in its extras."""
    groups = info.get("observations") if isinstance(info, Mapping) else None
    return {"policy": observation, **groups} if isinstance(observation, Tensor) and groups else observation


class Simulator:
    """A user's batched simulator, which it resets once to see what that returns.

    Attributes:
        is_usable: it does return tensors. If not, nothing else has been set up.
    """

    def __init__(self, env: Any) -> None:
        self._env, self._core = env, getattr(env, "unwrapped", env)
        self.num_envs = int(self._attribute("num_envs"))
        self._has_stepped = False
        first = self.reset(None)
        self.is_usable = _holds_tensors(first)
        if not self.is_usable:
            return
        self.device = torch.empty(0, device=self._attribute("device")).device  # With its index.
        self.observation_space = self._space_of(first)
        self.action_space = self._action_space()
        # Without its vector wrapper, ManiSkill leaves resets to its caller.
        is_maniskill = any(kind.__module__.startswith("mani_skill.") for kind in type(self._core).__mro__)
        self._is_reset_by_us = is_maniskill and not getattr(env, "auto_reset", False)
        if not is_maniskill and not getattr(self._attribute("cfg"), "auto_reset", True):
            raise InputError("The simulator's cfg.auto_reset is off, and Gambol needs it to reset itself. Turn it on.")

    def _attribute(self, name: str) -> Any:
        own = getattr(self._env, name, None)
        return getattr(self._core, name, None) if own is None else own

    def _space_of(self, observation: Any) -> Space:
        """From the values, since each library declares its spaces in a way of its own, or not at all."""
        if hasattr(observation, "items"):
            parts = [(key, self._space_of(part)) for key, part in observation.items() if _holds_tensors(part)]
            return spaces.Dict(parts)
        if observation.shape[:1] != (self.num_envs,):
            shape = list(observation.shape)
            raise InputError(f"The simulator has {self.num_envs} environments, but an observation of shape {shape}.")
        if observation.dtype == torch.uint8:
            return spaces.Box(0, 255, tuple(observation.shape[1:]), np.uint8)
        return spaces.Box(-np.inf, np.inf, tuple(observation.shape[1:]))

    def _action_space(self) -> Space:
        declared = self._attribute("single_action_space")
        if isinstance(declared, spaces.Space):
            return declared
        if hasattr(declared, "low"):  # A Box of the simulator's own.
            low, high = (np.full(declared.shape, each, np.float32) for each in (declared.low, declared.high))
            return spaces.Box(low, high)
        if count := self._attribute("num_actions"):
            return spaces.Box(-np.inf, np.inf, (int(count),))
        raise InputError("The simulator must say what its actions are, in `single_action_space` or `num_actions`.")

    def reset(self, seed: int | None) -> Any:
        """The observations. RSL-RL's interface has no `reset`, so such a simulator goes on from where it is."""
        env = self._env
        if seed is not None:
            seed %= SEEDS
            torch.manual_seed(seed)
        if not hasattr(env, "reset"):
            if self._has_stepped:
                log.warning("The simulator has no `reset`, so its first episodes are counted from partway through.")
            result = env.get_observations()
        elif "seed" in inspect.signature(env.reset).parameters:
            result = env.reset(seed=seed)
        else:
            if seed is not None and callable(getattr(env, "seed", None)):
                env.seed(seed)
            result = env.reset()
        return _with_groups(*result) if isinstance(result, tuple) and len(result) == 2 else result

    def step(self, actions: Any) -> Outcome:
        self._has_stepped = True
        match self._env.step(actions):
            case (observation, reward, terminated, truncated, Mapping() as info):
                terminated, truncated = self._flags(terminated), self._flags(truncated)
            case (observation, reward, done, Mapping() as info):
                observation, done = _with_groups(observation, info), self._flags(done)
                truncated = done & self._flags(info.get("time_outs", False))
                terminated = done & ~truncated
            case _:
                raise SpaceError(
                    "step must return (observation, reward, terminated, truncated, info) or, as in RSL-RL, "
                    "(observation, reward, done, extras)"
                )
        reward = torch.as_tensor(reward, device=self.device)
        if reward.numel() != self.num_envs:
            raise SpaceError(f"the rewards have shape {list(reward.shape)}, but there are {self.num_envs} environments")
        final = info.get("final_obs", info.get("final_observation"))
        outcome = Outcome(
            observation, reward.flatten(), terminated, truncated, info, final, info.get("final_info", info)
        )
        return self._reset_the_ended(outcome) if self._is_reset_by_us else outcome

    def _flags(self, flags: Any) -> Tensor:
        if isinstance(flags, bool):
            return torch.full((self.num_envs,), flags, device=self.device)
        values = torch.as_tensor(flags, device=self.device)
        if values.numel() != self.num_envs:
            raise SpaceError(f"the ends have shape {list(values.shape)}, but there are {self.num_envs} environments")
        return values.bool().flatten()

    def _reset_the_ended(self, outcome: Outcome) -> Outcome:
        ended = (outcome.terminated | outcome.truncated).nonzero().flatten()
        if not len(ended):
            return outcome
        everyone = torch.arange(self.num_envs, device=self.device)
        final = row_of(outcome.observation, everyone)  # type: ignore[arg-type]  # A copy.
        observation, _ = self._env.reset(options={"env_idx": ended})
        return outcome._replace(observation=observation, final=final)

    def close(self) -> None:
        if hasattr(self._env, "close"):
            self._env.close()
