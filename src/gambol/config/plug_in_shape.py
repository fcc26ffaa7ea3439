"""Checking a user's class as soon as it is named, so that nothing in it is silently ignored or misused."""

import inspect
import logging
from collections.abc import Iterator
from types import CodeType
from typing import Any

from gambol.config.fields import Section
from gambol.core.errors import suggest

log = logging.getLogger(__name__)

_DECLARATIONS = ("Settings", "defaults", "actions")
_PYTHONS_OWN = ("_abc_impl",)


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith("gambol.")


def require_shape(found: Any, settings: type[Section], bases: str) -> None:
    """Raise `TypeError` unless it is a complete subclass of one of `bases`, whose `Settings` extend `settings`."""
    ancestors = found.__mro__ if isinstance(found, type) else ()
    base: Any = next((each for each in ancestors if _is_ours(each) and hasattr(each, "Settings")), None)
    if base is None or not issubclass(base.Settings, settings):
        raise TypeError(f"it must be a subclass of {bases}")
    if base is found and not inspect.isabstract(found):
        return
    if base.Settings not in getattr(found.Settings, "__mro__", ()):
        raise TypeError("its Settings must be a subclass of its base class's Settings")
    for name in found.Settings.model_fields.keys() - base.Settings.model_fields.keys():
        if hasattr(base.Settings, name):
            raise TypeError(f"Gambol uses the name {name!r}, so its setting needs another")
    if inspect.isabstract(found):
        raise TypeError(f"it lacks the method {min(found.__abstractmethods__)}")
    for name in _own_members(found):
        if name == "__init__":
            raise TypeError("it has an __init__. Set its attributes in `build` or, in an engine, in `make_world`")
        is_special = name.startswith("__") or name in _PYTHONS_OWN
        if hasattr(base, name) and not is_special and name not in (*base.overridable, *_DECLARATIONS):
            raise TypeError(f"it replaces Gambol's own {name!r}. It may override only {', '.join(base.overridable)}")


def _own_members(kind: type) -> dict[str, Any]:
    """What the user's classes define, in so far as it comes before ours."""
    members: dict[str, Any] = {}
    for each in kind.__mro__:
        if _is_ours(each):
            break
        members = vars(each) | members
    return members


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def warn_of_likely_mistakes(kind: Any, label: str) -> None:
    _warn_of_unused_methods(kind, label)
    _warn_of_redeclared_settings(kind, label)


def _warn_of_redeclared_settings(kind: Any, label: str) -> None:
    """Gambol goes on reading such a setting for its own purpose, which may not be the user's."""
    ours = next(each for each in kind.Settings.__mro__ if _is_ours(each))
    own_classes = [each for each in kind.Settings.__mro__ if issubclass(each, ours) and not _is_ours(each)]
    declared = {name for each in own_classes for name in inspect.get_annotations(each)}
    for name in sorted(declared & ours.model_fields.keys()):
        log.warning(
            f"{label} declares the setting {name!r}, which Gambol reads too: {ours.model_fields[name].description} "
            "If yours means something else, rename it. To change only an algorithm's default, use `defaults`."
        )


def _warn_of_unused_methods(kind: Any, label: str) -> None:
    """A method that neither Gambol nor the class itself calls is most likely misspelt, or is another base class's."""
    used = set(kind.overridable)
    own_classes = [each for each in kind.__mro__ if not _is_ours(each)]
    for member in (member for each in own_classes for member in vars(each).values()):
        function = inspect.unwrap(getattr(member, "fget", None) or getattr(member, "__func__", member))
        if inspect.isfunction(function):
            used.update(_names_in(function.__code__))
    for name, member in _own_members(kind).items():
        if inspect.isfunction(member) and name not in used and not name.startswith("_"):
            log.warning(f"{label} has a method {name!r} that is never called. {suggest(name, kind.overridable)}")
