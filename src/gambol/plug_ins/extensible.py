"""The base of the classes that users subclass."""

import contextlib
import inspect
from abc import ABC
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from torch import nn

from gambol.config.fields import Section
from gambol.config.plug_in_shape import warn_of_likely_mistakes
from gambol.core.errors import InputError
from gambol.core.global_random import seeded_globals
from gambol.core.imports import blaming_users_code
from gambol.core.seeds import derive_seed
from gambol.core.types import State
from gambol.networks.weights import load_weights, weights_of
from gambol.plug_ins.attributes import Weights, capture, find_weights, restored


class Extensible(ABC):
    """A subclass's *own* attributes are the public ones that it sets in `build` or later. Checkpoints keep them."""

    overridable: ClassVar[tuple[str, ...]]

    def __init__(self, label: str, seed: int, *, threaded: bool) -> None:
        """`label` names it in messages."""
        self._label, self._globals_seed = label, seed
        self._is_plug_in = not type(self).__module__.startswith("gambol.")
        self._seeds_globals = self._is_plug_in and not threaded  # They are shared with the other thread.
        self._calls = 0
        self._given: set[str] = set()

    def build(self) -> None:  # noqa: B027 (optional)
        """Make your networks and other state, as attributes. Override this, and not `__init__`.

        It is called once, before training or a resume. Checkpoints keep each attribute whose name does not start with
        an underscore. A name that Gambol uses is refused.
        """

    def _run_build(self) -> None:
        warn_of_likely_mistakes(type(self), self._label)
        self._given = set(vars(self))
        given = dict(vars(self))
        with self._own_code():
            self.build()
        replaced = {name for name, value in given.items() if name != "_calls" and getattr(self, name) is not value}
        added = vars(self).keys() - given.keys()
        if taken := replaced | (added & self._reserved_names()):
            raise InputError(f"{self._label} sets self.{min(taken)}, which Gambol uses. Choose another name.")
        self._own_state()  # Better to fail now than at the first checkpoint.

    @classmethod
    def _reserved_names(cls) -> set[str]:
        """What Gambol's base classes define, or declare and set after `build`."""
        ours = [each for each in cls.__mro__ if each.__module__.startswith("gambol.")]
        return {name for each in ours for name in (*vars(each), *inspect.get_annotations(each))} - set(cls.overridable)

    def _own_code(self) -> contextlib.AbstractContextManager[None]:
        """Around calls to a subclass's methods."""
        return self._as_plug_in() if self._is_plug_in else contextlib.nullcontext()

    @contextlib.contextmanager
    def _as_plug_in(self) -> Iterator[None]:
        """The global generators start afresh with each call, so there is nothing of them to save."""
        self._calls += 1
        with contextlib.ExitStack() as stack:
            stack.enter_context(blaming_users_code(self._label))
            if self._seeds_globals:
                stack.enter_context(seeded_globals(derive_seed(self._globals_seed, self._calls)))
            yield

    def _own_attributes(self) -> dict[str, Any]:
        own = {}
        for name, value in vars(self).items():
            is_constant = isinstance(value, Section | type) or inspect.isroutine(value)
            if self._is_plug_in and not (name in self._given or name.startswith("_") or is_constant):
                own[name] = value
        return own

    def _own_weights(self) -> dict[str, Weights]:
        return {key: each for name, value in self._own_attributes().items() for key, each in find_weights(name, value)}

    def _own_state(self) -> State:
        """Weights are kept under `networks`, for `--initialize-from`."""
        if not self._is_plug_in:
            return {}
        weights, values = self._own_weights(), {}
        for name, value in self._own_attributes().items():
            try:
                if name not in weights:
                    values[name] = capture(value)
            except TypeError as error:
                raise InputError(
                    f"{self._label} has {error} in self.{name}, which a checkpoint cannot hold. Give that class "
                    f"`state` and `restore` methods or, if it never changes, call the attribute _{name}."
                ) from None
        networks = {name: weights_of(_as_module(each)) for name, each in weights.items()}
        return {"own": {"calls": self._calls, "networks": list(networks), "values": values}, "networks": networks}

    def _restore_own(self, state: State) -> None:
        if not self._is_plug_in:
            return
        self._calls, values = state["own"]["calls"], state["own"]["values"]
        for name, saved in values.items():
            try:
                setattr(self, name, restored(saved, getattr(self, name, None)))
            except TypeError as error:
                raise InputError(f"{self._label} cannot be resumed, because self.{name} held {error}.") from None
        for name, saved in values.items():
            # Two attributes that start as one array may have parted since.
            if isinstance(saved, np.ndarray) and not np.array_equal(saved, getattr(self, name), equal_nan=True):
                setattr(self, name, saved.copy())
        weights = self._own_weights()
        for name in state["own"]["networks"]:
            if name not in weights:
                raise InputError(f"The checkpoint has weights in self.{name}, and {self._label} makes none in `build`.")
            load_weights(_as_module(weights[name]), state["networks"][name])


def _as_module(weights: Weights) -> nn.Module:
    if isinstance(weights, nn.Module):
        return weights
    holder = nn.Module()
    holder.register_buffer("value", weights.data)
    return holder
