"""Rewards for surprise: curiosity (Pathak et al. 2017) and random network distillation (Burda et al. 2018)."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gambol.config.rewards import CuriosityConfig, IntrinsicConfig
from gambol.core.types import Array, State
from gambol.networks.optimizer import with_autograd
from gambol.policy.demonstrations import flat_actions
from gambol.policy.policy import Policy
from gambol.rewards.signal import Transitions
from gambol.rewards.signal_networks import SignalNetworks

_HIDDEN = 256
_FORWARD_SHARE, _LOSS_SCALE = 0.2, 10.0
_RECENT = 0.05  # The weight of each update in the recent mean error.


class _Level:
    """The recent mean of a signal's error, which its rewards are divided by if it normalises them."""

    def __init__(self, config: IntrinsicConfig) -> None:
        self._config, self.mean = config, 0.0

    def note(self, error: Tensor) -> float:
        value = float(error.detach())
        self.mean += (value - self.mean) * (_RECENT if self.mean else 1.0)
        return value

    def scaled(self, errors: Array) -> Array:
        if self._config.normalize:
            errors = np.minimum(errors / self.mean, 10.0) if self.mean else np.zeros_like(errors)
        return errors * self._config.strength


class Curiosity:
    """Pays for the error in predicting the next encoding, of encodings that are trained to reveal the action."""

    def __init__(self, policy: Policy, config: CuriosityConfig, seed: int) -> None:
        self.gamma, self.endless = config.gamma, True
        self._action_scale = config.action_scale
        self._policy, self._level = policy, _Level(config)
        self._model = model = SignalNetworks("curiosity", policy, config, seed)
        actions = policy.spec.actions.continuous + policy.spec.actions.choices
        self._forward = model.head(model.width + actions, _HIDDEN, model.width)
        self._inverse = model.head(2 * model.width, _HIDDEN, actions)
        model.complete(ahead=self._forward, inverse=self._inverse)

    def _encode(self, moves: Transitions) -> tuple[Tensor, Tensor, Tensor]:
        model = self._model
        before, after = (
            model.body.forward(model.inputs(each)) for each in (moves.observations(), moves.next_observations())
        )
        actions = moves.actions._replace(continuous=moves.actions.continuous * self._action_scale)
        return before, after, self._policy.tensor(flat_actions(actions, self._policy.spec.actions))

    def _surprise(self, before: Tensor, after: Tensor, actions: Tensor) -> Tensor:
        error: Tensor = self._forward(torch.cat([before, actions], 1)) - after
        return error.square().sum(1) / 2

    def rewards(self, moves: Transitions) -> Array:
        if not self._level.mean:  # It has not learned yet, so its errors mean nothing.
            return np.zeros(len(moves.rows), np.float32)
        return np.minimum(
            self._level.scaled(self._model.over(moves, lambda part: self._surprise(*self._encode(part)))), 1.0
        )

    @with_autograd()
    def learn(self, moves: Transitions) -> dict[str, float]:
        spec = self._policy.spec.actions
        self._model.measure(moves.observations())
        before, after, actions = self._encode(moves)
        guess, n = self._inverse(torch.cat([before, after], 1)), spec.continuous
        inverse = (guess[:, :n] - actions[:, :n]).square().sum(1).mean()
        for choices in spec.branch_slices:
            inverse = inverse + functional.cross_entropy(guess[:, n:][:, choices], actions[:, n:][:, choices])
        forward = self._surprise(before, after, actions).mean()
        self._model.descend(_LOSS_SCALE * (_FORWARD_SHARE * forward + (1 - _FORWARD_SHARE) * inverse))
        return {
            "Losses/Curiosity Forward Loss": self._level.note(forward),
            "Losses/Curiosity Inverse Loss": float(inverse.detach()),
        }

    def state(self) -> State:
        return {**self._model.state(), "level": self._level.mean}

    def restore(self, state: State) -> None:
        self._model.restore(state)
        self._level.mean = state["level"]


class Rnd:
    """Pays for the error in imitating a fixed random network, which is large where the agent has seldom been."""

    def __init__(self, policy: Policy, config: IntrinsicConfig, seed: int) -> None:
        self.gamma, self.endless = config.gamma, True
        self._model, self._level = SignalNetworks("rnd", policy, config, seed), _Level(config)
        self._target = self._model.new_body()[0].requires_grad_(False)
        self._model.complete(target=self._target)

    def _error(self, moves: Transitions) -> Tensor:
        inputs = self._model.inputs(moves.next_observations())
        return (self._model.body.forward(inputs) - self._target.forward(inputs)).square().sum(1)

    def rewards(self, moves: Transitions) -> Array:
        return self._level.scaled(self._model.over(moves, self._error))

    @with_autograd()
    def learn(self, moves: Transitions) -> dict[str, float]:
        self._model.measure(moves.next_observations())
        self._model.descend(loss := self._error(moves).mean())
        return {"Losses/RND Loss": self._level.note(loss)}

    def state(self) -> State:
        return {**self._model.state(), "level": self._level.mean}

    def restore(self, state: State) -> None:
        self._model.restore(state)
        self._level.mean = state["level"]
