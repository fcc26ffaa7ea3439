"""Gambol trains agents for games and simulations."""

import importlib
from typing import TYPE_CHECKING, Any

from gambol.core.errors import GambolError, InputError
from gambol.core.import_hook import when_imported
from gambol.core.version import VERSION as __version__
from gambol.envs.arenas import register_arenas
from gambol.released_paths import keep_released_paths

if TYPE_CHECKING:
    from gambol.api import evaluate, export, read_demonstrations, train, write_demonstrations
    from gambol.buffers.demonstrations.data import Demonstrations
    from gambol.evaluation.scores import Evaluation
    from gambol.experiments.comparison import Comparison
    from gambol.experiments_api import Study, compare, sweep, tune
    from gambol.loading import load
    from gambol.policy.policy import Distribution, Policy
    from gambol.training.callback import Callback, Episode, Progress
    from gambol.training.conclusion import Run

__all__ = [
    "Callback",
    "Comparison",
    "Demonstrations",
    "Distribution",
    "Episode",
    "Evaluation",
    "GambolError",
    "InputError",
    "Policy",
    "Progress",
    "Run",
    "Study",
    "__version__",
    "compare",
    "evaluate",
    "export",
    "load",
    "read_demonstrations",
    "sweep",
    "train",
    "tune",
    "write_demonstrations",
]

# Imported on first use, so that environment workers and `gambol --help` never load torch.
_HOMES = {
    **dict.fromkeys(["evaluate", "export", "read_demonstrations", "train", "write_demonstrations"], "gambol.api"),
    **dict.fromkeys(["Study", "compare", "sweep", "tune"], "gambol.experiments_api"),
    "Comparison": "gambol.experiments.comparison",
    "load": "gambol.loading",
    "Demonstrations": "gambol.buffers.demonstrations.data",
    **dict.fromkeys(["Distribution", "Policy"], "gambol.policy.policy"),
    **dict.fromkeys(["Callback", "Episode", "Progress"], "gambol.training.callback"),
    "Evaluation": "gambol.evaluation.scores",
    "Run": "gambol.training.conclusion",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'gambol' has no attribute {name!r}")
        return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__


when_imported("gymnasium", register_arenas)
keep_released_paths()
