"""A trained critic's estimates, in the task's own reward. B counts observations."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from gambol.core.errors import InputError
from gambol.core.steps import Actions
from gambol.core.types import Array, on_host
from gambol.layers.actor_head import value_mixing
from gambol.networks.critic import Critic
from gambol.networks.ensemble import Ensemble
from gambol.networks.inputs import SensorInputs
from gambol.networks.weights import load_weights
from gambol.policy.saved_critic import SavedCritic

if TYPE_CHECKING:
    from gambol.policy.policy import Policy


class Values:
    """`has_q_values` is False for a critic that values states alone."""

    def __init__(self, policy: "Policy", saved: SavedCritic) -> None:
        self._policy, self.saved = policy, saved
        self.has_q_values = "head.bias" not in saved.weights
        sensors, rng = policy.view.sensors, np.random.default_rng(0)
        self._critic: Critic | Ensemble | None = None
        if not self.has_q_values:
            self._critic = Critic(sensors, policy.actor.features, saved.signals, policy.config, rng)
        elif saved.weights:
            self._critic = Ensemble(sensors, policy.spec.actions, saved.signals, policy.config, rng)
        if self._critic is not None:
            load_weights(self._critic.to(policy.device), saved.weights)
        # For a critic with an LSTM of its own: the age at which each agent was last valued, and the states around that.
        self._followed: dict[Hashable, tuple[int, Tensor, Tensor]] = {}

    def forget(self, names: Sequence[Hashable]) -> None:
        for name in names:
            self._followed.pop(name, None)

    @torch.no_grad()
    def of_states(self, seen: Sequence[Array], ages: Mapping[Hashable, int]) -> Array:
        """[B]. `ages` has each row's agent, in order."""
        critic, inputs = self._critic, self._policy.inputs(seen)
        assert isinstance(critic, Critic)
        if critic.shared:
            values = critic.forward(self._policy.actor.features_of(inputs))
        elif isinstance(inputs, SensorInputs) and inputs.memory is not None:
            before = torch.stack([self._state_at(name, age, inputs.memory[0]) for name, age in ages.items()])
            features, after = critic.features_and_memory(inputs._replace(memory=before))
            assert after is not None
            self._followed |= {name: (age, before[row], after[row]) for row, (name, age) in enumerate(ages.items())}
            values = critic.head_of(features)
        else:
            values = critic.forward(inputs)
        return on_host(values[:, self.saved.extrinsic] * self.saved.unit)

    def _state_at(self, name: Hashable, age: int, like: Tensor) -> Tensor:
        if not age:
            return torch.zeros_like(like)
        last_age, before, after = self._followed.get(name, (-2, like, like))
        if age - last_age not in (0, 1):
            raise InputError("This critic has a memory of its own, so call `value` before each `act` of an episode.")
        return before if age == last_age else after

    def of_taken(self, seen: Sequence[Array], actions: Actions) -> Array:
        """[B]. With several branches, an action is worth the mean of its choices' values."""
        values = self.of_actions(seen, actions)
        if actions.discrete.size:
            starts = [choices.start for choices in self._policy.spec.actions.branch_slices]
            values = np.take_along_axis(values, (actions.discrete + starts).astype(np.int64), 1)
        mean: Array = values.mean(1)
        return mean

    @torch.no_grad()
    def of_actions(self, seen: Sequence[Array], actions: Actions) -> Array:
        """[B, choices], or [B, 1] without any. Continuous actions lie between -1 and 1."""
        policy, saved = self._policy, self.saved
        inputs = policy.inputs(seen)
        if not isinstance(self._critic, Ensemble):
            output = policy.actor.head_of(policy.actor.features_of(inputs))
            by_output = output.view(len(output), -1, saved.signals, policy.config.quantiles)[:, :, saved.extrinsic]
            mixing = value_mixing(policy.spec.actions, dueling=policy.config.dueling)
            return np.asarray(on_host(by_output.mean(2)) @ mixing * saved.unit)
        joined = self._critic.join(inputs, policy.tensor(actions.continuous))
        values = self._critic.forward(joined)[:, :, saved.extrinsic]
        if policy.config.bins > 1:
            centres = torch.linspace(-saved.limit, saved.limit, policy.config.bins, device=values.device)
            values = (values.softmax(3) * centres).sum(3, keepdim=True)
        by_critic = values.mean(3)
        return on_host((by_critic.mean(0) if policy.config.quantiles > 1 else by_critic.amin(0)) * saved.unit)
