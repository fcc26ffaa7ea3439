"""The critic's side of an on-policy update: its estimates over a whole rollout, and for each minibatch."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from gambol.buffers.rollout import RolloutData, carry_over
from gambol.buffers.sequences import deal
from gambol.core.types import Array, State
from gambol.networks.critic import Critic
from gambol.networks.inputs import Inputs, SensorInputs
from gambol.policy.policy import Policy

_ROWS_IN_CACHE = 2048
_VALUES_AT_ONCE = 1 << 21  # Observation values in one pass, which bounds the memory that images take as floats.


class Estimates(NamedTuple):
    """For T transitions and S signals.

    Attributes:
        values, next_values: [T, S] before and after each.
        terminated: [T] bool, there is no future to count.
        baselines: [T, S] what each return is judged against, if not `values`.
    """

    values: Array
    next_values: Array
    terminated: Array
    baselines: Array | None = None


class ValueEstimator(Protocol):
    """The critic's side of an on-policy update, which calls these in this order."""

    grouped: bool  # It needs to know each agent's group.

    @property
    def critic(self) -> nn.Module: ...

    def rewarded(self, rollout: RolloutData) -> RolloutData:
        """With the rewards that are to be learned from."""

    def estimate(self, rollout: RolloutData) -> Estimates: ...

    def deal(self, rollout: RolloutData, size: int, rng: np.random.Generator) -> Iterator[Array]:
        """Minibatches of transitions, for a policy with no memory."""

    def inputs(self, rollout: RolloutData, chosen: Array, first: Array, actors: Inputs) -> Any:
        """For these transitions, of which `first` start sequences, given the actor's inputs."""

    def values(self, inputs: Any) -> Tensor:
        """[B, signals]."""

    def state(self) -> State: ...

    def restore(self, state: State) -> None: ...


def rows_at_once(policy: Policy) -> int:
    rows = max(_VALUES_AT_ONCE // policy.view.size, 1)
    return min(rows, _ROWS_IN_CACHE) if policy.device.type == "cpu" else rows


class StateValues:
    """Values each agent by itself. A critic with an LSTM follows each episode from its start, across updates."""

    grouped = False

    def __init__(self, policy: Policy, signals: int, rng: np.random.Generator) -> None:
        self._policy, self._rows = policy, rows_at_once(policy)
        self.critic = Critic(policy.view.sensors, policy.actor.features, signals, policy.config, rng)
        self._memories: Tensor | None = None
        # That LSTM's state at each agent's latest row, in order of agent id.
        self._ids: Array = np.zeros(0, np.int64)
        self._states: Array = np.zeros((0, policy.config.memory.size if policy.config.memory else 0), np.float32)

    def values(self, inputs: Inputs) -> Tensor:
        """[B, signals]."""
        return self.critic.forward(self._policy.actor.features_of(inputs) if self.critic.shared else inputs)

    def rewarded(self, rollout: RolloutData) -> RolloutData:
        return rollout

    def estimate(self, rollout: RolloutData) -> Estimates:
        values, self._memories = self._over(rollout)
        return Estimates(values[rollout.source], values[rollout.source + 1], rollout.terminated)

    def deal(self, rollout: RolloutData, size: int, rng: np.random.Generator) -> Iterator[Array]:
        return deal(np.ones(len(rollout.source), bool), size, rng)

    def inputs(self, rollout: RolloutData, chosen: Array, first: Array, actors: Inputs) -> Inputs:
        if self._memories is None or not isinstance(actors, SensorInputs):
            return actors
        return actors._replace(memory=self._memories[self._policy.tensor(rollout.source[chosen[first]])])

    def memories(self, rollout: RolloutData) -> Array:
        """[T, size] the state before each transition, of the LSTM that the critic reads."""
        states = rollout.observations[-1] if self._memories is None else self._memories.numpy()
        return states[rollout.source]

    def _over(self, rollout: RolloutData) -> tuple[Array, Tensor | None]:
        """[R, signals] for the rollout's rows, and the [R, size] state of the critic's own LSTM before each."""
        count, critic = len(rollout.observations[0]), self.critic
        if rollout.inputs is not None:
            return torch.cat([self.values(chunk) for chunk in rollout.inputs.split(self._rows)]).cpu().numpy(), None
        chunks = (
            self._policy.inputs([each[start : start + self._rows] for each in rollout.observations])
            for start in range(0, count, self._rows)
        )
        if not critic.has_memory:
            return torch.cat([self.values(chunk) for chunk in chunks]).cpu().numpy(), None
        features = torch.cat([critic.before_memory(chunk) for chunk in chunks if isinstance(chunk, SensorInputs)])
        begins = np.append(True, np.diff(rollout.source) > 1)  # The transitions that do not follow the one before.
        ids, starts = rollout.ids[begins], rollout.source[begins]
        initial = np.zeros((len(starts), self._states.shape[1]), np.float32)
        resumed = (rollout.ages[begins] > 0) & np.isin(ids, self._ids)
        initial[resumed] = self._states[np.searchsorted(self._ids, ids[resumed])]
        states, outputs = critic.scan(features, starts, self._policy.tensor(initial))
        final = np.append(rollout.ids[1:] != rollout.ids[:-1], True)
        latest = states.cpu().numpy()[rollout.source[final] + 1]
        self._ids, self._states = carry_over(rollout, self._ids, self._states, latest)
        return critic.head_of(outputs).cpu().numpy(), states

    def state(self) -> State:
        return {"ids": self._ids, "states": self._states}

    def restore(self, state: State) -> None:
        self._ids, self._states = state["ids"], state["states"]
