"""Finding the objects that a config names as `module:name`."""

import contextlib
import importlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from traceback import walk_tb
from types import ModuleType
from typing import Any

from gambol.core.errors import GambolError, InputError, suggest

_LIBRARIES = ("gambol", "numpy", "pydantic", "torch")


def users_line(error: BaseException) -> str:
    """Such as ` at task.py, line 3`: the innermost place in the traceback that is not in Gambol or what it uses."""
    places = [(frame.f_globals.get("__name__", ""), frame, line) for frame, line in walk_tb(error.__traceback__)]
    for module, frame, line in reversed(places):
        package = module.partition(".")[0]
        if package not in _LIBRARIES and package not in sys.stdlib_module_names:
            return f" at {frame.f_code.co_filename}, line {line}"
    return ""


@contextlib.contextmanager
def blaming_users_code(label: str) -> Iterator[None]:
    """Report a failure as that of the plug-in which `label` names, with its file and line."""
    try:
        yield
    except GambolError:
        raise
    except Exception as error:
        raise InputError(f"{label} failed with {error!r}{users_line(error)}. --debug shows more.") from error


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
        raise InputError(f"Importing {name!r} failed with {error!r}{users_line(error)}.") from error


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
