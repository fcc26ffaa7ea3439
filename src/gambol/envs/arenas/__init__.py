"""Built-in tasks, vectorised in NumPy over their agents."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from gambol.core.errors import InputError, suggest
from gambol.core.imports import import_object

if TYPE_CHECKING:
    from gambol.envs.arenas.arena import Arena

# The module that holds each, and what it is for.
_LISTINGS = {
    "Ball": ("ball", "Tilt a cube to keep a ball on it."),
    "BallHard": ("ball", "The same in gusts, without seeing the ball's speed. It needs stacking or memory."),
    "BitFlip": ("bit_flip", "Match a row of bits. It needs hindsight."),
    "GridWorld": ("grid_world", "Reach the marker that a goal names, by camera, with masks."),
    "Hallway": ("hallway", "See a symbol, then find it again. It needs memory."),
    "FoodCollector": ("food_collector", "Five agents compete for food, by rays or camera, with hybrid actions."),
    "Bouncer": ("bouncer", "Jump at a target, deciding only on landing."),
    "PushBlock": ("push_block", "Push a block into the goal."),
    "WallJump": ("wall_jump", "Cross a wall, from a block if it is tall. Two behaviours and a curriculum."),
    "Pyramids": ("pyramids", "Find a switch, then the pyramid that it raises. It needs curiosity or demonstrations."),
    "Reacher": ("reacher", "Keep a two-link arm's hand in a circling goal."),
    "Tennis": ("tennis", "Win points with a racket. Two teams, for self-play."),
    "Soccer": ("soccer", "Two a side, rewarded as teams. For POCA with self-play."),
    "CooperativePushBlock": ("cooperative_push_block", "Three agents move blocks that need up to three. For POCA."),
    "Sacrifice": ("sacrifice", "The door opens only once one of three has given itself up. It needs POCA."),
    "Crawler": ("crawler", "Walk four legs to a target. It needs the mujoco extra."),
}
ARENAS = {f"arena/{name}": summary for name, (_, summary) in _LISTINGS.items()}


def make_arena(name: str, areas: int | None = None, settings: Mapping[str, Any] | None = None) -> "Arena":
    """A built-in arena, or a user's own `module:Task`."""
    from gambol.envs.arenas.arena import Arena
    from gambol.envs.arenas.kit.task import Task

    if name in ARENAS:
        short = name.removeprefix("arena/")
        kind = import_object(f"gambol.envs.arenas.{_LISTINGS[short][0]}:{short}")
    elif ":" not in name or not (isinstance(kind := import_object(name), type) and issubclass(kind, Task)):
        raise InputError(f"There is no arena {name!r}. {suggest(name, ARENAS)}")
    return Arena(name, kind, areas, settings)


def register_arenas() -> None:
    """Make `gymnasium.make("arena/Ball")` work."""
    import gymnasium

    for name in ARENAS.keys() - gymnasium.registry.keys():
        gymnasium.register(name, "gambol.envs.adapters.env:arena_env", kwargs={"name": name})
