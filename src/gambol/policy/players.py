"""Whatever answers a behaviour's decisions when nothing is being learned."""

import contextlib
import inspect
from dataclasses import replace
from typing import Protocol

import numpy as np

from gambol.buffers.episodes import Turn
from gambol.core.checks import find_forbidden
from gambol.core.errors import InputError
from gambol.core.imports import import_object
from gambol.core.spaces import Codec, Interpretation, reinterpret, row_of
from gambol.core.specs import BehaviorSpec
from gambol.core.steps import Actions
from gambol.core.world import Scripted
from gambol.networks.distributions import ActionScale
from gambol.policy.actions import random_actions
from gambol.policy.agent_memory import AgentMemory
from gambol.policy.policy import Policy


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
        actions = random_actions(self.spec.actions, len(turn.rows), turn.rows.mask, self.rng)
        return Actions(self._scale.apply(actions.continuous), actions.discrete)


class ScriptedPlayer:
    def __init__(self, name: str, spec: BehaviorSpec, world: Scripted) -> None:
        self.name, self.spec, self._world = name, spec, world

    def act(self, turn: Turn) -> Actions:
        return self._world.expert(turn.rows.ids)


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
        if find_forbidden(self.spec.actions, actions.discrete, masks):
            raise InputError(
                f"The player {self._reference} made a choice that is not allowed. Give it an argument named `mask`, "
                "which is True for each one that is."
            )
        return actions
