"""Several environments stepped in turn: all of them in the trainer, or one worker's share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np

from gambol.core.errors import InputError
from gambol.core.samplers import Sampler
from gambol.core.spaces import Codec, SpaceError, row_of
from gambol.core.steps import SUCCESS, Actions
from gambol.core.types import Array
from gambol.worlds.blame import blaming
from gambol.worlds.gym.buffers import RUNNING, TERMINATED, TRUNCATED, Buffers
from gambol.worlds.gym.goals import judge_goals
from gambol.worlds.gym.parameters import apply_parameters, check_parameters


def unpack(result: Any, method: str, names: tuple[str, ...]) -> tuple[Any, ...]:
    if not isinstance(result, (tuple, list)) or len(result) != len(names):
        raise SpaceError(f"{method} must return ({', '.join(names)}), as Gymnasium defines it")
    return tuple(result)


def unpack_reset(result: Any) -> tuple[Any, ...]:
    return unpack(result, "reset", ("observation", "info"))


def unpack_step(result: Any) -> tuple[Any, ...]:
    return unpack(result, "step", ("observation", "reward", "terminated", "truncated", "info"))


def info_value(info: dict[str, Any], key: str) -> Any:
    """`success` is a common spelling of `is_success`."""
    return info.get(key, info.get("success") if key == SUCCESS else None)


def info_mask(info: dict[str, Any], prefix: str = "") -> Any:
    """Under either spelling. A VectorEnv says which copies gave one under the same key with the prefix `_`."""
    return info.get(f"{prefix}action_mask", info.get(f"{prefix}action_masks"))


def mask_method(env: gymnasium.Env[Any, Any]) -> Callable[[], Any] | None:
    try:
        method = env.get_wrapper_attr("action_masks")
    except AttributeError:
        return None
    return method if callable(method) else lambda: env.get_wrapper_attr("action_masks")


def picture_of(env: Any) -> tuple[Array, float]:
    image = np.asarray(env.render()) if getattr(env, "render_mode", None) == "rgb_array" else np.zeros(0)
    if image.ndim != 3:
        raise InputError("The environment gives no picture. It must take render_mode='rgb_array', and render an image.")
    return image[..., :3].astype(np.uint8), 1 / (env.metadata.get("render_fps") or 30)


class EnvGroup:
    """Environments `first`, `first + 1` and so on. They read and write only their own rows of the buffers."""

    def __init__(
        self, envs: Sequence[gymnasium.Env[Any, Any]], first: int, codec: Codec, keys: Sequence[str], buffers: Buffers
    ) -> None:
        self._envs, self._codec, self._keys, self.buffers = envs, codec, keys, buffers
        self._rows = slice(first, first + len(envs))
        self._masks = [mask_method(env) if codec.spec.actions.choices else None for env in envs]
        self._current = first
        self._samplers: Mapping[str, Sampler] = {}
        for env in envs:
            if not Codec(env.observation_space, env.action_space).spec.fits(codec.spec):
                raise InputError("The copies of the environment have different spaces. Make them all alike.")

    def set_parameters(self, samplers: Mapping[str, Sampler]) -> None:
        check_parameters(self._envs[0], list(samplers))
        self._samplers = samplers

    def picture(self) -> tuple[Array, float]:
        with blaming(self._who):
            return picture_of(self._envs[0])

    def reset(self) -> None:
        with blaming(self._who):
            for row in range(self._rows.start, self._rows.stop):
                self._reset(row, self._samplers)

    def step(self) -> list[int]:
        """Apply the buffered actions, resetting each environment that ends. No episode is ever lost here."""
        buffers, rows = self.buffers, self._rows
        actions = self._codec.decode(Actions(buffers.continuous[rows], buffers.discrete[rows]))
        buffers.ending[rows] = RUNNING
        buffers.extras[rows] = np.nan
        with blaming(self._who):
            for index in range(len(self._envs)):
                self._step(rows.start + index, row_of(actions, index))
        return []

    def replay(self, history: Actions, lengths: Array, samplers: Sequence[Mapping[str, Sampler]]) -> bool:
        """Reset each under its samplers, then repeat its last `lengths` actions of the [T, N, ...] history."""
        self.buffers.ending[self._rows] = RUNNING
        with blaming(self._who):
            for row in range(self._rows.start, self._rows.stop):
                self._reset(row, samplers[row])
                length = int(lengths[row])
                actions = self._codec.decode(Actions(*(part[len(part) - length :, row] for part in history)))
                for time in range(length):
                    self._step(row, row_of(actions, time))
                    if self.buffers.ending[row] != RUNNING:
                        return False
        return True

    def judge(self, achieved: Array, desired: Array) -> tuple[Array, Array]:
        return judge_goals(self._envs[0], achieved, desired)

    def _who(self) -> str:
        return f"Environment {self._current}"

    def _reset(self, row: int, samplers: Mapping[str, Sampler]) -> None:
        self._current = row
        if samplers:
            apply_parameters(self._envs[row - self._rows.start], samplers, int(self.buffers.seeds[row]))
        self._report(*unpack_reset(self._envs[row - self._rows.start].reset(seed=int(self.buffers.seeds[row]))))

    def _step(self, row: int, action: Any) -> None:
        buffers, self._current = self.buffers, row
        observation, reward, terminated, truncated, info = unpack_step(self._envs[row - self._rows.start].step(action))
        buffers.reward[row] = reward if type(reward) is float else as_number(reward, "the reward")
        if info:
            for column, key in enumerate(self._keys):
                if (value := info_value(info, key)) is not None:
                    buffers.extras[row, column] = as_number(value, f"info[{key!r}]")
        if terminated or truncated:
            buffers.ending[row] = TERMINATED if terminated else TRUNCATED
            self._write(buffers.final, observation)
            self._reset(row, self._samplers)
        else:
            self._report(observation, info)

    def _report(self, observation: Any, info: dict[str, Any]) -> None:
        self._write(self.buffers.observations, observation)
        if self.buffers.mask.size:
            method = self._masks[self._current - self._rows.start]
            mask = method() if method else info_mask(info) if info else None
            self.buffers.mask[self._current] = True if mask is None else self._codec.encode_mask(mask)

    def _write(self, targets: list[Array], observation: Any) -> None:
        for sensor, target in zip(self._codec.sensors, targets, strict=True):
            target[self._current] = sensor.pick(observation)

    def close(self) -> None:
        envs, self._envs = self._envs, []
        for env in envs:
            env.close()


def as_number(value: Any, what: str) -> float:
    values = np.asarray(value)
    if values.size != 1 or values.dtype.kind not in "biuf":
        raise SpaceError(f"{what} must be one number, but is {value!r:.60}")
    return float(values.item())
