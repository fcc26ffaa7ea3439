"""Sending a worker what it is to run, with the tasks that the user's script has registered.

The bytes go to our own workers, and never into a file.
"""

import contextlib
import importlib
import pickle
import sys
import warnings
from collections.abc import Callable
from typing import Any

import cloudpickle

from gambol.core.errors import InputError

_REGISTRIES = (("gymnasium", "registry"), ("pettingzoo", "aec_registry"), ("pettingzoo", "parallel_registry"))


def _registrations() -> list[tuple[str, str, str, bytes]]:
    """Each is pickled separately, so that one which cannot be pickled affects only a worker that needs it."""
    found = []
    for package, registry in _REGISTRIES:
        for name, spec in getattr(sys.modules.get(package), registry, {}).items():
            if not str(getattr(spec, "entry_point", "")).startswith("pettingzoo."):  # Spares importing it.
                with contextlib.suppress(Exception):
                    found.append((package, registry, name, cloudpickle.dumps(spec)))
    return found


def packed(name: str, maker: Callable[..., Any]) -> bytes:
    try:
        return pickle.dumps((cloudpickle.dumps(maker), _registrations()))
    except Exception as error:
        raise InputError(
            f"{name} cannot be sent to worker processes ({error}). Build the environment inside a "
            "plain function, or set env.workers to 0."
        ) from error


def unpacked(data: bytes) -> Any:
    maker, registrations = pickle.loads(data)
    maker = pickle.loads(maker)
    # A package that is imported later registers its tasks again.
    warnings.filterwarnings("ignore", ".*Overriding environment")
    for package, registry, name, spec in registrations:
        with contextlib.suppress(Exception):
            getattr(importlib.import_module(package), registry)[name] = pickle.loads(spec)
    return maker
