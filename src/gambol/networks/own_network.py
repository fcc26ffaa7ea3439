"""A network for a user's algorithm, such as a critic, which takes whatever observations the policy does."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from gambol.config.network import NetworkConfig
from gambol.core.specs import SensorSpec
from gambol.layers.dense import init_hidden_layers, init_linears, perceptron
from gambol.networks.body import build_front
from gambol.networks.inputs import Inputs
from gambol.networks.network import Network, TorchInitializer


class OwnNetwork(Network):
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
        self._config = config
        init = TorchInitializer(self, rng)
        width = init_hidden_layers(init, "hidden", [features + extra_inputs, *config.critic_widths], config.init)
        init_linears(init, ["head"], [width, outputs], "uniform")

    def forward(self, inputs: Inputs, *extra: Tensor) -> Tensor:
        """[B, outputs]. The `extra` tensors, such as actions, are [B, extra_inputs] side by side."""
        features = self.front.forward(inputs) if self.front else inputs
        assert isinstance(features, Tensor)
        x = torch.cat([features, *extra], 1)
        return perceptron(self.ops(), x, len(self._config.critic_widths), self._config.activation)
