"""PPO, as autograd differentiates it. This is the definition, which `kernel_learner` is held to."""

from typing import TypeAlias

import torch
from torch import Tensor

from gambol.algorithms.learner import LearnerSetup
from gambol.algorithms.on_policy.batch import Batch, Samples
from gambol.algorithms.on_policy.driver import OnPolicy
from gambol.algorithms.ppo.objective import adapted_rate, approximate_kl, clipped_surrogate, value_error
from gambol.algorithms.ppo.settings import PpoConfig
from gambol.buffers.rollout import RolloutData

KL_MARGIN = 1.5


class Ppo(OnPolicy):
    """Proximal policy optimisation (Schulman et al. 2017), as an `OnPolicy` to subclass.

    To add a term, override `loss` and add to `super().loss(batch)`. That also trains any network that `build` makes.
    """

    settings: PpoConfig
    Settings: TypeAlias = PpoConfig
    overridable = (*OnPolicy.overridable, "value_loss")
    _with_kernels = "gambol.algorithms.ppo.kernel_learner:KernelPpo"
    _losses = ("loss",)
    _side_effects = ("_keep",)

    def __init__(self, setup: LearnerSetup) -> None:
        super().__init__(setup)
        # Each continuous dimension's share in the entropy.
        self._entropy_share = 1 / max(self.spec.actions.continuous, 1) if self.settings.entropy == "mean" else 1.0
        # For each minibatch of the update in hand. They are averaged at its end, so that a device never stalls.
        self._terms: dict[str, list[Tensor]] = {}

    @property
    def clip_range(self) -> float:
        return self.scheduled(self.settings.clip_range, self.settings.clip_range_end)

    @property
    def entropy_weight(self) -> float:
        return self.scheduled(self.settings.entropy_weight, self.settings.entropy_weight_end)

    def loss(self, batch: Batch) -> Tensor:
        """Compute PPO's loss (eq. 9): the clipped surrogate, plus the weighted value loss, less the entropy bonus.

        Args:
            batch: the minibatch.

        Returns:
            A scalar tensor.
        """
        distribution = self.distribution(batch.inputs, batch.mask)
        log_ratio = distribution.log_probs(batch.actions) - batch.old_log_probs
        if self.settings.ratio == "joint":
            log_ratio = log_ratio.sum(1, keepdim=True)
        surrogate = clipped_surrogate(log_ratio, batch.advantages, self.clip_range)
        continuous, discrete = distribution.gaussian_entropies(), distribution.branch_entropies()
        entropy = self._entropy_share * continuous.sum(1) + discrete.sum(1)
        self._keep(policy=surrogate, entropy=torch.cat([continuous, discrete], 1), log_ratio=log_ratio)
        value_loss = self.settings.value_weight * self.value_loss(batch)
        return surrogate.mean() + value_loss - self.entropy_weight * entropy.mean()

    def value_loss(self, batch: Batch) -> Tensor:
        """Compute the critic's part of `loss`: its mean squared error, clipped by any `learner.value_clip_range`.

        Args:
            batch: the minibatch.

        Returns:
            A scalar tensor, which `loss` multiplies by `learner.value_weight`.
        """
        errors = value_error(self.values(batch), batch.returns, batch.old_values, self.settings.value_clip_range)
        self._keep(value=errors)
        return errors.mean()

    def should_stop(self) -> bool:
        """End the update once a minibatch's estimate of the KL passes 1.5 times any `learner.target_kl`."""
        target = self.settings.target_kl
        if not target or "log_ratio" not in self._terms:
            return False
        return bool(approximate_kl(self._terms["log_ratio"][-1]) > KL_MARGIN * target)

    def _differentiate(self, batch: Batch) -> None:
        super()._differentiate(batch)
        if not (target := self.settings.adaptive_kl):
            return
        if "log_ratio" not in self._terms:
            raise ValueError("learner.adaptive_kl needs PPO's own `loss`, so call super().loss(batch) in yours")
        kl = float(approximate_kl(self._terms["log_ratio"][-1]))
        self.rate_schedule.chosen = adapted_rate(self.learning_rate, kl, target)

    def _keep(self, **terms: Tensor) -> None:
        for name, each in terms.items():
            self._terms.setdefault(name, []).append(each.detach() if each.requires_grad else each)

    def _measure(self, samples: Samples, rollout: RolloutData) -> dict[str, float]:
        return super()._measure(samples, rollout) | {
            "Policy/Epsilon": self.clip_range,
            "Policy/Beta": self.entropy_weight,
        }

    def _descend(self, samples: Samples, rollout: RolloutData) -> dict[str, float]:
        self._terms = {}
        metrics = super()._descend(samples, rollout)
        terms = {name: torch.cat(parts) for name, parts in self._terms.items()}
        for name in terms.keys() & {"value", "baseline"}:
            metrics[f"Losses/{name.capitalize()} Loss"] = float(terms[name].mean())
        if "policy" not in terms:  # A subclass has a loss of its own.
            return metrics
        policy_losses = torch.stack([each.mean() for each in self._terms["policy"]])
        entropies = terms["entropy"].mean(0)
        entropies[: self.spec.actions.continuous] *= self._entropy_share
        clipped = terms["log_ratio"].expm1().abs() > self.clip_range
        return metrics | {
            "Losses/Policy Loss": float(policy_losses.abs().mean()),
            "Policy/Entropy": float(entropies.sum()),
            "Policy/Approximate KL": float(approximate_kl(terms["log_ratio"])),
            "Policy/Clip Fraction": float(clipped.float().mean()),
        }
