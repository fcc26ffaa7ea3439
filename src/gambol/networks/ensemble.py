"""The action-value networks of the actor-critic learner."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from gambol.config.network import NetworkConfig
from gambol.core.specs import ActionSpec, SensorSpec
from gambol.layers.q_network import init_q_network, q_network
from gambol.networks.body import build_front
from gambol.networks.inputs import Inputs
from gambol.networks.network import Network, TorchInitializer


class Ensemble(Network):
    """N critics. Each takes continuous actions as inputs, and has outputs for each discrete choice.

    Values are [N, B, S, C, Q]: S reward signals, C choices (1 without any), and Q quantiles or bins' logits.

    Attributes:
        front: the encoders and memory that they share, if there are any.
        names: what each one's weights' names start with.
    """

    def __init__(
        self,
        sensors: Sequence[SensorSpec],
        actions: ActionSpec,
        signals: int,
        config: NetworkConfig,
        rng: np.random.Generator,
    ) -> None:
        super().__init__()
        self._shape = (signals, max(actions.choices, 1), max(config.quantiles, config.bins))
        self._config = config
        self.front, features = build_front(sensors, config, rng)
        self.names = [f"q{index}" for index in range(config.critics)]
        init = TorchInitializer(self, rng)
        for name in self.names:
            init_q_network(init, name, features + actions.continuous, math.prod(self._shape), config)

    def join(self, inputs: Inputs, continuous: Tensor) -> Tensor:
        """[B, features + n], which is what `forward` takes."""
        features = self.front.forward(inputs) if self.front else inputs
        assert isinstance(features, Tensor)
        return torch.cat([features, continuous], 1)

    def forward(
        self, x: Tensor, rng: np.random.Generator | None = None, *, learning: bool = False, first_only: bool = False
    ) -> Tensor:
        """The values for what `join` gives. `rng` draws the dropout, and when `learning`, batch statistics are used."""
        ops = self.ops(rng=rng, learning=learning)
        names = self.names[:1] if first_only else self.names
        outputs = [q_network(ops, x, name, self._config) for name in names]
        return torch.stack(outputs).view(len(outputs), len(x), *self._shape)
