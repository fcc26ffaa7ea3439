"""Building a user's environment from an id or a callable, with its arguments and wrappers."""

import inspect
import logging
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeAlias

import gymnasium
from gymnasium.envs.registration import EnvSpec, find_highest_version, get_env_id, parse_env_id
from gymnasium.vector import VectorEnv

from gambol.core.errors import GambolError, InputError, nearest
from gambol.core.global_random import GlobalRandom
from gambol.core.imports import import_module, import_object
from gambol.core.seeds import derive_seed
from gambol.envs.gymnasium.foreign import adapted, is_simulator
from gambol.envs.gymnasium.interface import PORTING
from gambol.envs.gymnasium.packages import register_package_of
from gambol.envs.gymnasium.sb3_vec_env import Sb3VectorEnv
from gambol.envs.gymnasium.wrappers import WRAPPERS, MaskVelocity
from gambol.envs.pettingzoo.games import is_pettingzoo, registered

log = logging.getLogger(__name__)

AnyEnv: TypeAlias = gymnasium.Env[Any, Any] | VectorEnv
Factory: TypeAlias = Callable[..., AnyEnv]


def find_spec(name: str) -> EnvSpec | None:
    """The registered environment of this id. Without a version, the newest."""
    try:
        namespace, task, version = parse_env_id(name)
    except gymnasium.error.Error:
        return None
    if version is None:
        name = get_env_id(namespace, task, find_highest_version(namespace, task))
    return gymnasium.registry.get(name)


def locate(name: str) -> EnvSpec | Factory:
    """What `Id-v0`, `module:Id-v0` or `module:callable` stands for."""
    module, _, target = name.rpartition(":")
    if module == "pettingzoo":
        return registered(target)
    if module:
        imported = import_module(module)
        if hasattr(imported, target.split(".")[0]) or (target.isidentifier() and not find_spec(target)):
            factory: Factory = import_object(name)
            return factory
    elif not find_spec(target):
        with_velocity = target.replace("NoVel-", "-")
        if "NoVel-" in target and find_spec(with_velocity):  # The Zoo's memory tasks.
            return partial(_without_velocity, with_velocity)
    if not find_spec(target):
        register_package_of(target)
    if spec := find_spec(target):
        return spec
    if module and "gym" in sys.modules:
        raise InputError(f"{module} registers nothing named {target!r} with Gymnasium. If it uses gym: {PORTING}")
    match = nearest(target, gymnasium.registry)
    hint = f"Did you mean {match!r}?" if match else "`gambol list` shows the arenas."
    raise InputError(
        f"There is no environment {name!r}. {hint} For one that a package registers write package:Id-v0, "
        "for your own, module:callable, and for a Unity build or a Godot game or project, its path from here."
    )


def _without_velocity(name: str, **kwargs: Any) -> AnyEnv:
    return MaskVelocity(gymnasium.make(name, **{"disable_env_checker": True, **kwargs}))


@dataclass(frozen=True)
class EnvMaker:
    """Everything needed to build one environment, in this process or another."""

    name: str
    source: EnvSpec | Factory
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    wrappers: Sequence[tuple[str, Mapping[str, Any]]] = ()

    def __call__(self) -> AnyEnv:
        return self.make(0, 0)

    def make(self, seed: int, copy: int) -> AnyEnv:
        """With the global generators seeded, for a task that draws from them as it is made."""
        return GlobalRandom().start(derive_seed(seed, "making", copy), self._make)

    def _make(self) -> AnyEnv:
        stage = f"Creating {self.name}"
        if self.kwargs:
            stage += f" with {dict(self.kwargs)}"
        try:
            if isinstance(self.source, EnvSpec):
                # Our own checks name the agent and the fix, and cost less on each step.
                # We always reset first, so only a user's wrapper could call it out of order.
                spec = self.source if self.wrappers else replace(self.source, order_enforce=False)
                env: Any = gymnasium.make(spec, **{"disable_env_checker": True, **self.kwargs})
            else:
                env = self.source(**self.kwargs)
            env = adapted(env)
            if is_simulator(env):
                if self.wrappers:
                    raise InputError(f"env.wrappers cannot wrap {self.name}, a tensor simulator. Wrap it yourself.")
                return env  # type: ignore[no-any-return]
            if any(kind.__module__.partition(".")[0] == "gym" for kind in type(env).__mro__):
                raise InputError(f"{self.name} is written for gym, which Gymnasium has replaced. {PORTING}")
            if not (isinstance(env, gymnasium.Env | VectorEnv) or is_pettingzoo(env)):
                raise InputError(
                    f"{self.name} gave a {type(env).__name__}. It must return a gymnasium.Env or a VectorEnv, "
                    "an SB3 VecEnv, PettingZoo's AECEnv or ParallelEnv, or a tensor simulator with num_envs and device."
                )
            for name, kwargs in self.wrappers:
                stage = f"Wrapping {self.name} in {name}"
                wrapper = _find_wrapper(name, env)
                env = wrapper(env, **_with_tuples(wrapper, kwargs))
        except GambolError:
            raise
        except (gymnasium.error.DependencyNotInstalled, ImportError) as error:
            extra = next((name for name in ("box2d", "mujoco") if name in str(error).lower()), None)
            advice = f"Install Gambol's {extra} extra." if extra else "Install it."
            raise InputError(f"{stage} needs a package that is missing ({error}). {advice}") from error
        except Exception as error:
            if "must inherit from the gymnasium.Env" in str(error) or "migration guide" in str(error):
                raise InputError(f"{self.name} is not a Gymnasium environment. If it is gym's: {PORTING}") from error
            raise InputError(f"{stage} failed with {error!r}. Check its arguments; --debug shows where.") from error
        made: AnyEnv = env
        return made


def _find_wrapper(name: str, env: Any) -> Any:
    """One of Gambol's wrappers, an import path, or else Gymnasium's wrapper for this kind of environment."""
    if name in WRAPPERS:
        return WRAPPERS[name]
    if "." in name or ":" in name:
        return import_object(name)
    if isinstance(env, VectorEnv):
        return import_object(f"gymnasium.wrappers.vector:{name}")
    return import_object(f"gymnasium.wrappers:{name}")


def _with_tuples(wrapper: Any, kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """YAML has only lists, and wrappers such as `ResizeObservation` insist on the tuples that they declare."""
    if not any(isinstance(value, list) for value in kwargs.values()):
        return dict(kwargs)
    declared = {name: str(each.annotation).lower() for name, each in inspect.signature(wrapper).parameters.items()}
    wanted = {name for name, kind in declared.items() if "tuple" in kind}
    return {name: tuple(each) if name in wanted and isinstance(each, list) else each for name, each in kwargs.items()}


def wrapper_names(env: Any) -> list[str]:
    """The wrappers around an environment, outermost first."""
    names = []
    while isinstance(env, gymnasium.Wrapper | gymnasium.vector.VectorWrapper):
        names.append(type(env).__name__)
        env = env.env
    return names + env.wrappers if isinstance(env, Sb3VectorEnv) else names


def warn_of_hidden_state(wrappers: Sequence[str]) -> None:
    advice = {"NormalizeObservation": "network.normalize", "NormalizeReward": "rewards.extrinsic.normalize"}
    advice["VecNormalize"] = "network.normalize"
    for name in advice.keys() & set(wrappers):
        log.warning(
            f"The {name} wrapper keeps statistics that are neither saved nor exported, so the model will act "
            f"differently once loaded. Remove it, and set {advice[name]} to true."
        )
