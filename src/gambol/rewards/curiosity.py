"""Curiosity (Pathak et al. 2017): a reward for failing to predict the next state's encoding."""

from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gambol.config.rewards import CuriosityConfig
from gambol.core.specs import ActionSpec
from gambol.core.types import Array
from gambol.policy.actions import flat_actions
from gambol.rewards.prediction_error import PredictionError
from gambol.rewards.signal import SignalSetup, Transitions

_HIDDEN = 256
_FORWARD_SHARE, _LOSS_SCALE = 0.2, 10.0


def forward_error(predicted: Tensor, encoded: Tensor) -> Tensor:
    """[B] the reward, and the forward model's loss (eq. 5 and 6), from two [B, width] encodings of the next state."""
    return (predicted - encoded).square().sum(1) / 2


def inverse_loss(guess: Tensor, actions: Tensor, spec: ActionSpec) -> Tensor:
    """How badly the action is told from the two states (eq. 3). Both are [B, n + choices], with one-hot choices."""
    n = spec.continuous
    loss = (guess[:, :n] - actions[:, :n]).square().sum(1).mean()
    for choices in spec.branch_slices:
        loss = loss + functional.cross_entropy(guess[:, n:][:, choices], actions[:, n:][:, choices])
    return loss


def curiosity_loss(forward: Tensor, inverse: Tensor) -> Tensor:
    """Eq. 7, without the policy's part. The inverse loss keeps the encodings to what the agent can affect."""
    return _LOSS_SCALE * (_FORWARD_SHARE * forward + (1 - _FORWARD_SHARE) * inverse)


class Curiosity(PredictionError):
    settings: CuriosityConfig
    Settings: TypeAlias = CuriosityConfig

    def __init__(self, setup: SignalSetup) -> None:
        super().__init__(setup)
        networks = self._networks
        actions = self.spec.actions.continuous + self.spec.actions.choices
        self._forward = networks.head(networks.width + actions, _HIDDEN, networks.width)
        self._inverse = networks.head(2 * networks.width, _HIDDEN, actions)
        networks.complete(ahead=self._forward, inverse=self._inverse)

    def _encode(self, batch: Transitions) -> tuple[Tensor, Tensor, Tensor]:
        """The states before and after, and the actions."""
        networks = self._networks
        before = networks.body.forward(networks.inputs(batch.observations()))
        after = networks.body.forward(networks.inputs(batch.next_observations()))
        actions = batch.actions._replace(continuous=batch.actions.continuous * self.settings.action_scale)
        return before, after, self._policy.tensor(flat_actions(actions, self.spec.actions))

    def _errors(self, before: Tensor, after: Tensor, actions: Tensor) -> Tensor:
        return forward_error(self._forward(torch.cat([before, actions], 1)), after)

    def reward(self, batch: Transitions) -> Array:
        if not self._mean_error:  # It has not learned yet, so its errors mean nothing.
            return np.zeros(len(batch), np.float32)
        return self._networks.over(batch, lambda part: self._errors(*self._encode(part)))

    def _scaled(self, rewards: Array) -> Array:
        return np.minimum(super()._scaled(rewards), 1.0)

    def learn(self, batch: Transitions) -> dict[str, float]:
        self._networks.measure(batch.observations())
        before, after, actions = self._encode(batch)
        inverse = inverse_loss(self._inverse(torch.cat([before, after], 1)), actions, self.spec.actions)
        forward = self._errors(before, after, actions).mean()
        self._networks.descend(curiosity_loss(forward, inverse))
        return {
            "Losses/Curiosity Forward Loss": self._note_error(forward),
            "Losses/Curiosity Inverse Loss": float(inverse.detach()),
        }
