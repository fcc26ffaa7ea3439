"""A network for a user's algorithm, such as a critic, which takes whatever observations the policy does."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from gambol.config.network import NetworkConfig
from gambol.core.specs import SensorSpec
from gambol.networks.body import build_front
from gambol.networks.dense import Dense
from gambol.networks.inputs import Inputs


class OwnNetwork(nn.Module):
    """Encoders and memory as the config has them, then the critic's hidden layers, and a linear output."""

    def __init__(
        self,
        sensors: Sequence[SensorSpec],
        outputs: int,
        extra_inputs: int,
        config: NetworkConfig,
        rng: np.random.Generator,
    ) -> None:
        super().__init__()
        self.front, features = build_front(sensors, config, rng)
        sizes = [features + extra_inputs, *config.critic_widths]
        self.body = Dense.body(sizes, config.activation, config.init, rng)
        self.head = Dense.body([sizes[-1], outputs], "none", "uniform", rng)

    def forward(self, inputs: Inputs, *extra: Tensor) -> Tensor:
        """[B, outputs]. The `extra` tensors, such as actions, are [B, extra_inputs] side by side."""
        features = self.front.forward(inputs) if self.front else inputs
        assert isinstance(features, Tensor)
        return self.head.forward(self.body.forward(torch.cat([features, *extra], 1)))
