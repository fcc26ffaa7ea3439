"""A minibatch of a rollout. B counts its transitions, and S the reward signals."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gambol.networks.action_distribution import TensorActions
from gambol.networks.inputs import Inputs


class Samples(NamedTuple):
    """Transitions ready for gradient steps. Every tensor has a row for each, and `advantages` one column.

    Unless the network is plain, `inputs` only numbers the rollout's rows, which become floats a minibatch at a time.
    """

    inputs: Tensor
    samples: Tensor
    chosen: Tensor
    mask: Tensor
    log_prob: Tensor
    advantages: Tensor
    returns: Tensor
    values: Tensor


class Batch:
    """A minibatch of B transitions, as `OnPolicy.loss` is given it. Its arrays are tensors on the learner's device.

    In shapes, S is the reward signals, n the continuous actions, and choices the sum of the discrete branches' sizes.
    `len(batch)` is B. With `network.memory` it holds whole sequences, end to end.

    Attributes:
        inputs: the observations that the actions answered, normalised. Their form varies with the network, so only
            hand them to networks.
    """

    def __init__(self, samples: Samples, inputs: Inputs, critic_inputs: Any, fetch_next: Callable[[], Inputs]) -> None:
        self.samples, self.inputs, self.critic_inputs = samples, inputs, critic_inputs
        self._fetch_next = fetch_next

    def __len__(self) -> int:
        return len(self.samples.returns)

    @cached_property
    def next_inputs(self) -> Inputs:
        """The observations that the actions led to, before any reset, in the same form as `inputs`."""
        return self._fetch_next()

    @property
    def actions(self) -> TensorActions:
        """The actions: `continuous` [B, n] as sampled, before clipping and scaling, and `discrete` [B, branches]."""
        return TensorActions(self.samples.samples, self.samples.chosen)

    @property
    def mask(self) -> Tensor:
        """[B, choices] bool, True where a choice was allowed."""
        return self.samples.mask

    @property
    def old_log_probs(self) -> Tensor:
        """[B, n + branches] the log-probability that each part of the action had when it was taken."""
        return self.samples.log_prob

    @property
    def advantages(self) -> Tensor:
        """[B] generalised advantage estimates: the signals' mean, normalised by `learner.normalize_advantages`."""
        return self.samples.advantages[:, 0]

    @property
    def returns(self) -> Tensor:
        """[B, S] lambda-returns, which are the critic's targets."""
        return self.samples.returns

    @property
    def old_values(self) -> Tensor:
        """[B, S] the critic's estimates before this update."""
        return self.samples.values


def standardized(values: Tensor, dim: int) -> Tensor:
    """Zero mean and unit deviation along `dim`. A lone value is left alone, since it has no deviation."""
    if values.shape[dim] < 2:
        return values
    std, mean = torch.std_mean(values, dim, keepdim=True)
    return (values - mean) / (std + 1e-8)
