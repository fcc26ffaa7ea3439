"""TRPO: a natural-gradient step for the actor on the whole buffer, then plain regression for the critic."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeAlias

import torch
from torch import Tensor

from gambol.algorithms.on_policy.batch import Batch, Samples
from gambol.algorithms.on_policy.driver import OnPolicy
from gambol.algorithms.trpo.objective import conjugate_gradient, longest_step, surrogate
from gambol.algorithms.trpo.settings import TrpoConfig
from gambol.buffers.rollout import RolloutData
from gambol.networks.action_distribution import ActionDistribution
from gambol.networks.optimizer import not_finite, with_autograd
from gambol.networks.weights import load_vector


class Trpo(OnPolicy):
    settings: TrpoConfig
    Settings: TypeAlias = TrpoConfig

    def loss(self, batch: Batch) -> Tensor:
        """The critic's alone."""
        error = (self.values(batch) - batch.returns).square().mean()
        self.log("Losses/Value Loss", error)
        return error

    def _descend(self, samples: Samples, rollout: RolloutData) -> dict[str, float]:
        batch = self._minibatches.whole(samples, rollout, self.settings.subsample)
        old = self.distribution(batch.inputs, batch.mask).detached()
        self.log("Policy/Entropy", old.entropy())
        self._search_line(batch, old, self._natural_step(batch, old))
        return super()._descend(samples, rollout)

    @property
    def _weights(self) -> list[Tensor]:
        return [each for each in self.actor.parameters() if each.requires_grad]

    def _gain_and_kl(self, batch: Batch, old: ActionDistribution) -> tuple[Tensor, Tensor]:
        new = self.distribution(batch.inputs, batch.mask)
        log_ratio = new.log_prob(batch.actions) - batch.old_log_probs.sum(1)
        return surrogate(log_ratio, batch.advantages), old.kl_to(new).mean()

    def _gradient(self, value: Tensor, *, differentiable: bool = False) -> Tensor:
        """[P]."""
        parts = torch.autograd.grad(
            value, self._weights, retain_graph=True, create_graph=differentiable, materialize_grads=True
        )
        return torch.cat([each.flatten() for each in parts])

    def _natural_step(self, batch: Batch, old: ActionDistribution) -> Tensor:
        """[P]."""
        settings = self.settings
        with with_autograd(), _twice_differentiable():
            gain, kl = self._gain_and_kl(batch, old)
            gradient, kl_gradient = self._gradient(gain), self._gradient(kl, differentiable=True)
            if not gradient.isfinite().all():
                raise not_finite(self._policy.name)

            def fisher_product(vector: Tensor) -> Tensor:
                return self._gradient(kl_gradient.dot(vector)) + settings.damping * vector

            direction = conjugate_gradient(fisher_product, gradient, settings.conjugate_steps)
            return longest_step(direction, fisher_product(direction), settings.max_kl)

    def _search_line(self, batch: Batch, old: ActionDistribution, step: Tensor) -> None:
        """Take the longest share of the step that gains and stays within the region, or none of it."""
        settings = self.settings
        start = torch.cat([each.flatten() for each in self._weights])
        gain_before, _ = self._gain_and_kl(batch, old)
        for tried in range(settings.backtracks):
            share = settings.backtrack_factor**tried
            load_vector(self._weights, start + share * step)
            gain, kl = self._gain_and_kl(batch, old)
            if gain > gain_before and kl <= settings.max_kl:
                self.log("Losses/Policy Loss", (gain - gain_before).abs())
                self.log("Policy/KL", kl)
                self.log("Policy/Step Share", share)
                return
        load_vector(self._weights, start)
        self.log("Policy/Step Share", 0.0)


@contextmanager
def _twice_differentiable() -> Iterator[None]:
    """cuDNN's LSTM has no second derivative."""
    with torch.backends.cudnn.flags(enabled=False):
        yield
