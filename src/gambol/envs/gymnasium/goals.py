"""Recomputing a goal-conditioned Gymnasium task's rewards for other goals, for hindsight replay."""

import contextlib
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from gambol.core.errors import InputError
from gambol.core.spaces import Codec
from gambol.core.types import Array
from gambol.core.world import Goals
from gambol.envs.env_errors import blaming
from gambol.envs.gymnasium.infos import as_numbers

_KEYS = ("achieved_goal", "desired_goal")
_SMALL = 32  # Numbers in an entry of `info`.


def goals_of(codec: Codec, judge: Callable[..., tuple[Array, Array]], info_size: int) -> Goals:
    """`judge` is a `GoalJudge` for one of the task's copies, wherever that lives."""
    paths = [sensor.path for sensor in codec.sensors]
    found = [paths.index((key,)) for key in _KEYS if (key,) in paths]
    sensors = [codec.sensors[index] for index in found]
    if (
        len(found) < 2
        or sensors[0].shape != sensors[1].shape
        or any(s.one_hot or s.spec.kind != "vector" for s in sensors)
    ):
        raise InputError(
            "learner.hindsight needs a Dict observation whose achieved_goal and desired_goal are Box or MultiBinary "
            f"spaces of one shape, but the task has {codec.observation_space}. Add those, or remove hindsight."
        )
    shape = sensors[0].shape

    def judge_flat(achieved: Array, desired: Array, info: Array | None = None) -> tuple[Array, Array]:
        return judge(achieved.reshape(-1, *shape), desired.reshape(-1, *shape), info)

    # So that a task that cannot answer is refused before training.
    judge(*np.zeros((2, 3, *shape), np.float32), np.zeros((3, info_size), np.float32))
    return Goals(found[0], found[1], judge_flat, info_size=info_size)


def _method(env: Any, name: str) -> Any:
    try:
        if hasattr(env, "get_wrapper_attr"):
            return env.get_wrapper_attr(name)
        return getattr(env, name)
    except AttributeError:
        return None


class GoalInfo(NamedTuple):
    """The entries of `info` that a task's `compute_reward` may read, as one row of numbers. NaN marks an absent one."""

    shapes: Mapping[Any, tuple[int, ...]] = {}

    @property
    def size(self) -> int:
        return sum(map(math.prod, self.shapes.values()))

    def pack(self, info: Any) -> Array:
        """[size]."""
        parts = []
        for key, shape in self.shapes.items():
            values = as_numbers(info.get(key)) if isinstance(info, Mapping) else None
            if values is None or values.size != math.prod(shape):
                values = np.full(shape, np.nan)
            parts.append(values.ravel())
        return np.concatenate(parts, dtype=np.float32)

    def unpack(self, rows: Array) -> Array:
        """[B] dicts, from [B, size]."""
        infos = np.array([{} for _ in rows], object)
        start = 0
        for key, shape in self.shapes.items():
            columns = rows[:, start : start + math.prod(shape)]
            start += math.prod(shape)
            values = columns.reshape(len(rows), *shape)
            for row in np.flatnonzero(~np.isnan(columns).any(axis=1)):
                infos[row][key] = values[row]
        return infos


class _WatchedInfo(dict[Any, Any]):
    """An `info` dict that records which keys are read."""

    def __init__(self, info: Mapping[Any, Any]) -> None:
        super().__init__(info)
        self.asked: list[Any] = []

    def __getitem__(self, key: Any) -> Any:
        self.asked.append(key)
        return super().get(key, 0.0)

    def __contains__(self, key: Any) -> bool:
        self.asked.append(key)
        return super().__contains__(key)

    def get(self, key: Any, default: Any = None) -> Any:
        self.asked.append(key)
        return super().get(key, default)


