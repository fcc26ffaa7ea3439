"""Networks that start from a behaviour's sensors."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from gambol.config.network import NetworkConfig
from gambol.core.specs import SensorSpec
from gambol.core.types import Array
from gambol.layers.body import Body
from gambol.layers.encoder import Encoder
from gambol.networks.inputs import Inputs, SensorInputs
from gambol.networks.network import Network, TorchInitializer
from gambol.networks.weights import to_tensor


class BodyNetwork(Network):
    """Encoders, hidden layers and memory. A subclass adds what follows them.

    Attributes:
        features: the width of their output.
        plain: they are only hidden layers, and take all sensors side by side.
    """

    def __init__(
        self, sensors: Sequence[SensorSpec], hidden: Sequence[int], config: NetworkConfig, rng: np.random.Generator
    ) -> None:
        super().__init__()
        self._body = Body(sensors, hidden, config)
        self.plain = self._body.plain
        self.has_memory = config.memory is not None
        self.features = self._body.init(TorchInitializer(self, rng))

    def _own(self, inputs: Inputs) -> Inputs:
        """Those that it sees."""
        return inputs

    def features_and_memory(self, inputs: Inputs) -> tuple[Tensor, Tensor | None]:
        inputs = self._own(inputs)
        if isinstance(inputs, SensorInputs):
            return self._body.apply(self.ops(sequences=inputs), inputs.parts, inputs.memory)
        return self._body.after_encoder(self.ops(), inputs, None, None)

    def features_of(self, inputs: Inputs) -> Tensor:
        """[B, features]."""
        return self.features_and_memory(inputs)[0]

    def before_memory(self, inputs: SensorInputs) -> Tensor:
        """What its LSTM is fed."""
        own = self._own(inputs)
        assert isinstance(own, SensorInputs)
        return self._body.apply(self.ops(), own.parts, None)[0]

    def scan(self, x: Tensor, starts: Array, memory: Tensor) -> tuple[Tensor, Tensor]:
        """The LSTM's state before each of [R, inputs] rows, and their features, for runs that begin at `starts`."""
        ops = self.ops()
        before, outputs = x.new_empty(len(x), memory.shape[1]), x.new_empty(len(x), memory.shape[1] // 2)
        lengths = np.diff(starts, append=len(x))
        order = np.argsort(-lengths, kind="stable")  # So that the runs still going are always the first ones.
        rows, memory = to_tensor(starts[order], x.device), memory[to_tensor(order, x.device)]
        for going in np.searchsorted(-lengths[order], -np.arange(lengths.max())).tolist():
            rows, memory = rows[:going], memory[:going]
            before[rows] = memory
            outputs[rows], memory = ops.lstm(x[rows], memory, "lstm")
            rows = rows + 1
        return before, self._body.after_memory(ops, outputs)


class FeatureNetwork(BodyNetwork):
    """A body with no head."""

    def forward(self, inputs: Inputs) -> Tensor:
        return self.features_of(inputs)


class Front(BodyNetwork):
    """The encoders and memory that an ensemble's critics share.

    Only the actor's memory is kept in a replay, so this LSTM starts each sequence from a learned reading of that.
    """

    def __init__(
        self, sensors: Sequence[SensorSpec], hidden: Sequence[int], config: NetworkConfig, rng: np.random.Generator
    ) -> None:
        super().__init__(sensors, hidden, config, rng)
        if config.memory:
            TorchInitializer(self, rng).add_linear("translator", np.zeros((config.memory.size, config.memory.size)))

    def forward(self, inputs: Inputs) -> Tensor:
        if isinstance(inputs, SensorInputs) and inputs.memory is not None:
            inputs = inputs._replace(memory=self.ops().linear(inputs.memory, "translator", "tanh"))
        return self.features_of(inputs)


def build_front(
    sensors: Sequence[SensorSpec], config: NetworkConfig, rng: np.random.Generator
) -> tuple[Front | None, int]:
    """The front, unless the sensors need none, and the width of its output."""
    encoder = Encoder(sensors, config)
    if encoder.trivial and not config.memory:
        return None, sum(sensor.size for sensor in sensors)
    hidden = config.critic_widths[:1] if config.memory or encoder.goal_width else ()
    front = Front(sensors, hidden, config, rng)
    return front, front.features
