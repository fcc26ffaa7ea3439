"""Whatever answers a behaviour's decisions when nothing is being learned."""

from dataclasses import replace
from typing import Protocol

import numpy as np

from gambol.core.specs import BehaviorSpec
from gambol.core.steps import Actions, Rows
from gambol.core.types import Array
from gambol.experience.episodes import Turn
from gambol.learning.off_policy import random_actions
from gambol.networks.distributions import ActionScale
from gambol.networks.policy import Policy
from gambol.networks.recall import Recall
from gambol.worlds.arenas.arena import Arena


class Player(Protocol):
    name: str
    spec: BehaviorSpec

    def act(self, turn: Turn) -> Actions: ...


def as_seen(recall: Recall, rows: Rows, slots: Array, ages: Array) -> Rows:
    return replace(rows, observations=recall.see(rows.observations, slots, ages))


class PolicyPlayer:
    """With a memory of its own, so it disturbs nothing else that uses the policy. It samples if given `rng`."""

    def __init__(self, policy: Policy, rng: np.random.Generator | None = None) -> None:
        self.name, self.spec = policy.name, policy.spec
        self._policy, self._rng, self._recall = policy, rng, Recall(policy.view)

    def act(self, turn: Turn) -> Actions:
        seen = self._recall.see(turn.rows.observations, turn.slots, turn.ages)
        decision = self._policy.decide(seen, turn.rows.mask, self._rng)
        self._recall.remember(turn.slots, seen, decision.actions, decision.memory)
        return decision.actions


class RandomPlayer:
    def __init__(self, name: str, spec: BehaviorSpec, rng: np.random.Generator) -> None:
        self.name, self.spec, self._rng = name, spec, rng
        self._scale = ActionScale.of(spec.actions, 1.0)

    def act(self, turn: Turn) -> Actions:
        actions = random_actions(self.spec.actions, turn, self._rng)
        return Actions(self._scale.apply(actions.continuous), actions.discrete)


class ScriptedPlayer:
    def __init__(self, name: str, arena: Arena) -> None:
        self.name, self.spec, self._arena = name, arena.specs[name], arena

    def act(self, turn: Turn) -> Actions:
        return self._arena.expert(turn.rows.ids)
