"""From stored observations to what a network is fed."""

from collections.abc import Sequence

import numpy as np

from gambol.config.network import NetworkConfig
from gambol.core.specs import SensorSpec
from gambol.core.types import Array, State
from gambol.policy.agent_memory import sensors_named
from gambol.policy.normalizer import Moments, standardize


class Preprocessor:
    """Observations may have more parts than there are sensors. With memory, their last is the LSTM's state."""

    def __init__(self, sensors: Sequence[SensorSpec], own: int, config: NetworkConfig) -> None:
        """Only the first `own` sensors are the world's, and may be normalised."""
        self._sensors = sensors
        self.limit = config.normalize_limit
        self.has_memory = config.memory is not None
        chosen: Sequence[int] = range(own)
        if config.normalize_sensors is not None:
            chosen = sensors_named(config.normalize_sensors, sensors[:own], "network.normalize_sensors")
        self.normalizers = {
            index: Moments(sensors[index].size, config.normalize_floor, prior=config.normalize_prior)
            for index in chosen
            if config.normalize and sensors[index].kind == "vector"
        }

    def update(self, observations: Sequence[Array]) -> None:
        for index, moments in self.normalizers.items():
            moments.update(observations[index])

    def flat(self, observations: Sequence[Array], only: Sequence[int] | None = None) -> Array:
        """The sensors, or `only` some, side by side and normalised: [B, their total size]."""
        parts = []
        for index in only or range(len(self._sensors)):
            values = observations[index]
            if values.ndim > 2:
                values = values.reshape(len(values), self._sensors[index].size)
            if index in self.normalizers:
                values = standardize(values, self.normalizers[index], self.limit)
            elif values.dtype == np.uint8:
                values = values / np.float32(255)
            parts.append(values)
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)

    def normalized(self, observations: Sequence[Array]) -> list[Array]:
        """Each sensor's values, in its own shape. Pixels stay as bytes."""
        parts = list(observations[: len(self._sensors)])
        for index, moments in self.normalizers.items():
            parts[index] = standardize(parts[index], moments, self.limit)
        return parts

    def state(self) -> State:
        return {str(index): moments.state() for index, moments in self.normalizers.items()}

    def restore(self, state: State) -> None:
        for index, moments in self.normalizers.items():
            moments.restore(state[str(index)])
