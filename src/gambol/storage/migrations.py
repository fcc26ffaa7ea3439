"""Upgrading checkpoints as they are read. The files stay as they were written.

A change to what is stored adds a `Migration` here, which raises `FORMAT`, and a fixture that the old code wrote.
"""

from collections.abc import Callable
from typing import NamedTuple

from gambol.config.stored import with_format_1_defaults
from gambol.core.types import State


class Migration(NamedTuple):
    """Pure functions from one format to the next, for the manifest and for each part."""

    manifest: Callable[[State], State]
    policies: Callable[[State], State]
    training: Callable[[State], State]


def _unchanged(state: State) -> State:
    return state


def _manifest_1(manifest: State) -> State:
    return manifest | {"config": with_format_1_defaults(manifest["config"])}


def _world_1(world: State | None) -> State | None:
    """PettingZoo's roster numbered every agent that it had ever met."""
    if not world:
        return world
    if "inner" in world:
        return world | {"inner": _world_1(world["inner"])}
    if "shards" in world:
        return world | {"shards": [*map(_world_1, world["shards"])]}
    if "roster" not in world:
        return world
    numbers = {name: number for number, name in enumerate(world["roster"])}
    copies = [copy | {"origin": None, "guests": numbers} for copy in world["copies"]]
    return world | {"roster": {"listed": world["roster"], "behaviors": []}, "copies": copies}


def _training_1(training: State) -> State:
    behaviors = {name: each | {"counted": each["steps"]} for name, each in training["behaviors"].items()}
    return training | {"behaviors": behaviors, "world": _world_1(training["world"])}


MIGRATIONS = (Migration(_manifest_1, _unchanged, _training_1),)  # The first is from format 1.
FORMAT = len(MIGRATIONS) + 1


def migrate(kind: str, state: State, written_in: int) -> State:
    """`kind` is `manifest`, or the name of a part."""
    for migration in MIGRATIONS[written_in - 1 :]:
        state = getattr(migration, kind, _unchanged)(state)
    return state