def _keys_read(env: Any, info: Mapping[Any, Any]) -> list[Any]:
    goal = np.zeros(env.observation_space["desired_goal"].shape, np.float32)
    watched = _WatchedInfo(info)
    for name in ("compute_reward", "compute_terminated"):
        # As a batch and alone, since it may take only one of the two. A failure is reported when it is judged.
        for arguments in ((goal[None], goal[None], np.array([watched], object)), (goal, goal, watched)):
            with contextlib.suppress(Exception):
                _method(env, name)(*arguments)
    return watched.asked


def find_goal_info(env: Any) -> GoalInfo:
    """A task that reads `info` is stepped once, to see what that holds."""
    space = getattr(env, "observation_space", None)
    if not isinstance(space, spaces.Dict) or "desired_goal" not in space.spaces or not _keys_read(env, {}):
        return GoalInfo()
    with blaming(lambda: "The environment"):
        env.reset(seed=0)
        info = env.step(env.action_space.sample())[-1]
    read = _keys_read(env, info)
    shapes = {}
    for key in dict.fromkeys([*read, *info]):
        values = as_numbers(info.get(key, 0.0))
        if values is None and key in read:
            raise InputError(
                f"The environment's compute_reward reads info[{key!r}], which is {info[key]!r:.60}. Hindsight keeps "
                "only numbers and arrays of them, so give it as one."
            )
        # Others are kept too, if they are small, since which ones it reads may depend on the goal.
        if values is not None and (values.size <= _SMALL or key in read):
            shapes[key] = values.shape
    return GoalInfo(shapes)


class GoalJudge:
    """Calls the task's `compute_reward` on a whole batch or, if it takes only one `info` dict, on each goal in turn."""

    def __init__(self, env: Any, info: GoalInfo) -> None:
        self._env = env
        self._info = info
        self._batches = True

    def __call__(self, achieved: Array, desired: Array, info: Array | None = None) -> tuple[Array, Array]:
        """[B] rewards, and [B] bool for the goals that count as reached, from two batches in the goal space."""
        if _method(self._env, "compute_reward") is None:
            raise InputError(
                "learner.hindsight needs the environment to have compute_reward(achieved_goal, desired_goal, info). "
                "Add it, or remove hindsight."
            )
        count = len(achieved)
        infos = np.full(count, {})
        if info is not None and info.size:
            infos = self._info.unpack(info)
        try:
            return self._ask_batch_or_each(achieved, desired, infos)
        except Exception as error:
            raise InputError(
                f"The environment's compute_reward or compute_terminated failed on a batch of {count} goals, with "
                f"{error!r}. Each must take [B, n] goals and B infos, and return [B] values."
            ) from error

    def _ask_batch_or_each(self, achieved: Array, desired: Array, infos: Array) -> tuple[Array, Array]:
        if self._batches:
            try:
                return self._ask(achieved, desired, infos, len(infos))
            except (IndexError, TypeError, AttributeError):  # The task treated the array of infos as one dict.
                if not self._info.size:
                    raise
                self._batches = False
        answers = [self._ask(*row, 1) for row in zip(achieved, desired, infos, strict=True)]
        rewards, reached = map(np.concatenate, zip(*answers, strict=True))
        return rewards, reached

    def _ask(self, achieved: Array, desired: Array, infos: Any, count: int) -> tuple[Array, Array]:
        compute_reward = _method(self._env, "compute_reward")
        compute_terminated = _method(self._env, "compute_terminated")
        rewards = np.asarray(compute_reward(achieved, desired, infos), np.float32)
        terminated: Any = compute_terminated(achieved, desired, infos) if compute_terminated else None
        if compute_terminated and np.size(terminated) == count:  # Tasks that never end return one False instead.
            reached = terminated
        elif is_success := getattr(_method(self._env, "task"), "is_success", None):  # Where panda-gym keeps it.
            reached = is_success(achieved, desired)
        else:
            reached = rewards >= compute_reward(desired, desired, infos)
        return rewards.reshape(count), np.asarray(reached, bool).reshape(count)
