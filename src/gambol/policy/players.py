"""Players, which choose a behaviour's actions without learning."""

import contextlib
import inspect
import logging
from collections.abc import Callable, Sequence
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
from gambol.core.types import Array
from gambol.core.world import Scripted
from gambol.networks.distributions import ActionScale
from gambol.policy.actions import random_actions
from gambol.policy.agent_memory import AgentMemory
from gambol.policy.policy import Policy

log = logging.getLogger(__name__)


class Player(Protocol):
    name: str
    spec: BehaviorSpec

    def act(self, turn: Turn) -> Actions: ...


class PolicyPlayer:
    """Plays a policy with its own agent memory, so other users of the policy are unaffected. It samples if given `rng`.

    `spec` is the world's, for when it reads the same spaces as different sensors than the policy was trained with.
    """

    def __init__(
        self, policy: Policy, rng: np.random.Generator | None = None, spec: BehaviorSpec | None = None
    ) -> None:
        self.name = policy.name
        self._rng = rng
        self._play(policy)
        if spec:
            self._reinterpret(spec)
            self.meet(spec)

    def _play(self, policy: Policy) -> None:
        self._policy, self.spec = policy, policy.spec
        self._convert: Callable[[Sequence[Array]], tuple[Array, ...]] | None = None
        self.agent_memory = AgentMemory(policy.view)

    def _reinterpret(self, spec: BehaviorSpec) -> None:
        own = self.spec
        if spec.spaces and spec.actions == own.actions and not (spec.fits(own) or spec.reordered(own)):
            self._convert = reinterpret(spec, own)
            if self._convert:
                self.spec = spec

    def meet(self, spec: BehaviorSpec) -> None:
        """Sensors go by name. A bare model says less of them than the world, whose word stands if they agree."""
        given = [sensor.name for sensor in spec.sensors]
        if len(given) < len(self.spec.sensors) and self._policy.critic_only:
            self._play(self._policy.without_critic_only())
        order = self.spec.order_in(spec)
        if unneeded := set(given) & set(self._policy.origin.get("critic_only", ())):
            order = [index for index, name in enumerate(given) if name not in unneeded]
        if order and self._policy.takes(replace(spec, sensors=tuple(spec.sensors[index] for index in order))):
            self._convert, self.spec = lambda seen: tuple(seen[index] for index in order), spec
        elif not self.spec.fits(spec) and self._policy.takes(spec):
            self.spec = spec
        elif self.spec.fits(spec) and self.spec.spaces and spec.spaces and len(spec.sensors) > 1:
            known = [sensor.name for sensor in self.spec.sensors]
            if known != given:
                log.warning(
                    f"Policy {self.name!r} was trained with the sensors {known}, and is given {given} for them."
                )
                self.spec = spec

    def act(self, turn: Turn) -> Actions:
        observations = self._convert(turn.rows.observations) if self._convert else turn.rows.observations
        seen = self.agent_memory.see(observations, turn.slots, turn.ages)
        decision = self._policy.decide(seen, turn.rows.mask, self._rng)
        self.agent_memory.remember(turn.slots, seen, decision.actions, decision.memory)
        return decision.actions


class RandomPlayer:
    def __init__(self, name: str, spec: BehaviorSpec, rng: np.random.Generator) -> None:
        self.name = name
        self.spec = spec
        self.rng = rng
        self._scale = ActionScale.of(spec.actions, 1.0)

    def act(self, turn: Turn) -> Actions:
        actions = random_actions(self.spec.actions, len(turn.rows), turn.rows.mask, self.rng)
        return Actions(self._scale.apply(actions.continuous), actions.discrete)


class ScriptedPlayer:
    def __init__(self, name: str, spec: BehaviorSpec, world: Scripted) -> None:
        self.name = name
        self.spec = spec
        self._world = world

    def act(self, turn: Turn) -> Actions:
        return self._world.expert(turn.rows.ids)


class FunctionPlayer:
    """A user's function from one observation, flat but for `uint8` images, to one action. It may take a `mask` too."""

    def __init__(self, name: str, spec: BehaviorSpec, reference: str) -> None:
        self.name = name
        self.spec = spec
        self._reference = reference
        self._function = import_object(reference)
        self._codec = Codec.of(replace(spec, spaces=None))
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
        masks = turn.rows.mask
        if masks is None:
            masks = np.ones((len(turn.rows), self.spec.actions.choices), bool)
        answers = []
        try:
            for row, mask in enumerate(masks):
                keywords = {"mask": mask} if self._takes_mask else {}
                action = self._function(row_of(batch, row), **keywords)
                answers.append(self._codec.encode_actions(action, 1))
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
