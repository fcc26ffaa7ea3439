"""The state-value network."""

import numpy as np
from torch import Tensor, nn

from gambol.config.network import NetworkConfig
from gambol.networks.dense import Dense, initial_weights


class Critic(nn.Module):
    """One value for each reward signal. A shared critic has no layers, and reads the actor's features."""

    def __init__(self, inputs: int, signals: int, config: NetworkConfig, rng: np.random.Generator) -> None:
        super().__init__()
        self.shared = config.shared_critic
        hidden = config.critic_widths
        sizes = [inputs, *hidden][-1:] if self.shared else [inputs, *hidden]
        self.body = Dense.body(sizes, config.activation, config.init, rng)
        scheme = "orthogonal" if config.init == "orthogonal" else "xavier"
        self.head = Dense([np.concatenate([initial_weights((1, sizes[-1]), scheme, 1.0, rng) for _ in range(signals)])])

    def forward(self, inputs: Tensor) -> Tensor:
        """[B, signals]."""
        return self.head.forward(self.body.forward(inputs))
