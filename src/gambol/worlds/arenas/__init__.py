"""Built-in tasks, vectorised in NumPy over their agents."""

import inspect
from collections.abc import Mapping
from typing import Any, NamedTuple

from gambol.core.errors import InputError, suggest
from gambol.core.imports import import_object
from gambol.core.world import World


class Listing(NamedTuple):
    entry_point: str
    summary: str


ARENAS = {
    "arena/Ball": Listing("gambol.worlds.arenas.ball:Ball", "Tilt a platform to keep a ball on it. Best: 100."),
    "arena/BitFlip": Listing("gambol.worlds.arenas.bit_flip:BitFlip", "Match a row of bits. It needs hindsight."),
}


def make_arena(name: str, areas: int | None = None, parameters: Mapping[str, Any] | None = None) -> World:
    if name not in ARENAS:
        raise InputError(f"There is no arena {name!r}. {suggest(name, ARENAS)}")
    arena = import_object(ARENAS[name].entry_point)
    known = [key for key in inspect.signature(arena).parameters if key != "areas"]
    for key in parameters or {}:
        if key not in known:
            raise InputError(f"{name} has no parameter {key!r}. {suggest(key, known)}")
    world: World = arena(**({} if areas is None else {"areas": areas}), **(parameters or {}))
    return world


def register_arenas() -> None:
    """Make `gymnasium.make("arena/Ball")` work."""
    import gymnasium

    for name in ARENAS.keys() - gymnasium.registry.keys():
        gymnasium.register(name, "gambol.worlds.adapters.env:arena_env", kwargs={"name": name})
