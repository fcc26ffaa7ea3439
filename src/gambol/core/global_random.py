"""The global generators of `random`, NumPy and torch, which most home-made tasks draw from.

Each copy of an environment gets its own, swapped in around its calls. So copies neither disturb each other nor depend
on which process they share, and one episode can be replayed by itself.
"""

import contextlib
import itertools
import random
import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from gambol.core.seeds import derive_seed

Result = TypeVar("Result")

_numpy: Any = np.random  # Its stubs lack some of what is used here.

# Swapping `random` takes about as long as a light task's step, so it is kept up only for a task that draws from it.
# A copy is watched for that through its first episode, for at least and at most these steps.
_FEWEST_WATCHED, _MOST_WATCHED = 200, 5000


def _torch_generator() -> Any:
    """None unless torch has been imported, which a worker leaves to its environment."""
    return getattr(sys.modules.get("torch"), "default_generator", None)


def _get_states() -> dict[str, Any]:
    states: dict[str, Any] = {"random": random.getstate()}
    if generator := _torch_generator():
        states["torch"] = generator.get_state()
    return states


def _set_states(states: dict[str, Any]) -> None:
    if "random" in states:
        random.setstate(states["random"])
    if "torch" in states:
        _torch_generator().set_state(states["torch"])


def _changed(before: dict[str, Any], after: dict[str, Any]) -> set[str]:
    changed = {"random"} if before["random"] != after["random"] else set()
    if "torch" in before and not before["torch"].equal(after["torch"]):
        changed.add("torch")
    return changed


def seed_globals(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if generator := _torch_generator():
        generator.manual_seed(seed)


@contextlib.contextmanager
def seeded_globals(seed: int) -> Iterator[None]:
    """The caller's program gets its own streams back afterwards."""
    states, numpy_state = _get_states(), np.random.get_state(legacy=False)
    seed_globals(derive_seed(seed, "globals"))
    try:
        yield
    finally:
        _set_states(states)
        np.random.set_state(numpy_state)


@contextlib.contextmanager
def _entropy_from(seed: int) -> Iterator[None]:
    """Make a seed of None draw from `seed`, and not from the system.

    Many tasks hand reset's seed straight to `np.random.seed` or `default_rng`, though it is None after the first.
    """
    numbers = (derive_seed(seed, "entropy", count) for count in itertools.count())
    numpy_module = _numpy.bit_generator
    originals = numpy_module.randbits, random.seed, random.Random.seed

    def seed_method(self: random.Random, a: Any = None, version: int = 2) -> None:
        originals[2](self, next(numbers) if a is None else a, version)

    def seed_function(a: Any = None, version: int = 2) -> None:
        originals[1](next(numbers) if a is None else a, version)

    numpy_module.randbits, random.seed, random.Random.seed = lambda _: next(numbers), seed_function, seed_method  # type: ignore[method-assign]
    try:
        yield
    finally:
        numpy_module.randbits, random.seed, random.Random.seed = originals  # type: ignore[method-assign]


class GlobalRandom:
    """One copy's. They start afresh with each episode, so there is nothing of them to save."""

    def __init__(self) -> None:
        self._bit_generator = np.random.MT19937(0)
        self._own: dict[str, Any] = {}
        self._outside: dict[str, Any] = {}
        self._drawn_from: set[str] = set()
        self._watching, self._watched_steps, self._episode_has_ended = True, 0, False

    def start(self, seed: int, function: Callable[[], Result]) -> Result:
        """Call what makes or resets the environment, with the generators seeded."""
        outside, numpy_outside = _get_states(), _numpy.get_bit_generator()
        if self._outside:  # A task that draws very seldom was not caught at it in its first steps.
            self._drawn_from |= _changed(self._outside, outside)
        self._outside = outside
        self._episode_has_ended = self._watched_steps > 0
        _numpy.set_bit_generator(self._bit_generator)
        try:
            seed_globals(seed)
            with _entropy_from(seed):
                return function()
        finally:
            if self._watching or self._drawn_from:
                self._own = _get_states()
            _set_states(outside)
            _numpy.set_bit_generator(numpy_outside)

    def step(self, function: Callable[[Any], Result], action: Any) -> Result:
        """Call the environment's `step`."""
        numpy_outside = _numpy.get_bit_generator()
        _numpy.set_bit_generator(self._bit_generator)
        try:
            if self._watching:
                return self._watched(function, action)
            return self._swapped(function, action) if self._drawn_from else function(action)
        finally:
            _numpy.set_bit_generator(numpy_outside)

    def _watched(self, function: Callable[[Any], Result], action: Any) -> Result:
        self._watched_steps += 1
        self._watching = self._watched_steps < (_FEWEST_WATCHED if self._episode_has_ended else _MOST_WATCHED)
        outside, before = _get_states(), self._own
        _set_states(before)
        try:
            return function(action)
        finally:
            self._own = _get_states()
            self._drawn_from |= _changed(before, self._own)
            _set_states(outside)

    def _swapped(self, function: Callable[[Any], Result], action: Any) -> Result:
        """What was there is not put back, which halves the cost. Every copy brings its own."""
        _set_states({name: self._own[name] for name in self._drawn_from})
        try:
            return function(action)
        finally:
            if "random" in self._drawn_from:
                self._own["random"] = random.getstate()
            if "torch" in self._drawn_from:
                self._own["torch"] = _torch_generator().get_state()
