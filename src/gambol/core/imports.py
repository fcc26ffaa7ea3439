"""Finding the objects that a config names as `module:name`."""

import importlib
import os
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from gambol.core.errors import InputError, suggest


def import_module(name: str) -> ModuleType:
    """Import a user's module, looking in the working directory too."""
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
        importlib.invalidate_caches()
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise InputError(
            f"Cannot import {name!r}: {error}. Install it, or run from the folder that holds it."
        ) from error
    except Exception as error:
        raise InputError(f"Importing {name!r} failed with {error!r}. --debug shows where.") from error


def import_extra(name: str, extra: str, purpose: str) -> Any:
    """A package that only one of Gambol's extras installs."""
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    try:
        return importlib.import_module(name)
    except ImportError:
        raise InputError(f"{purpose} needs the {name} package. Install Gambol's {extra} extra.") from None


def create(reference: str) -> Any:
    """Call the class or function named `module:name`, with no arguments."""
    maker = import_object(reference)
    try:
        return maker()
    except Exception as error:
        raise InputError(
            f"Creating {reference} with no arguments failed with {error!r}. Give its arguments defaults."
        ) from error


def import_object(reference: str) -> Any:
    """The object named `module:name` or `module.name`."""
    module, _, name = reference.partition(":") if ":" in reference else reference.rpartition(".")
    if not module or not name:
        raise InputError(f"{reference!r} does not name an object. Write it as module:name.")
    found: Any = import_module(module)
    for part in name.split("."):
        if not hasattr(found, part):
            public = [known for known in getattr(found, "__all__", dir(found)) if not known.startswith("_")]
            raise InputError(f"{module!r} has nothing named {name!r}. {suggest(part, public)}")
        found = getattr(found, part)
    return found


class _Lookout:
    def __init__(self, name: str, action: Callable[[], None]) -> None:
        self._name, self._action = name, action

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != self._name:
            return None
        others = (
            each.find_spec(name, path) for each in sys.meta_path if each is not self and hasattr(each, "find_spec")
        )
        if (spec := next(filter(None, others), None)) and spec.loader:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_act(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name:
                    self._action()

            loader.exec_module = execute_and_act
        return spec


def when_imported(name: str, action: Callable[[], None]) -> None:
    """Act now if a module has been imported, or else as soon as it is."""
    if name in sys.modules:
        action()
    else:
        sys.meta_path.insert(0, _Lookout(name, action))
