"""The table of engines. Each entry is an `Engine` class in its own folder under `envs/`."""

from typing import Any

from gambol.config.fields import Section
from gambol.config.plug_in_shape import require_shape
from gambol.config.tables import Table


class EngineConfig(Section):
    """An engine's own settings, which a config gives under `env.kwargs`."""


def _as_engine(found: Any) -> Any:
    require_shape(found, EngineConfig, "gambol.extend.Engine")
    return found


# In the order in which they are asked whether they recognise an environment.
ENGINES = Table(
    "engine",
    "gambol.engines",
    {
        "godot": "gambol.envs.godot.engine:GodotEngine",
        "unity": "gambol.envs.unity.engine:UnityEngine",
        "arena": "gambol.envs.arenas.engine:ArenaEngine",
        "gymnasium": "gambol.envs.gymnasium.engine:GymnasiumEngine",
    },
    _as_engine,
)
