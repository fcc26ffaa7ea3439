"""The policy's distribution in plain torch, for objectives that autograd differentiates.

B counts states, and n continuous actions.
"""

import copy
import math
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional

from gambol.core.specs import ActionSpec
from gambol.layers.operations import FORBIDDEN, HALF_LOG_TAU
from gambol.networks.actor import Heads

_LARGEST_UNIT = 1 - 1e-6  # atanh is infinite at 1.


class TensorActions(NamedTuple):
    """`continuous` is [B, n] float, and `discrete` [B, branches] int64."""

    continuous: Tensor
    discrete: Tensor


class ActionDistribution:
    """Independent Gaussians, and a categorical over the allowed choices of each branch.

    Attributes:
        mean, log_std: [B, n].
        logits: [B, choices], very low for a choice that is not allowed.
    """

    def __init__(self, spec: ActionSpec, heads: Heads, mask: Tensor) -> None:
        self.mean = heads.mean
        self.log_std = heads.log_std.expand_as(heads.mean) if heads.log_std.numel() else torch.zeros_like(heads.mean)
        self.logits = torch.where(mask, heads.logits, FORBIDDEN)
        self._branches = [self.logits[:, choices].log_softmax(1) for choices in spec.branch_slices]

    def _side_by_side(self, columns: list[Tensor]) -> Tensor:
        return torch.cat([self.mean[:, :0], *columns], 1)

    @property
    def log_probabilities(self) -> Tensor:
        """[B, choices] the logarithms of `probabilities`."""
        return self._side_by_side(self._branches)

    @property
    def probabilities(self) -> Tensor:
        """[B, choices] each choice's probability within its branch."""
        return self.log_probabilities.exp()

    def _gaussian_log_probs(self, values: Tensor) -> Tensor:
        deviations = (values - self.mean) / self.log_std.exp()
        return -0.5 * deviations.square() - self.log_std - HALF_LOG_TAU

    def _continuous_log_probs(self, continuous: Tensor) -> Tensor:
        return self._gaussian_log_probs(continuous)

    def log_probs(self, actions: TensorActions) -> Tensor:
        """[B, n + branches] the log-probability of each part of these actions."""
        taken = [each.gather(1, actions.discrete[:, [branch]]) for branch, each in enumerate(self._branches)]
        return self._side_by_side([self._continuous_log_probs(actions.continuous), *taken])

    def log_prob(self, actions: TensorActions) -> Tensor:
        """[B] the log-probability of each whole action."""
        return self.log_probs(actions).sum(1)

    def gaussian_entropies(self) -> Tensor:
        """[B, n] the entropy of each continuous action."""
        return self.log_std + HALF_LOG_TAU + 0.5

    def branch_entropies(self) -> Tensor:
        """[B, branches] the entropy of each discrete branch."""
        return self._side_by_side([-(each.exp() * each).sum(1, keepdim=True) for each in self._branches])

    def entropy(self) -> Tensor:
        """[B], of the Gaussians and the branches together."""
        return self.gaussian_entropies().sum(1) + self.branch_entropies().sum(1)

    def kl_to(self, other: "ActionDistribution") -> Tensor:
        """[B] KL(self, other), exactly."""
        variance_ratio = (2 * (self.log_std - other.log_std)).exp()
        distance = ((self.mean - other.mean) / other.log_std.exp()).square()
        gaussians = other.log_std - self.log_std + (variance_ratio + distance - 1) / 2
        branches = self.probabilities * (self.log_probabilities - other.log_probabilities)
        return gaussians.sum(1) + branches.sum(1)

    def detached(self) -> Self:
        """A copy that stays as it is when the weights move."""
        other = copy.copy(self)
        other.mean, other.log_std = self.mean.detach(), self.log_std.detach().clone()
        other.logits, other._branches = self.logits.detach(), [each.detach() for each in self._branches]
        return other


def _log_tanh_slope(x: Tensor) -> Tensor:
    """log(1 - tanh(x)^2), in a form that keeps its gradient where tanh has saturated."""
    return 2 * (math.log(2) - x - functional.softplus(-2 * x))


class SquashedDistribution(ActionDistribution):
    """Continuous actions are the tanh of the Gaussians' samples, so they lie between -1 and 1."""

    def _continuous_log_probs(self, continuous: Tensor) -> Tensor:
        values = continuous.clamp(-_LARGEST_UNIT, _LARGEST_UNIT).atanh()
        return self._gaussian_log_probs(values) - _log_tanh_slope(values)

    def mode(self) -> Tensor:
        """[B, n] the continuous action of the shipped policy."""
        return self.mean.tanh()

    def rsample(self, noise: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """A [B, n] continuous action that gradients flow through, and its [B] log-probability.

        `noise` is [B, n] standard normal.
        """
        if noise is None:
            noise = torch.randn_like(self.mean)
        values = self.mean + self.log_std.exp() * noise
        log_probs = -0.5 * noise.square() - self.log_std - HALF_LOG_TAU - _log_tanh_slope(values)
        return values.tanh(), log_probs.sum(1)
