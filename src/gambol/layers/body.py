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
        x = body_layers(ops, x, self._depth, self._config)
        if self._conditioned and goal is not None:
            x = hyper_layer(ops, x, goal, "hyper", self._activation)
        if memory is None:
            return x, None
        return ops.lstm(x, memory, "lstm")

    def init(self, init: Initializer) -> int:
        """Returns the width of its features."""
        config = self._config
        sizes = [self.encoder.init(init), *self._hidden]
        init_body_layers(init, sizes[: self._depth + 1], config)
        if self._conditioned:
            init_hyper_layer(init, "hyper", sizes[-2], sizes[-1], self.encoder.goal_width)
        if not config.memory:
            return sizes[-1]
        width = config.memory.size // 2
        _init_lstm(init, "lstm", sizes[-1], width)
        return width


def _init_lstm(init: Initializer, name: str, inputs: int, width: int) -> None:
    for source, columns in (("ih", inputs), ("hh", width)):
        gates = [init.matrix((width, columns), "xavier") for _ in range(4)]
        init.add(f"{name}.weight_{source}", np.concatenate(gates))
    for source in ("ih", "hh"):
        init.add(f"{name}.bias_{source}", np.repeat([0, 1, 0, 0], width))  # It starts by remembering.
