"""Wrappers that control tasks often need and Gymnasium lacks. A config names them without a module."""

from typing import Any, SupportsFloat, TypeAlias

import gymnasium
import numpy as np
from gymnasium import spaces

from gambol.core.errors import InputError
from gambol.core.types import Array
from gambol.envs.gymnasium.atari import Atari

Env: TypeAlias = gymnasium.Env[Any, Any]
Wrapper: TypeAlias = gymnasium.Wrapper[Any, Any, Any, Any]
Step: TypeAlias = tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]

_VELOCITIES = {"CartPole": (1, 3), "Pendulum": (2,), "MountainCar": (1,), "LunarLander": (2, 3, 5), "Acrobot": (4, 5)}


def _vector(space: spaces.Space[Any], wrapper: object) -> spaces.Box:
    """The space itself or, for a goal-conditioned task, its `observation`."""
    part = space.spaces.get("observation") if isinstance(space, spaces.Dict) else space
    if not isinstance(part, spaces.Box) or len(part.shape) != 1:
        raise InputError(f"The {type(wrapper).__name__} wrapper needs a flat Box, but the task has {space}.")
    return part


def _part(observation: Any) -> Array:
    """The observation itself or, for a goal-conditioned task, its `observation` entry."""
    if isinstance(observation, dict):
        observation = observation["observation"]
    return np.asarray(observation)


def _with(observation: Any, *parts: Any) -> Any:
    """The observation, with its vector replaced by these parts joined together."""
    values = np.concatenate([np.ravel(part) for part in parts], dtype=np.float32)
    if isinstance(observation, dict):
        return {**observation, "observation": values}
    return values


def _resized(space: spaces.Space[Any], lows: list[Any], highs: list[Any]) -> spaces.Space[Any]:
    box = spaces.Box(_with(None, *lows), _with(None, *highs))
    if not isinstance(space, spaces.Dict):
        return box
    parts = {**space.spaces, "observation": box}
    return spaces.Dict(list(parts.items()))  # Given a dict, it would sort the keys.


def _positive(value: int, name: str) -> int:
    if not isinstance(value, int) or value < 1:
        raise InputError(f"A wrapper's {name} must be a whole number, 1 or more, but is {value!r}.")
    return value


class TimeFeature(Wrapper):
    """Appends the share of the time limit that is left. `max_steps` serves where the task states no limit."""

    def __init__(self, env: Env, max_steps: int = 1000, test_mode: bool = False) -> None:
        super().__init__(env)
        box = _vector(env.observation_space, self)
        self.observation_space = _resized(env.observation_space, [box.low, 0], [box.high, 1])
        self._limit = (env.spec and env.spec.max_episode_steps) or _positive(max_steps, "max_steps")
        self._time = 0
        self._frozen = test_mode

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**options)
        self._time = 0
        return _with(observation, _part(observation), 1), info

    def step(self, action: Any) -> Step:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if not self._frozen:
            self._time += 1
        left = max(1 - self._time / self._limit, 0)
        return _with(observation, _part(observation), left), reward, terminated, truncated, info


class History(Wrapper):
    """Observes the last `horizon` observations, then the last `horizon` actions, oldest first and zero at the start."""

    def __init__(self, env: Env, horizon: int = 2) -> None:
        super().__init__(env)
        boxes = [_vector(space, self) for space in (env.observation_space, env.action_space)]
        self._kept = [np.zeros((_positive(horizon, "horizon"), *box.shape), np.float32) for box in boxes]
        lows = [np.tile(np.minimum(box.low, 0), horizon) for box in boxes]
        highs = [np.tile(np.maximum(box.high, 0), horizon) for box in boxes]
        self.observation_space = _resized(env.observation_space, lows, highs)

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**options)
        self._kept = [np.zeros_like(each) for each in self._kept]
        return self._remember(observation, 0), info

    def step(self, action: Any) -> Step:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return self._remember(observation, action), reward, terminated, truncated, info

    def _remember(self, observation: Any, action: Any) -> Any:
        for kept, newest in zip(self._kept, (_part(observation), action), strict=True):
            kept[:-1] = kept[1:]
            kept[-1] = newest
        return _with(observation, *self._kept)


