"""Whatever answers a behaviour's decisions when nothing is being learned."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import numpy as np

from gambol.core.errors import InputError
from gambol.core.imports import import_object
from gambol.core.seeds import generator
from gambol.core.spaces import Codec, row_of
from gambol.core.specs import BehaviorSpec
from gambol.core.steps import Actions
from gambol.core.world import World
from gambol.experience.episodes import Turn
from gambol.learning.off_policy import random_actions
from gambol.networks.distributions import ActionScale
from gambol.networks.policy import Policy
from gambol.networks.recall import Recall
from gambol.storage.loading import load_policies
from gambol.storage.run_folder import find_checkpoint
from gambol.training.keyboard import KeyboardPlayer
from gambol.worlds.arenas.arena import Arena
from gambol.worlds.arenas.kit.task import Task


class Player(Protocol):
    name: str
    spec: BehaviorSpec

    def act(self, turn: Turn) -> Actions: ...


class PolicyPlayer:
    """With a memory of its own, so it disturbs nothing else that uses the policy. It samples if given `rng`."""

    def __init__(self, policy: Policy, rng: np.random.Generator | None = None) -> None:
        self.name, self.spec = policy.name, policy.spec
        self._policy, self._rng, self.recall = policy, rng, Recall(policy.view)

    def act(self, turn: Turn) -> Actions:
        seen = self.recall.see(turn.rows.observations, turn.slots, turn.ages)
        decision = self._policy.decide(seen, turn.rows.mask, self._rng)
        self.recall.remember(turn.slots, seen, decision.actions, decision.memory)
        return decision.actions


class RandomPlayer:
    def __init__(self, name: str, spec: BehaviorSpec, rng: np.random.Generator) -> None:
        self.name, self.spec, self.rng = name, spec, rng
        self._scale = ActionScale.of(spec.actions, 1.0)

    def act(self, turn: Turn) -> Actions:
        actions = random_actions(self.spec.actions, turn, self.rng)
        return Actions(self._scale.apply(actions.continuous), actions.discrete)


class ScriptedPlayer:
    def __init__(self, name: str, arena: Arena) -> None:
        self.name, self.spec, self._arena = name, arena.specs[name], arena

    def act(self, turn: Turn) -> Actions:
        return self._arena.expert(turn.rows.ids)


class FunctionPlayer:
    """A user's function from one observation, as the sensors have it, to one action."""

    def __init__(self, name: str, spec: BehaviorSpec, reference: str) -> None:
        self.name, self.spec, self._reference = name, spec, reference
        self._function, self._codec = import_object(reference), Codec.of(replace(spec, spaces=None))
        if spec.spaces:
            self._codec = Codec(self._codec.observation_space, Codec.of(spec).action_space, spec.sensors)

    def act(self, turn: Turn) -> Actions:
        seen = turn.rows.observations
        batch = seen[0] if len(seen) == 1 else {f"obs_{index}": each for index, each in enumerate(seen)}
        try:
            answers = [
                self._codec.encode_actions(self._function(row_of(batch, row)), 1) for row in range(len(turn.rows))
            ]
        except Exception as error:
            raise InputError(
                f"The player {self._reference} failed with {error!r}. It must take an observation, and give an action "
                f"in {self._codec.action_space}."
            ) from error
        return Actions(*map(np.concatenate, zip(*answers, strict=True)))


def build_player(
    source: str, name: str, world: World, *, slowness: float | None = None, rng: np.random.Generator | None = None
) -> Player:
    """What a behaviour's `player` setting names. Without a `slowness` for a person, a stand-in takes the keyboard.

    A run's policy samples its actions if it is given `rng`.
    """
    spec, arena = world.specs[name], getattr(world, "inner", world)
    scripted = isinstance(arena, Arena) and type(arena.task).expert is not Task.expert
    if source == "keyboard" and slowness is not None:
        return KeyboardPlayer(name, spec, world, arena.task.keys if isinstance(arena, Arena) else {}, slowness)
    if source in ("scripted", "keyboard") and scripted and isinstance(arena, Arena):
        return ScriptedPlayer(name, arena)
    if source in ("keyboard", "random"):
        return RandomPlayer(name, spec, generator(0, name))
    if source == "scripted":
        raise InputError(f"There is no scripted player for {name!r}. Some arenas have one, when they have no wrappers.")
    if ":" in source[2:] and not Path(source).exists():
        return FunctionPlayer(name, spec, source)
    policies = load_policies(find_checkpoint(Path(source).expanduser()), trust=True)
    policy = policies.get(name) or next(iter(policies.values()))
    if not policy.spec.fits(spec) or (name not in policies and len(policies) > 1):
        raise InputError(f"The run {source} has no policy for behavior {name!r}, which has {spec}.")
    player = PolicyPlayer(policy, rng)
    player.name = name
    return player


def stand_ins(sources: Mapping[str, str], world: World) -> dict[str, Player]:
    """The players of the behaviours that are not trained, for scoring the others."""
    if sources.keys() - world.specs.keys():
        world.reset(0)  # Unity names its behaviours only once it has begun.
    return {name: build_player(source, name, world) for name, source in sources.items() if name in world.specs}


def opposition(
    source: str, performers: Mapping[str, str], world: World, rng: np.random.Generator | None = None
) -> dict[str, Player]:
    """`source` as the player of every behaviour that has none of its own."""
    return {name: build_player(performers.get(name, source), name, world, rng=rng) for name in world.specs}
