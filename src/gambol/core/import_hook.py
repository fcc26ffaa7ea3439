"""Acting when a module is imported, so that the arenas can be registered with Gymnasium whichever is imported first.

Gymnasium has no entry points for this. Importing it takes about eight times as long as `import gambol`, and wrapt, the
library for such hooks, about four times.
"""

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class _Finder:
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
        sys.meta_path.insert(0, _Finder(name, action))
