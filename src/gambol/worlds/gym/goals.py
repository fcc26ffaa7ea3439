"""Asking a goal-conditioned Gymnasium task how it would have judged other goals."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gambol.core.errors import InputError
from gambol.core.spaces import Codec
from gambol.core.types import Array
from gambol.core.world import Goals

_KEYS = ("achieved_goal", "desired_goal")


def goals_of(codec: Codec, judge: Callable[[Array, Array], tuple[Array, Array]]) -> Goals:
    """`judge` is `judge_goals` for one of the task's copies, wherever that lives."""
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
    judge(*np.zeros((2, 3, *shape), np.float32))  # So that a task that cannot answer is refused before training.
    return Goals(found[0], found[1], lambda *goals: judge(*(each.reshape(-1, *shape) for each in goals)))


def _method(env: Any, name: str) -> Any:
    try:
        return env.get_wrapper_attr(name) if hasattr(env, "get_wrapper_attr") else getattr(env, name)
    except AttributeError:
        return None


def judge_goals(env: Any, achieved: Array, desired: Array) -> tuple[Array, Array]:
    """[B] rewards, and [B] bool for the goals that count as reached, from two batches in the goal space."""
    if (reward := _method(env, "compute_reward")) is None:
        raise InputError(
            "learner.hindsight needs the environment to have compute_reward(achieved_goal, desired_goal, info). "
            "Add it, or remove hindsight."
        )
    count = len(achieved)
    infos = np.full(count, {})
    try:
        rewards = np.asarray(reward(achieved, desired, infos), np.float32)
        terminated = _method(env, "compute_terminated")
        if terminated and np.size(answer := terminated(achieved, desired, infos)) == count:
            reached = answer  # Tasks that never end answer with a lone False instead.
        elif succeeded := getattr(_method(env, "task"), "is_success", None):  # Where panda-gym keeps it.
            reached = succeeded(achieved, desired)
        else:
            reached = rewards >= reward(desired, desired, infos)
        return rewards.reshape(count), np.asarray(reached, bool).reshape(count)
    except Exception as error:
        raise InputError(
            f"The environment's compute_reward or compute_terminated failed on a batch of {count} goals, with "
            f"{error!r}. Each must take [B, n] goals, return [B] values, and need nothing from info."
        ) from error
