"""Calling an environment as Gymnasium defines it, and saying what is wrong with one that has another interface."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import numpy as np

from gambol.core.errors import InputError, WorldError
from gambol.core.spaces import SpaceError
from gambol.core.types import Array

PORTING = (
    "Derive it from gymnasium.Env, with Gymnasium's spaces. Make reset(self, *, seed=None, options=None) return "
    "(observation, info), and step return (observation, reward, terminated, truncated, info)."
)
_OLD_GYM = f"That is the interface of gym 0.21, and Gambol takes Gymnasium's. {PORTING}"


def reset_env(env: gymnasium.Env[Any, Any], seed: int | None) -> Any:
    try:
        return env.reset(seed=seed)
    except TypeError as error:
        if re.search("unexpected keyword argument '(seed|options)'", str(error)):
            raise WorldError(f"The environment's reset takes no seed or options. {_OLD_GYM}") from error
        raise


def unpack(result: Any, method: str, names: tuple[str, ...]) -> tuple[Any, ...]:
    if not isinstance(result, (tuple, list)) or len(result) != len(names):
        raise SpaceError(f"{method} must return ({', '.join(names)}), as Gymnasium defines it")
    return tuple(result)


def unpack_reset(result: Any) -> tuple[Any, ...]:
    if type(result) is tuple and len(result) == 2 and type(result[1]) is dict:
        return result
    is_pair = isinstance(result, tuple | list) and len(result) == 2 and isinstance(result[1], Mapping | None)
    if not is_pair and result is not None:
        raise WorldError(f"The environment's reset returned only an observation. {_OLD_GYM}")
    return unpack(result, "reset", ("observation", "info"))


def unpack_step(result: Any) -> tuple[Any, ...]:
    if isinstance(result, tuple | list) and len(result) == 4:
        raise WorldError(f"The environment's step returned four values. {_OLD_GYM}")
    return unpack(result, "step", ("observation", "reward", "terminated", "truncated", "info"))


def mask_method(env: gymnasium.Env[Any, Any]) -> Callable[[], Any] | None:
    try:
        method: object = env.get_wrapper_attr("action_masks")
    except AttributeError:
        return None
    if callable(method):
        return method
    return lambda: env.get_wrapper_attr("action_masks")


def picture_of(env: Any) -> tuple[Array, float]:
    image = np.zeros(0)
    if getattr(env, "render_mode", None) == "rgb_array":
        image = np.asarray(env.render())
    if image.ndim != 3:
        raise InputError("The environment gives no picture. It must take render_mode='rgb_array', and render an image.")
    frame_rate = env.metadata.get("render_fps") or 30
    return image[..., :3].astype(np.uint8), 1 / frame_rate
