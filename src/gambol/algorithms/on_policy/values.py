"""The critic's side of PPO: its estimates over a whole rollout, and its loss."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from gambol.algorithms.losses import value_loss
from gambol.buffers.rollout import RolloutData
from gambol.buffers.sequences import deal
from gambol.config.learners import PpoConfig
from gambol.core.types import Array, State
from gambol.networks.body import Trunk
from gambol.networks.critic import Critic
from gambol.networks.inputs import Inputs, SensorInputs
from gambol.policy.policy import Policy

_VALUES_AT_ONCE = 1 << 21  # Observation values in one pass, which bounds the memory that images take as floats.


class Samples(NamedTuple):
    """Transitions ready for gradient steps. Every tensor has a row for each.

    Unless the network is plain, `inputs` only numbers the batch's rows, which become floats a minibatch at a time.
    """

    inputs: Tensor
    samples: Tensor
    chosen: Tensor
    mask: Tensor
    log_prob: Tensor
    advantages: Tensor
    returns: Tensor
    values: Tensor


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


class ValueTerms(NamedTuple):
    """A minibatch's [B, S] squared errors, and the gradient for the actor's features if the critic reads them."""

    value: Tensor
    baseline: Tensor | None
    for_features: Tensor | None


class ValueEstimator(Protocol):
    """The critic's side of an on-policy update, which calls these in this order."""

    @property
    def critic(self) -> nn.Module: ...

    def rewarded(self, batch: RolloutData) -> RolloutData:
        """With the rewards that are to be learned from."""

    def appraise(self, batch: RolloutData) -> Estimates: ...

    def deal(self, batch: RolloutData, size: int, rng: np.random.Generator) -> Iterator[Array]:
        """Minibatches of transitions, for a policy with no memory."""

    def inputs(self, batch: RolloutData, chosen: Array, first: Array, actors: Inputs) -> Any:
        """For these transitions, of which `first` start sequences, given the actor's inputs."""

    def differentiate(self, inputs: Any, features: Tensor, data: Samples, clip_range: float) -> ValueTerms:
        """Fill the critic's `.grad`, for its weighted loss."""

    def state(self) -> State: ...

    def restore(self, state: State) -> None: ...


def rows_at_once(policy: Policy) -> int:
    return min(max(_VALUES_AT_ONCE // sum(sensor.size for sensor in policy.view.sensors), 1), 2048)


class StateValues:
    """Values each agent by itself. A critic with an LSTM follows each episode from its start, across updates."""

    def __init__(self, policy: Policy, config: PpoConfig, signals: int, rng: np.random.Generator) -> None:
        self._policy, self._config, self._rows = policy, config, rows_at_once(policy)
        self.critic = Critic(policy.view.sensors, policy.actor.features, signals, policy.config, rng)
        self._memories: Tensor | None = None
        # That LSTM's state at each agent's latest row, in order of agent id.
        self._ids: Array = np.zeros(0, np.int64)
        self._states: Array = np.zeros((0, policy.config.memory.size if policy.config.memory else 0), np.float32)

    def of(self, inputs: Inputs) -> Tensor:
        """[B, signals]."""
        return self.critic.forward(self._policy.actor.body.forward(inputs) if self.critic.shared else inputs)

    def rewarded(self, batch: RolloutData) -> RolloutData:
        return batch

    def appraise(self, batch: RolloutData) -> Estimates:
        values, self._memories = self._over(batch)
        return Estimates(values[batch.source], values[batch.source + 1], batch.terminated)

    def deal(self, batch: RolloutData, size: int, rng: np.random.Generator) -> Iterator[Array]:
        return deal(np.ones(len(batch.source), bool), size, rng)

    def inputs(self, batch: RolloutData, chosen: Array, first: Array, actors: Inputs) -> Inputs:
        if self._memories is None or not isinstance(actors, SensorInputs):
            return actors
        return actors._replace(memory=self._memories[self._policy.tensor(batch.source[chosen[first]])])

    def differentiate(self, inputs: Inputs, features: Tensor, data: Samples, clip_range: float) -> ValueTerms:
        config, critic = self._config, self.critic
        hidden, back_through_body = critic.body.trace(features if critic.shared else inputs, to_input=False)
        values, back_through_head = critic.head.trace(hidden)
        value = value_loss(values, data.returns, data.values, config.value_clip_range)
        for_hidden = back_through_head(value.gradient.mul_(config.value_weight / values.numel()))
        back_through_body(for_hidden)
        return ValueTerms(value.terms, None, for_hidden if critic.shared else None)

    def _over(self, batch: RolloutData) -> tuple[Array, Tensor | None]:
        """[R, signals] for the batch's rows, and the [R, size] state of the critic's own LSTM before each."""
        count, body = len(batch.observations[0]), self.critic.body
        chunks = (
            self._policy.inputs([each[start : start + self._rows] for each in batch.observations])
            for start in range(0, count, self._rows)
        )
        if not (isinstance(body, Trunk) and body.lstm):
            return torch.cat([self.of(chunk) for chunk in chunks]).cpu().numpy(), None
        features = torch.cat([body.before_memory(chunk) for chunk in chunks if isinstance(chunk, SensorInputs)])
        begins = np.append(True, np.diff(batch.source) > 1)  # The transitions that do not follow the one before.
        ids, starts = batch.ids[begins], batch.source[begins]
        initial = np.zeros((len(starts), self._states.shape[1]), np.float32)
        resumed = (batch.ages[begins] > 0) & np.isin(ids, self._ids)
        initial[resumed] = self._states[np.searchsorted(self._ids, ids[resumed])]
        states, outputs = body.lstm.scan(features, starts, self._policy.tensor(initial))
        final = np.append(batch.ids[1:] != batch.ids[:-1], True)
        waiting = np.isin(
            self._ids, np.setdiff1d(batch.open_ids, batch.ids)
        )  # They have no ready transition this time.
        known = np.concatenate([self._ids[waiting], batch.ids[final]])
        kept = np.concatenate([self._states[waiting], states.cpu().numpy()[batch.source[final] + 1]])
        self._ids, self._states = known[known.argsort()], kept[known.argsort()]
        return self.critic.head.forward(outputs).cpu().numpy(), states

    def state(self) -> State:
        return {"ids": self._ids, "states": self._states}

    def restore(self, state: State) -> None:
        self._ids, self._states = state["ids"], state["states"]
