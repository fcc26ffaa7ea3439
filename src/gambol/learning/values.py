"""A state-value network's estimates over a whole rollout."""

import numpy as np
import torch
from torch import Tensor

from gambol.core.types import Array, State
from gambol.experience.rollout import Batch
from gambol.networks.body import Trunk
from gambol.networks.critic import Critic
from gambol.networks.inputs import Inputs, Sensed
from gambol.networks.policy import Policy

_VALUES_AT_ONCE = 1 << 21  # Observation values in one pass, which bounds the memory that images take as floats.


class Valuer:
    """A critic with an LSTM of its own follows each episode from its start, across updates."""

    def __init__(self, policy: Policy, critic: Critic) -> None:
        self._policy, self._critic = policy, critic
        self._rows = min(max(_VALUES_AT_ONCE // sum(sensor.size for sensor in policy.view.sensors), 1), 2048)
        # That LSTM's state at each agent's latest row, in order of agent id.
        self._ids: Array = np.zeros(0, np.int64)
        self._states: Array = np.zeros((0, policy.config.memory.size if policy.config.memory else 0), np.float32)

    def of(self, inputs: Inputs) -> Tensor:
        """[B, signals]."""
        return self._critic.forward(self._policy.actor.body.forward(inputs) if self._critic.shared else inputs)

    def over(self, batch: Batch) -> tuple[Array, Tensor | None]:
        """[R, signals] for the batch's rows, and the [R, size] state of the critic's own LSTM before each."""
        count, body = len(batch.observations[0]), self._critic.body
        chunks = (
            self._policy.inputs([each[start : start + self._rows] for each in batch.observations])
            for start in range(0, count, self._rows)
        )
        if not (isinstance(body, Trunk) and body.lstm):
            return torch.cat([self.of(chunk) for chunk in chunks]).cpu().numpy(), None
        features = torch.cat([body.before_memory(chunk) for chunk in chunks if isinstance(chunk, Sensed)])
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
        return self._critic.head.forward(outputs).cpu().numpy(), states

    def state(self) -> State:
        return {"ids": self._ids, "states": self._states}

    def restore(self, state: State) -> None:
        self._ids, self._states = state["ids"], state["states"]
