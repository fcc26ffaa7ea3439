"""SAC's weights for entropy, tuned to hold it at a target (Haarnoja et al. 2018b)."""

import math

import torch
from torch import Tensor, nn

from gambol.algorithms.sac.settings import ActorCriticConfig
from gambol.config.learners import OptimizerConfig
from gambol.core.specs import ActionSpec
from gambol.networks.optimizer import Optimizer


class Temperature(nn.Module):
    """One for the continuous actions, then one for each branch."""

    def __init__(self, actions: ActionSpec, config: ActorCriticConfig, device: torch.device, behavior: str) -> None:
        super().__init__()
        self._actions, self._config = actions, config
        branches = len(actions.branches)
        # Branches share the value between them, and so the entropy too.
        self.shares = torch.tensor([1.0] * bool(actions.continuous) + [1 / max(branches, 1)] * branches, device=device)
        given = config.target_entropy
        self.target = float(-actions.continuous if given is None else given)  # For the continuous actions.
        self.log = nn.Parameter(torch.full_like(self.shares, math.log(config.initial_temperature)))
        self.optimizer = Optimizer({"log": self.log}, OptimizerConfig(epsilon=1e-8), behavior)

    def values(self) -> Tensor:
        """[K]. A fixed temperature comes from the config, so that a resume can change it."""
        if self._config.learn_temperature:
            return self.log.data.exp()
        return torch.full_like(self.log.data, self._config.initial_temperature)

    def weights(self) -> Tensor:
        """[K] the weight of each entropy in the objective."""
        return self.values().mul_(self.shares)

    def surplus(self, entropy: Tensor, mask: Tensor) -> Tensor:
        """[K] how far the mean of [B, K] entropies is above its target, under a [B, choices] mask."""
        config, n = self._config, self._actions.continuous
        surplus = entropy.mean(0)
        if n:
            surplus[0] -= self.target
        for factor, choices in enumerate(self._actions.branch_slices, bool(n)):
            # A target that the mask puts out of reach would drive the temperature up for ever.
            surplus[factor] -= config.discrete_entropy * mask[:, choices].sum(1).log().mean()
        return surplus
