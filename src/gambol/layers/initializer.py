"""Making a network's first weights. Each layer says what it needs, beside its definition."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from gambol.config.network import NetworkConfig
from gambol.core.specs import SensorSpec
from gambol.core.types import Array


class Initializer(ABC):
    """It draws weights from `rng`, and a subclass keeps them."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng

    @abstractmethod
    def add(self, name: str, values: Array) -> None:
        """Keep a weight that is trained, as float32."""

    @abstractmethod
    def add_statistic(self, name: str, values: Array) -> None:
        """Keep a value that is saved with the weights, and that no optimiser moves."""

    @abstractmethod
    def add_own_encoder(self, name: str, sensors: Sequence[SensorSpec], config: NetworkConfig) -> int:
        """Make the user's module, and return the width of its output."""

    @abstractmethod
    def orthonormal(self, matrix: Array) -> Array:
        """Q of a tall matrix's QR decomposition, with the signs that make R's diagonal positive."""

    def matrix(self, shape: tuple[int, int], scheme: str, gain: float = 1.0) -> Array:
        """An [outputs, inputs] matrix: `orthogonal`, `normal` or `uniform` scaled by fan-in, or `xavier` uniform."""
        outputs, inputs = shape
        if scheme == "uniform":
            return gain * self.rng.uniform(-1, 1, shape) / math.sqrt(inputs)
        if scheme == "xavier":
            return gain * math.sqrt(6 / (inputs + outputs)) * self.rng.uniform(-1, 1, shape)
        draws = self.rng.standard_normal(shape)
        if scheme == "normal" or not outputs:
            return gain * draws / math.sqrt(inputs)
        if outputs >= inputs:
            return gain * self.orthonormal(draws)
        return gain * self.orthonormal(draws.T).T

    def add_linear(self, name: str, weight: Array, bias: Array | None = None) -> None:
        """The bias is zero unless it is given."""
        self.add(f"{name}.weight", weight)
        self.add(f"{name}.bias", np.zeros(len(weight)) if bias is None else bias)
