"""Seeding one copy of an environment, so that its runs repeat and its current episode can be played again."""

import operator
import random
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from types import FunctionType, MethodType, ModuleType
from typing import Any, TypeAlias

import gymnasium
import numpy as np
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from gambol.core.global_random import GlobalRandom
from gambol.core.seeds import derive_seed
from gambol.core.types import State

SEEDS = 2**31  # Many simulators take only seeds below this.

_Path: TypeAlias = tuple[Any, ...]  # Names of attributes, and keys or indexes.

_CONTAINERS = (dict, list, tuple)
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_GYMNASIUM_TASKS = tuple(f"gymnasium.envs.{family}." for family in ("classic_control", "toy_text", "box2d", "mujoco"))
_PLAIN_WRAPPERS = (TimeLimit, OrderEnforcing, PassiveEnvChecker)  # Those of `gymnasium.make`.
_LONGEST_CATCH_UP = 10.0  # Seconds.
_MOST_OBJECTS = 400  # That the search for generators looks at.
_MOST_ITEMS = 64  # Larger containers are not searched.


def _members(value: Any) -> Any:
    if isinstance(value, _CONTAINERS):
        return value
    return vars(value)


def _children(value: Any) -> Iterator[tuple[Any, Any]]:
    members = _members(value)
    if members is value and len(members) > _MOST_ITEMS:
        return iter(())
    if isinstance(members, dict):
        return iter(members.items())
    return enumerate(members)


def _may_hold_generators(value: Any) -> bool:
    if isinstance(value, type | ModuleType | FunctionType | MethodType):
        return False
    return isinstance(value, _CONTAINERS) or bool(type(value).__dictoffset__)


def find_generators(env: Any) -> dict[str, _Path]:
    """The path to each random generator that an environment, its wrappers or its parts hold, nearest first."""
    found: dict[str, _Path] = {}
    seen = {id(env)}
    queue: deque[tuple[_Path, Any]] = deque([((), env)])
    if env.unwrapped is not env:  # First, so that the wrappers do not use up the search.
        seen.add(id(env.unwrapped))
        queue.appendleft((("unwrapped",), env.unwrapped))
    for _ in range(_MOST_OBJECTS):
        if not queue:
            break
        path, holder = queue.popleft()
        for key, value in _children(holder):
            if id(value) in seen:
                continue
            if isinstance(value, _GENERATORS) and not isinstance(value, random.SystemRandom):
                found[".".join(map(str, (*path, key)))] = (*path, key)
            elif _may_hold_generators(value):
                seen.add(id(value))
                queue.append(((*path, key), value))
    return found


def _generator_at(env: Any, path: _Path) -> Any:
    """None if the task has since put something else there."""
    value = env
    if path[0] == "unwrapped":
        value = env.unwrapped
        path = path[1:]
    try:
        for key in path:
            value = _members(value)[key]
    except (LookupError, TypeError):
        return None
    return value if isinstance(value, _GENERATORS) else None


def _get_state(generator: Any) -> Any:
    if isinstance(generator, random.Random):
        return generator.getstate()
    if isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    return generator.bit_generator.state


def _set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, random.Random):
        generator.setstate((state[0], tuple(state[1]), state[2]))
    elif isinstance(generator, np.random.RandomState):
        generator.set_state(state)
    else:
        generator.bit_generator.state = state


def _uses_only_np_random(env: Any) -> bool:
    """Gymnasium's own tasks never draw from the global generators, so none need be seeded and swapped in for them."""
    while type(env) in _PLAIN_WRAPPERS:
        env = env.env
    return type(env).__module__.startswith(_GYMNASIUM_TASKS)


def replay_attempts(origins: Iterable[State | None]) -> tuple[float, ...]:
    """For each try at a replay, the seconds that it may spend on repeating earlier resets. Few tasks need that."""
    has_earlier = any(origin and origin["resets"] > 1 for origin in origins)
    if has_earlier:
        return (0.0, _LONGEST_CATCH_UP)
    return (0.0,)


class Seeder:
    """Resets one environment reproducibly.

    Every episode has a seed, which the global generators start from. The environment's `reset` gets only the first,
    as Gymnasium asks, unless `every_episode` is set.

    Attributes:
        step: takes the task's `step` and an action, and calls it with this copy's global generators in place.
        origin: what a replay needs besides the episode's seed, or None if `reset` was given that. It holds the `seed`
            that `reset` last got, the number of `resets` since, and the states of the task's `generators` just before.
    """

    def __init__(self, env: Any, reset: Callable[[int | None], Any], *, every_episode: bool) -> None:
        self._env = env
        self._reset = reset
        self._every_episode = every_episode
        self._globals = GlobalRandom()
        self._needs_globals = not _uses_only_np_random(env)
        self.step: Callable[..., Any] = self._globals.step if self._needs_globals else operator.call
        self.origin: State | None = None
        self._seed = self._resets = 0
        self._paths: dict[str, _Path] = {}

    def first_reset(self, seed: int, prepare: Callable[[], None]) -> Any:
        """`prepare` is called just before the task's `reset`. Returns what that does."""

        def reset() -> Any:
            prepare()
            self._seed_spaces(seed)
            return self._reset(seed)

        self.origin = None
        self._seed = seed
        self._resets = 0
        return self._globals.start(seed, reset)

    def _seed_spaces(self, seed: int) -> None:
        """For a task that samples its own spaces, or uses `np_random` without passing its seed on."""
        task = self._env.unwrapped
        if isinstance(task, gymnasium.Env):
            task.np_random  # noqa: B018 (made on first use)
            for name in ("observation_space", "action_space"):
                space = getattr(task, name, None)
                if isinstance(space, gymnasium.Space):
                    space.seed(derive_seed(seed, name))

    def next_reset(self, seed: int, prepare: Callable[[], None]) -> Any:
        if self._every_episode:
            return self.first_reset(seed, prepare)
        return self._unseeded_reset(seed, prepare)

    def _unseeded_reset(self, seed: int, prepare: Callable[[], None]) -> Any:
        def reset() -> Any:
            prepare()
            return self._reset(None)

        if not self._resets:
            self._paths = find_generators(self._env)
        self._resets += 1
        generators = {name: _generator_at(self._env, path) for name, path in self._paths.items()}
        states = {name: _get_state(each) for name, each in generators.items() if each is not None}
        self.origin = {"seed": self._seed, "resets": self._resets, "generators": states}
        return self._globals.start(seed, reset) if self._needs_globals else reset()

    def reset_again(self, seed: int, prepare: Callable[[], None], origin: State | None, deadline: float) -> Any:
        """Go back to the start of the episode that had this seed and origin.

        A task may also count its resets, as one that walks through a data set does. Until the `deadline`, which is by
        `time.monotonic`, the resets in between are repeated for it.
        """
        if origin is None:
            return self.first_reset(seed, prepare)
        self.first_reset(origin["seed"], prepare)
        for _ in range(origin["resets"] - 1):
            if time.monotonic() > deadline:
                break
            self._globals.start(seed, lambda: self._reset(None))
        self._paths = find_generators(self._env)
        self._resets = origin["resets"] - 1
        for name in self._paths.keys() & origin["generators"].keys():
            _set_state(_generator_at(self._env, self._paths[name]), origin["generators"][name])
        return self._unseeded_reset(seed, prepare)
