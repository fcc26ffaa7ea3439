"""All that comes before a network's head: encoders, hidden layers and memory."""

from collections.abc import Sequence

import numpy as np

from gambol.config.network import NetworkConfig
from gambol.core.specs import SensorSpec
from gambol.layers.dense import body_layers, init_body_layers
from gambol.layers.encoder import Encoder
from gambol.layers.hyper import hyper_layer, init_hyper_layer
from gambol.layers.initializer import Initializer
from gambol.layers.operations import BodyOps, Value


class Body:
    """It holds no weights, only which layers there are. With a goal, `hyper` takes the last hidden layer's place.

    Attributes:
        plain: it is only hidden layers, which take all sensors side by side.
    """

    def __init__(self, sensors: Sequence[SensorSpec], hidden: Sequence[int], config: NetworkConfig) -> None:
        self.encoder = Encoder(sensors, config)
        self.plain = self.encoder.trivial and not config.memory
        self._hidden = hidden
        self._config = config
        self._activation = config.activation
        self._conditioned = bool(self.encoder.goal_width and hidden)
        self._depth = len(hidden) - self._conditioned

    def apply(self, ops: BodyOps[Value], parts: Sequence[Value], memory: Value | None) -> tuple[Value, Value | None]:
        """The [B, width] features and the next memory, from one value for each sensor."""
        return self.after_encoder(ops, *self.encoder.apply(ops, parts), memory)

    def after_encoder(
        self, ops: BodyOps[Value], x: Value, goal: Value | None, memory: Value | None
    ) -> tuple[Value, Value | None]:
        """The same from the encoder's outputs. Without `memory`, it stops before any LSTM."""
        if not self._config.remembers_first:
            x = self._hidden_layers(ops, x, goal)
        if memory is None:
            return x, None
        x, memory = ops.lstm(x, memory, "lstm")
        return self.after_memory(ops, x), memory

    def after_memory(self, ops: BodyOps[Value], x: Value) -> Value:
        """The features, from the LSTM's output."""
        return self._hidden_layers(ops, x, None) if self._config.remembers_first else x

    def _hidden_layers(self, ops: BodyOps[Value], x: Value, goal: Value | None) -> Value:
        x = body_layers(ops, x, self._depth, self._config)
        if self._conditioned and goal is not None:
            x = hyper_layer(ops, x, goal, "hyper", self._activation)
        return x

    def init(self, init: Initializer) -> int:
        """Returns the width of its features."""
        width = self.encoder.init(init)
        if self._config.remembers_first:
            return self._init_hidden_layers(init, self._init_memory(init, width))
        return self._init_memory(init, self._init_hidden_layers(init, width))

    def _init_hidden_layers(self, init: Initializer, inputs: int) -> int:
        sizes = [inputs, *self._hidden]
        init_body_layers(init, sizes[: self._depth + 1], self._config)
        if self._conditioned:
            init_hyper_layer(init, "hyper", sizes[-2], sizes[-1], self.encoder.goal_width)
        return sizes[-1]

    def _init_memory(self, init: Initializer, inputs: int) -> int:
        if not self._config.memory:
            return inputs
        width = self._config.memory.size // 2
        _init_lstm(init, "lstm", inputs, width)
        return width


def _init_lstm(init: Initializer, name: str, inputs: int, width: int) -> None:
    for source, columns in (("ih", inputs), ("hh", width)):
        gates = [init.matrix((width, columns), "xavier") for _ in range(4)]
        init.add(f"{name}.weight_{source}", np.concatenate(gates))
    for source in ("ih", "hh"):
        init.add(f"{name}.bias_{source}", np.repeat([0, 1, 0, 0], width))  # It starts by remembering.
