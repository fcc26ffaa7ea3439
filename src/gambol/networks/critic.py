"""The state-value network."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from gambol.config.network import NetworkConfig
from gambol.core.specs import SensorSpec
from gambol.networks.body import BodyNetwork
from gambol.networks.inputs import Inputs
from gambol.networks.network import TorchInitializer


class Critic(BodyNetwork):
    """One value for each reward signal. A shared critic has no layers but its head, and reads the actor's features."""

    def __init__(
        self,
        sensors: Sequence[SensorSpec],
        features: int,
        signals: int,
        config: NetworkConfig,
        rng: np.random.Generator,
    ) -> None:
        if config.shared_critic:
            super().__init__([SensorSpec("features", (features,))], (), NetworkConfig(), rng)
        else:
            super().__init__(sensors, config.critic_widths, config, rng)
        self.shared = config.shared_critic
        init = TorchInitializer(self, rng)
        scheme = "orthogonal" if config.init == "orthogonal" else "xavier"
        head = np.concatenate([init.matrix((1, self.features), scheme) for _ in range(signals)])
        # ML-Agents' own head, on its unbounded features, starts at values that dwarf a return. The policy chases them.
        init.add_linear("head", np.zeros_like(head) if config.init == "normal" else head)

    def forward(self, inputs: Inputs) -> Tensor:
        """[B, signals]."""
        return self.head_of(self.features_of(inputs))