class MaskVelocity(gymnasium.ObservationWrapper[Any, Any, Any]):
    """Zeroes these `indices`, which for the classic-control tasks and LunarLander default to the velocities."""

    def __init__(self, env: Env, indices: list[int] | None = None) -> None:
        super().__init__(env)
        name = env.spec.name if env.spec else ""
        hidden = indices or next((each for task, each in _VELOCITIES.items() if name.startswith(task)), None)
        if hidden is None:
            raise InputError("The MaskVelocity wrapper does not know this task. Give it the indices to hide.")
        self._keep = np.ones(_vector(env.observation_space, self).shape, np.float32)
        self._keep[list(hidden)] = 0

    def observation(self, observation: Any) -> Any:
        return _with(observation, _part(observation) * self._keep)


class FrameSkip(Wrapper):
    """Repeats each action `skip` times, and sums the rewards."""

    def __init__(self, env: Env, skip: int = 4) -> None:
        super().__init__(env)
        self._skip = _positive(skip, "skip")

    def step(self, action: Any) -> Step:
        total = 0.0
        for _ in range(self._skip):
            observation, reward, terminated, truncated, info = self.env.step(action)
            total += float(reward)
            if terminated or truncated:
                break
        return observation, total, terminated, truncated, info


class DelayedReward(Wrapper):
    """Pays what has been earned only every `delay` steps, and at the end."""

    def __init__(self, env: Env, delay: int = 10) -> None:
        super().__init__(env)
        self._delay = _positive(delay, "delay")
        self._owed: list[float] = []

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        self._owed = []
        return self.env.reset(**options)

    def step(self, action: Any) -> Step:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._owed.append(float(reward))
        paid = 0.0
        if len(self._owed) == self._delay or terminated or truncated:
            paid = sum(self._owed)
            self._owed = []
        return observation, paid, terminated, truncated, info


class TruncateOnSuccess(Wrapper):
    """Cuts an episode short after `n_successes` successful steps in a row, and adds `reward_offset` to each reward."""

    def __init__(self, env: Env, reward_offset: float = 0.0, n_successes: int = 1) -> None:
        super().__init__(env)
        self._offset = float(reward_offset)
        self._needed = _positive(n_successes, "n_successes")
        self._streak = 0

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        self._streak = 0
        return self.env.reset(**options)

    def step(self, action: Any) -> Step:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if info.get("is_success"):
            self._streak += 1
        else:
            self._streak = 0
        return observation, float(reward) + self._offset, terminated, truncated or self._streak >= self._needed, info

    def compute_reward(self, achieved: Array, desired: Array, info: Any) -> Any:
        return self.env.get_wrapper_attr("compute_reward")(achieved, desired, info) + self._offset


class ActionNoise(gymnasium.ActionWrapper[Any, Any, Any]):
    """Adds Gaussian noise to each action, in evaluation too, as an unreliable motor would."""

    def __init__(self, env: Env, noise_std: float = 0.1) -> None:
        super().__init__(env)
        self._box = _vector(env.action_space, self)
        self._std = float(noise_std)

    def action(self, action: Any) -> Any:
        noisy = action + self.np_random.normal(0, self._std, self._box.shape)
        return noisy.astype(self._box.dtype).clip(self._box.low, self._box.high)


class ActionSmoothing(gymnasium.ActionWrapper[Any, Any, Any]):
    """Applies a moving average of the actions, which starts at zero and keeps `smoothing_coef` of itself."""

    def __init__(self, env: Env, smoothing_coef: float = 0.0) -> None:
        super().__init__(env)
        box = _vector(env.action_space, self)
        self._smoothing = float(smoothing_coef)
        self._average = np.zeros(box.shape, box.dtype)

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        self._average = np.zeros_like(self._average)
        return self.env.reset(**options)

    def action(self, action: Any) -> Any:
        self._average = self._smoothing * self._average + (1 - self._smoothing) * action
        return self._average


_ALL = (TimeFeature, History, MaskVelocity, FrameSkip, DelayedReward, TruncateOnSuccess, ActionNoise, ActionSmoothing)
WRAPPERS: dict[str, Any] = {wrapper.__name__: wrapper for wrapper in (*_ALL, Atari)}
