"""Making the player that a setting names: `keyboard`, `random`, `scripted`, a run, or `module:function`."""

from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np

from gambol.core.errors import InputError, nearest
from gambol.core.seeds import generator
from gambol.core.world import Interactive, Scripted, World
from gambol.evaluation.keyboard import KeyboardPlayer
from gambol.policy.onnx_policy import OnnxPolicy
from gambol.policy.players import FunctionPlayer, Player, PolicyPlayer, RandomPlayer, ScriptedPlayer
from gambol.policy.policy import Policy
from gambol.storage.run_folder import find_checkpoint
from gambol.storage.trust import load_trusted

_BUILT_IN = ("keyboard", "random", "scripted")


def is_run(source: str) -> bool:
    return source not in _BUILT_IN and (":" not in source[2:] or Path(source).exists())


def is_model(path: Path) -> bool:
    return path.suffix.lower() == ".onnx" and not path.is_dir()


def policies_at(path: Path) -> dict[str, Policy]:
    """Those of a run, a checkpoint or an ONNX file."""
    if not is_model(path):
        return load_trusted(find_checkpoint(path))
    policy = OnnxPolicy.read(path)
    return {policy.name: policy}


def build_player(
    source: str, name: str, world: World, *, slowness: float | None = None, rng: np.random.Generator | None = None
) -> Player:
    """The player that `source` names. Without `slowness`, `keyboard` falls back to a scripted or random player.

    A run's policy samples its actions if it is given `rng`.
    """
    spec = world.specs[name]
    has_own_window = isinstance(world, Interactive) and world.reads_keyboard()
    if source == "keyboard" and slowness is not None and not has_own_window:
        keys = world.keys if isinstance(world, Scripted) else {}
        return KeyboardPlayer(name, spec, world, keys, slowness)
    if source in ("scripted", "keyboard") and isinstance(world, Scripted) and world.has_expert:
        return ScriptedPlayer(name, spec, world)
    if source in ("keyboard", "random"):
        return RandomPlayer(name, spec, generator(0, name))
    if source == "scripted":
        raise InputError(f"There is no scripted player for {name!r}. Some arenas have one, when they have no wrappers.")
    if not is_run(source):
        return FunctionPlayer(name, spec, source)
    path = Path(source).expanduser()
    if not path.exists():
        meant = nearest(source, _BUILT_IN, 0.75)
        if meant:
            raise InputError(f"There is no run at {source}. Did you mean {meant!r}?")
    policies = policies_at(path)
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
    """`source` as the player of every behaviour. One that a run has no policy for keeps its `fixed` player."""
    trained: Collection[str] = world.specs
    if fixed and is_run(source) and Path(source).expanduser().exists():
        trained = policies_at(Path(source).expanduser())
    players = {}
    for name in list(world.specs):
        own_source = source if name in trained else fixed.get(name, source)
        players[name] = build_player(own_source, name, world, rng=rng)
    return players
