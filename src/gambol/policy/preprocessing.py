"""From stored observations to what a network is fed."""

from collections.abc import Sequence

import numpy as np
import torch

from gambol.config.network import NetworkConfig
from gambol.core.specs import SensorSpec
from gambol.core.types import Array, State
from gambol.networks.inputs import Inputs, SensorInputs, lay_out
from gambol.networks.weights import to_tensor
from gambol.policy.normalizer import Moments, standardize


class Preprocessor:
    """Observations may have more parts than there are sensors. With memory, their last is the LSTM's state."""

    def __init__(
        self, sensors: Sequence[SensorSpec], own: int, config: NetworkConfig, device: torch.device, *, plain: bool
    ) -> None:
        """Only the first `own` sensors are the world's, and may be normalised. `plain` means a `Dense` body."""
        self._sensors = sensors
        self._config = config
        self._device = device
        self._plain = plain
        self.normalizers = {
            index: Moments(sensor.size, config.normalize_floor, prior=config.normalize_prior)
            for index, sensor in enumerate(sensors[:own])
            if config.normalize and sensor.kind == "vector"
        }

    def update(self, observations: Sequence[Array]) -> None:
        for index, moments in self.normalizers.items():
            moments.update(observations[index])

    def flat(self, observations: Sequence[Array]) -> Array:
        """The sensors side by side, normalised: [B, their total size]."""
        parts = []
        for index, values in enumerate(observations[: len(self._sensors)]):
            if values.ndim > 2:
                values = values.reshape(len(values), self._sensors[index].size)
            if index in self.normalizers:
                values = standardize(values, self.normalizers[index], self._config.normalize_limit)
            elif values.dtype == np.uint8:
                values = values / np.float32(255)
            parts.append(values)
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)

    def inputs(self, observations: Sequence[Array], first: Array | None = None) -> Inputs:
        """For the networks. `first` is [R] bool: the rows that start a sequence."""
        if self._plain:
            return to_tensor(self.flat(observations), self._device)
        parts = []
        for index, values in enumerate(observations[: len(self._sensors)]):
            if index in self.normalizers:
                values = standardize(values, self.normalizers[index], self._config.normalize_limit)
            if torch.is_tensor(values) or values.dtype == np.uint8:  # Pixels are bytes until here.
                parts.append(torch.as_tensor(values, device=self._device).float().div_(255))
            else:
                parts.append(to_tensor(values, self._device))
        if not self._config.memory:
            return SensorInputs(tuple(parts))
        if first is None:
            return SensorInputs(tuple(parts), to_tensor(observations[-1], self._device))
        places, length = lay_out(first)
        return SensorInputs(
            tuple(parts), to_tensor(observations[-1][first], self._device), to_tensor(places, self._device), length
        )

    def state(self) -> State:
        return {str(index): moments.state() for index, moments in self.normalizers.items()}

    def restore(self, state: State) -> None:
        for index, moments in self.normalizers.items():
            moments.restore(state[str(index)])
