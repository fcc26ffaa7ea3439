"""POCA's gradient in closed form, but for the inside of its critic."""

from typing import Any

import torch
from torch import Tensor

from gambol.algorithms import fast_losses
from gambol.algorithms.on_policy.batch import Samples
from gambol.algorithms.poca.learner import Poca
from gambol.algorithms.ppo.fast import FastPpo
from gambol.networks.autograd import traced
from gambol.networks.optimizer import Scalar


class FastPoca(Poca, FastPpo):
    def _critic_gradient(
        self, samples: Samples, inputs: Any, features: Tensor, clip_range: Scalar
    ) -> tuple[dict[str, Tensor], Tensor | None]:
        settings, critic = self.settings, self._estimator.critic
        parameters = [each for each in critic.parameters() if each.requires_grad]
        outputs, backward = traced(lambda _: critic.forward(inputs.sets), features, parameters, to_input=False)
        values, baselines = self._estimator.split(outputs, inputs)
        value = fast_losses.value_loss(values, samples.returns, samples.values, settings.value_clip_range)
        baseline = fast_losses.value_loss(baselines, samples.returns, inputs.baselines, self.baseline_clip_range)
        gradient = torch.zeros_like(outputs).index_add_(0, inputs.moments, value.gradient)
        gradient[-len(values) :] = baseline.gradient * settings.baseline_weight
        backward(gradient.mul_(settings.value_weight / values.numel()))
        return {"value": value.terms, "baseline": baseline.terms}, None
