"""Whatever answers a behaviour's decisions when nothing is being learned."""

import contextlib
import inspect
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import numpy as np

from gambol.algorithms.off_policy.driver import random_actions
from gambol.buffers.episodes import Turn
from gambol.core.errors import InputError, nearest
from gambol.core.imports import import_object
from gambol.core.seeds import generator
from gambol.core.spaces import Codec, Interpretation, reinterpret, row_of
from gambol.core.specs import BehaviorSpec
from gambol.core.steps import Actions
from gambol.core.world import World
from gambol.envs.arenas.arena import Arena
from gambol.envs.arenas.kit.task import Task
from gambol.evaluation.keyboard import KeyboardPlayer
from gambol.networks.distributions import ActionScale
from gambol.policy.agent_memory import AgentMemory
from gambol.policy.policy import Policy
from gambol.storage.run_folder import find_checkpoint
from gambol.storage.trust import load_trusted

_BUILT_IN = ("keyboard", "random", "scripted")


class Player(Protocol):
    name: str
    spec: BehaviorSpec

    def act(self, turn: Turn) -> Actions: ...


class PolicyPlayer:
    """With a memory of its own, so it disturbs nothing else that uses the policy. It samples if given `rng`.

    `spec` is the world's, where that takes the same spaces for other sensors than the policy did.
    """

    def __init__(
        self, policy: Policy, rng: np.random.Generator | None = None, spec: BehaviorSpec | None = None
    ) -> None:
        self.name, self.spec, self._convert = policy.name, policy.spec, None
        if spec and spec.spaces and spec.actions == policy.spec.actions and not spec.fits(policy.spec):
            self._convert = reinterpret(spec, policy.spec)
            self.spec = spec if self._convert else policy.spec
        self._policy, self._rng, self.agent_memory = policy, rng, AgentMemory(policy.view)

    def act(self, turn: Turn) -> Actions:
        observations = self._convert(turn.rows.observations) if self._convert else turn.rows.observations
        seen = self.agent_memory.see(observations, turn.slots, turn.ages)
        decision = self._policy.decide(seen, turn.rows.mask, self._rng)
        self.agent_memory.remember(turn.slots, seen, decision.actions, decision.memory)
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
    """A user's function from one observation, flat but for `uint8` images, to one action. It may take a `mask` too."""

    def __init__(self, name: str, spec: BehaviorSpec, reference: str) -> None:
        self.name, self.spec, self._reference = name, spec, reference
        self._function, self._codec = import_object(reference), Codec.of(replace(spec, spaces=None))
        self._convert = None
        if spec.spaces:  # What it gets does not depend on what the learner takes for a picture.
            own = Codec.of(spec)
            self._codec = Codec(own.observation_space, own.action_space, Interpretation("uint8"))
            self._convert = reinterpret(spec, self._codec.spec)
        self._takes_mask = False
        with contextlib.suppress(TypeError, ValueError):
            self._takes_mask = "mask" in inspect.signature(self._function).parameters

    def act(self, turn: Turn) -> Actions:
        seen = self._convert(turn.rows.observations) if self._convert else turn.rows.observations
        batch = seen[0] if len(seen) == 1 else {f"obs_{index}": each for index, each in enumerate(seen)}
        masks = np.ones((len(turn.rows), self.spec.actions.choices), bool) if turn.rows.mask is None else turn.rows.mask
        try:
            answers = [
                self._codec.encode_actions(
                    self._function(row_of(batch, row), **{"mask": mask} if self._takes_mask else {}), 1
                )
                for row, mask in enumerate(masks)
            ]
        except Exception as error:
            raise InputError(
                f"The player {self._reference} failed with {error!r}. It must take an observation, and give an action "
                f"in {self._codec.action_space}."
            ) from error
        actions = Actions(*map(np.concatenate, zip(*answers, strict=True)))
        starts = np.cumsum([0, *self.spec.actions.branches])[:-1]
        if not np.take_along_axis(masks, actions.discrete + starts, axis=1).all():
            raise InputError(
                f"The player {self._reference} made a choice that is not allowed. Give it an argument named `mask`, "
                "which is True for each one that is."
            )
        return actions


def is_run(source: str) -> bool:
    return source not in _BUILT_IN and (":" not in source[2:] or Path(source).exists())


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
    source: str, performers: Mapping[str, str], world: World, rng: np.random.Generator | None = None
) -> dict[str, Player]:
    """`source` as the player of every behaviour. Where a run has no policy, the `performers` stay."""
    trained: Collection[str] = world.specs
    if performers and is_run(source) and Path(source).expanduser().exists():
        trained = find_checkpoint(Path(source).expanduser()).manifest["behaviors"]
    sources = {name: source if name in trained else performers.get(name, source) for name in world.specs}
    return {name: build_player(each, name, world, rng=rng) for name, each in sources.items()}
