"""Tables of algorithms, reward signals and engines. Ours and a user's are found in the same way, by name."""

import pkgutil
from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

from pydantic_core import PydanticCustomError

from gambol.core.errors import InputError, suggest
from gambol.core.imports import import_object

Entry = TypeVar("Entry")


class Table(Generic[Entry]):
    """A name is built in, or an installed package's entry point, or `module:Name`. Nothing is imported until asked for.

    Attributes:
        kind: what it holds, for messages.
        group: its entry-point group.
        built_in: the `module:Name` of each of ours.
    """

    def __init__(self, kind: str, group: str, built_in: Mapping[str, str], as_entry: Callable[[Any], Entry]) -> None:
        """`as_entry` takes what a name leads to, and raises `TypeError` if that has the wrong shape."""
        self.kind, self.group, self.built_in = kind, group, built_in
        self._as_entry = as_entry

    def installed(self) -> dict[str, str]:
        from importlib import metadata  # Slow to import, and few commands need it.

        found = metadata.entry_points(group=self.group)
        return {each.name: f"{each.module}:{each.attr}" for each in found if each.name not in self.built_in}

    def names(self) -> list[str]:
        return [*self.built_in, *self.installed()]

    def knows(self, name: str) -> bool:
        return name in self.built_in or ":" in name or name in self.installed()

    def find(self, name: str) -> Entry:
        if name in self.built_in:
            return self._as_entry(pkgutil.resolve_name(self.built_in[name]))
        if not self.knows(name):
            raise InputError(
                f"There is no {self.kind} {name!r}. {suggest(name, self.names())} For your own, write module:Name."
            )
        try:
            found = import_object(name if ":" in name else self.installed()[name])
        except InputError as error:
            raise InputError(f"The {self.kind} {name} cannot be loaded. {error}") from error
        try:
            return self._as_entry(found)
        except TypeError as error:
            raise InputError(f"The {self.kind} {name} cannot be used: {error}.") from None

    def find_for_setting(self, name: str) -> Entry:
        """`find` inside a validator, so that its error gets the setting's file and line."""
        try:
            return self.find(name)
        except InputError as error:
            raise PydanticCustomError("plug_in", "{message}", {"message": str(error)}) from error
