"""Import paths that an earlier release's docs used, and where their names are now."""

import pkgutil
import sys
from collections.abc import Mapping
from types import ModuleType
from typing import Any

_MOVED: dict[str, dict[str, str]] = {
    "gambol.training.filming": {
        "play": "gambol.evaluation.video:frames",
        "write_film": "gambol.evaluation.video:write_film",
    },
    "gambol.training.trial": {"Trial": "gambol.evaluation.setup:EvaluationSetup"},
    "gambol.worlds": {},
    "gambol.worlds.arenas": {},
    "gambol.worlds.arenas.kit": {},
    "gambol.worlds.arenas.kit.canvas": {"INK": "gambol.envs.arenas.kit.canvas:INK"},
}


class _MovedModule(ModuleType):
    def __init__(self, name: str, homes: Mapping[str, str]) -> None:
        super().__init__(name)
        self._homes = homes

    def __getattr__(self, name: str) -> Any:
        if name not in self._homes:
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        return pkgutil.resolve_name(self._homes[name])


def keep_released_paths() -> None:
    for name, homes in _MOVED.items():
        sys.modules[name] = _MovedModule(name, homes)
