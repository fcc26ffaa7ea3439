"""All that comes before a network's heads: encoders, hidden layers and memory."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor, nn

from gambol.config.network import NetworkConfig
from gambol.core.specs import SensorSpec
from gambol.networks.dense import Dense
from gambol.networks.encoders import Encoder, OwnEncoder
from gambol.networks.hyper import HyperLayer
from gambol.networks.inputs import Inputs, SensorInputs
from gambol.networks.lstm import Lstm


class Trunk(nn.Module):
    """A body with more than hidden layers."""

    def __init__(
        self, encoder: Encoder | OwnEncoder, hidden: Sequence[int], config: NetworkConfig, rng: np.random.Generator
    ) -> None:
        super().__init__()
        sizes = [encoder.width, *hidden]
        conditioned = bool(encoder.goal_width and hidden)
        self.encoder = encoder
        self.dense = Dense.body(sizes[: len(sizes) - conditioned], config.activation, config.init, rng)
        self.hyper = (
            HyperLayer(sizes[-2], sizes[-1], encoder.goal_width, config.activation, rng) if conditioned else None
        )
        self.lstm = Lstm(sizes[-1], config.memory.size, rng) if config.memory else None
        self.width: int = self.lstm.width if self.lstm else sizes[-1]
        self.translator: Dense | None = None

    def before_memory(self, sensor_inputs: SensorInputs) -> Tensor:
        x, goal = self.encoder.forward(sensor_inputs.parts)
        x = self.dense.forward(x)
        return self.hyper.forward(x, goal) if self.hyper and goal is not None else x

    def forward(self, inputs: Inputs) -> Tensor:
        assert isinstance(inputs, SensorInputs)
        x = self.before_memory(inputs)
        if self.lstm is None or inputs.memory is None:
            return x
        return self.lstm.forward(
            x, inputs, self.translator.forward(inputs.memory) if self.translator else inputs.memory
        )


def build_body(
    sensors: Sequence[SensorSpec], hidden: Sequence[int], config: NetworkConfig, rng: np.random.Generator
) -> tuple[Dense | Trunk, int]:
    """The body, and the width of its output."""
    encoder = (OwnEncoder if config.encoder else Encoder)(sensors, config, rng)
    if encoder.trivial and not config.memory:
        sizes = [encoder.width, *hidden]
        return Dense.body(sizes, config.activation, config.init, rng), sizes[-1]
    trunk = Trunk(encoder, hidden, config, rng)
    return trunk, trunk.width


def build_front(
    sensors: Sequence[SensorSpec], config: NetworkConfig, rng: np.random.Generator
) -> tuple[Trunk | None, int]:
    """What an ensemble's critics share, if anything, and the width of its output.

    Only the actor's memory is kept in a replay, so a critic's LSTM starts each sequence from a learned reading of that.
    """
    encoder = (OwnEncoder if config.encoder else Encoder)(sensors, config, rng)
    if encoder.trivial and not config.memory:
        return None, encoder.width
    trunk = Trunk(encoder, config.critic_widths[:1] if config.memory or encoder.goal_width else (), config, rng)
    if config.memory:
        trunk.translator = Dense([np.zeros((config.memory.size, config.memory.size))], "tanh")
    return trunk, trunk.width
