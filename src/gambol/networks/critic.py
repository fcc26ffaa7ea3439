"""The state-value network."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor, nn

from gambol.config.network import NetworkConfig
from gambol.core.specs import SensorSpec
from gambol.networks.body import build_body
from gambol.networks.dense import Dense, initial_weights
from gambol.networks.inputs import Inputs


class Critic(nn.Module):
    """One value for each reward signal. A shared critic has no layers, and reads the actor's features."""

    def __init__(
        self,
        sensors: Sequence[SensorSpec],
        features: int,
        signals: int,
        config: NetworkConfig,
        rng: np.random.Generator,
    ) -> None:
        super().__init__()
        self.shared = config.shared_critic
        self.body, width = (
            (Dense([]), features) if self.shared else build_body(sensors, config.critic_widths, config, rng)
        )
        scheme = "orthogonal" if config.init == "orthogonal" else "xavier"
        self.head = Dense([np.concatenate([initial_weights((1, width), scheme, 1.0, rng) for _ in range(signals)])])

    def forward(self, inputs: Inputs) -> Tensor:
        """[B, signals]."""
        return self.head.forward(self.body.forward(inputs))
