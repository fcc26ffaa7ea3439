"""MA-POCA, as autograd differentiates it: PPO with a critic that values whole groups."""

from typing import TypeAlias

import numpy as np
from torch import Tensor

from gambol.algorithms.on_policy.batch import Batch
from gambol.algorithms.poca.group_values import GroupValues
from gambol.algorithms.poca.objective import critic_loss
from gambol.algorithms.poca.settings import PocaConfig
from gambol.algorithms.ppo.learner import Ppo
from gambol.algorithms.ppo.objective import value_error


class Poca(Ppo):
    settings: PocaConfig
    Settings: TypeAlias = PocaConfig
    _estimator: GroupValues

    def _make_estimator(self, rng: np.random.Generator) -> GroupValues:
        return GroupValues(self._policy, self.settings, self.signal_count, rng)

    @property
    def baseline_clip_range(self) -> float | None:
        return self.clip_range if self.settings.clip_baseline else None

    def value_loss(self, batch: Batch) -> Tensor:
        values, baselines = self._estimator.values_and_baselines(batch.critic_inputs)
        old_baselines = batch.critic_inputs.baselines
        value_errors = value_error(values, batch.returns, batch.old_values, self.settings.value_clip_range)
        baseline_errors = value_error(baselines, batch.returns, old_baselines, self.baseline_clip_range)
        self._keep(value=value_errors, baseline=baseline_errors)
        return critic_loss(value_errors, baseline_errors, self.settings.baseline_weight)
