"""Making the player that a setting names: `keyboard`, `random`, `scripted`, a run, or `module:function`."""

from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np

from gambol.core.errors import InputError, nearest
from gambol.core.seeds import generator
from gambol.core.world import Scripted, World
from gambol.evaluation.keyboard import KeyboardPlayer
from gambol.policy.players import FunctionPlayer, Player, PolicyPlayer, RandomPlayer, ScriptedPlayer
from gambol.storage.run_folder import find_checkpoint
from gambol.storage.trust import load_trusted

_BUILT_IN = ("keyboard", "random", "scripted")


def is_run(source: str) -> bool:
    return source not in _BUILT_IN and (":" not in source[2:] or Path(source).exists())


def build_player(
    source: str, name: str, world: World, *, slowness: float | None = None, rng: np.random.Generator | None = None
) -> Player:
    """What a behaviour's `player` setting names. Without a `slowness` for a person, a stand-in takes the keyboard.

    A run's policy samples its actions if it is given `rng`.
    """
    spec = world.specs[name]
    if source == "keyboard" and slowness is not None:
        return KeyboardPlayer(name, spec, world, world.keys if isinstance(world, Scripted) else {}, slowness)
    if source in ("scripted", "keyboard") and isinstance(world, Scripted) and world.has_expert:
        return ScriptedPlayer(name, spec, world)
    if source in ("keyboard", "random"):
        return RandomPlayer(name, spec, generator(0, name))
    if source == "scripted":
        raise InputError(f"There is no scripted player for {name!r}. Some arenas have one, when they have no wrappers.")
    if not is_run(source):
        return FunctionPlayer(name, spec, source)
    if not Path(source).expanduser().exists() and (meant := nearest(source, _BUILT_IN, 0.75)):
        raise InputError(f"There is no run at {source}. Did you mean {meant!r}?")
    policies = load_trusted(find_checkpoint(Path(source).expanduser()))
    policy = policies.get(name) or next(iter(policies.values()))
    player = PolicyPlayer(policy, rng, spec)
    if not player.spec.fits(spec) or (name not in policies and len(policies) > 1):
        raise InputError(f"The run {source} has no policy for behavior {name!r}, which has {spec}.")
    player.name = name
    return player


def stand_ins(sources: Mapping[str, str], world: World) -> dict[str, Player]:
    """The players of the behaviours that are not trained, for scoring the others."""
    if sources.keys() - world.specs.keys():
        world.reset(0)  # Unity names its behaviours only once it has begun.
    return {name: build_player(source, name, world) for name, source in sources.items() if name in world.specs}


def opposition(
    source: str, fixed: Mapping[str, str], world: World, rng: np.random.Generator | None = None
) -> dict[str, Player]:
    """`source` as the player of every behaviour. Where a run has no policy, the `fixed` stay."""
    trained: Collection[str] = world.specs
    if fixed and is_run(source) and Path(source).expanduser().exists():
        trained = find_checkpoint(Path(source).expanduser()).manifest["behaviors"]
    sources = {name: source if name in trained else fixed.get(name, source) for name in world.specs}
    return {name: build_player(each, name, world, rng=rng) for name, each in sources.items()}
