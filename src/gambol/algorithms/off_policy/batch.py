"""A minibatch from a replay. B counts its transitions, and S the reward signals."""

from typing import NamedTuple

import torch
from torch import Tensor

from gambol.core.specs import ActionSpec
from gambol.core.types import Array
from gambol.networks.action_distribution import TensorActions
from gambol.networks.inputs import Inputs


class Columns(NamedTuple):
    """A minibatch as Gambol's own objectives take it.

    Attributes:
        continuous: [B, n] the action, between -1 and 1.
        chosen: [B, choices] the share of each choice in the action's value: 1 / branches where it was taken.
        mask, next_mask: [B, choices] bool.
        returns: [B, S, 1] the discounted rewards that were seen.
        discounts: [B, S, 1] the weight of the next state's value.
    """

    inputs: Inputs
    next_inputs: Inputs
    mask: Tensor
    continuous: Tensor
    chosen: Tensor
    returns: Tensor
    discounts: Tensor
    next_mask: Tensor


class ReplayBatch:
    """A minibatch of B transitions, as `OffPolicy.update` is given it. Its tensors are on the learner's device.

    In shapes, S is the reward signals, n the continuous actions, and choices the sum of the discrete branches' sizes.
    `len(batch)` is B. With `network.memory` it holds whole sequences, end to end.

    Attributes:
        inputs: the observations that the actions answered, normalised. Their form varies with the network, so only
            hand them to networks.
        next_inputs: the observations up to `learner.n_steps` later, before any reset, in the same form.
        mask: [B, choices] bool, True where a choice was allowed.
        next_mask: the same for `next_inputs`.
        serials: [B] each transition's number in the replay, as a NumPy array.
        weights: [B] what to multiply each row's loss by under `learner.prioritized`, and otherwise None.
    """

    def __init__(self, columns: Columns, serials: Array, spec: ActionSpec) -> None:
        self.columns, self.serials, self._spec = columns, serials, spec
        self.weights: Tensor | None = None
        self.inputs, self.next_inputs = columns.inputs, columns.next_inputs
        self.mask, self.next_mask = columns.mask, columns.next_mask

    def __len__(self) -> int:
        return len(self.serials)

    @property
    def actions(self) -> TensorActions:
        """The actions that were taken: `continuous` [B, n], between -1 and 1, and `discrete` [B, branches]."""
        chosen = self.columns.chosen
        taken = [chosen[:, choices].argmax(1, keepdim=True) for choices in self._spec.branch_slices]
        return TensorActions(self.columns.continuous, torch.cat([chosen[:, :0].long(), *taken], 1))

    @property
    def one_hot(self) -> Tensor:
        """[B, choices] 1 for the choice that was taken in each branch, and 0 for the others."""
        return (self.columns.chosen > 0).float()

    @property
    def rewards(self) -> Tensor:
        """[B, S] the discounted sum of up to `learner.n_steps` rewards."""
        return self.columns.returns[..., 0]

    @property
    def discounts(self) -> Tensor:
        """[B, S] the weight of the next state's value, so that a target is `rewards + discounts * next_value`.

        It is gamma to the power of the steps taken. It is 0 if the task ended, but not at a time limit.
        """
        return self.columns.discounts[..., 0]
