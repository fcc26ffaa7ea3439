"""A torch module that holds a network's weights under the names that its layers use."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from gambol.config.network import NetworkConfig
from gambol.core.specs import SensorSpec
from gambol.core.types import Array
from gambol.layers.initializer import Initializer
from gambol.networks.inputs import SensorInputs
from gambol.networks.own_encoder import make_own_encoder
from gambol.networks.torch_ops import TorchOps


class Network(nn.Module):
    """A subclass fills it through a `TorchInitializer`, and hands `ops()` to its layers in `forward`."""

    def __init__(self) -> None:
        super().__init__()
        # Held again in plain dicts, because a Module's own attribute lookup is slower than a small layer.
        self.named_weights: dict[str, Tensor] = {}
        self.stateful_modules: dict[str, nn.Module] = {}

    def ops(
        self, *, rng: np.random.Generator | None = None, learning: bool = False, sequences: SensorInputs | None = None
    ) -> TorchOps:
        return TorchOps(self.named_weights, self.stateful_modules, rng=rng, learning=learning, sequences=sequences)

    def head_of(self, features: Tensor) -> Tensor:
        """The output of its last layer, `head`."""
        return self.ops().linear(features, "head")


class TorchInitializer(Initializer):
    """It registers each weight in a network, so that `named_parameters` gives the same name back."""

    def __init__(self, network: Network, rng: np.random.Generator) -> None:
        super().__init__(rng)
        self._network = network

    def _holder(self, name: str) -> tuple[nn.Module, str]:
        """The submodule that a dotted name leads to, made if need be, and the name's last part."""
        *path, last = name.split(".")
        module: nn.Module = self._network
        for key in path:
            if not hasattr(module, key):
                module.add_module(key, nn.Module())
            module = module.get_submodule(key)
        return module, last

    def add(self, name: str, values: Array) -> None:
        module, key = self._holder(name)
        parameter = nn.Parameter(torch.tensor(np.ascontiguousarray(values, np.float32)))
        module.register_parameter(key, parameter)
        self._network.named_weights[name] = parameter

    def add_statistic(self, name: str, values: Array) -> None:
        module, key = self._holder(name)
        module.register_buffer(key, torch.tensor(values))
        # Its module and not the tensor, since moving to a device replaces a buffer.
        self._network.stateful_modules[name.rpartition(".")[0]] = module

    def add_own_encoder(self, name: str, sensors: Sequence[SensorSpec], config: NetworkConfig) -> int:
        encoder, width = make_own_encoder(sensors, config, self.rng)
        module, key = self._holder(name)
        module.add_module(key, encoder)
        self._network.stateful_modules[name] = encoder
        return width

    def orthonormal(self, matrix: Array) -> Array:
        # Through torch, whose thread count the run controls: the result can depend on it.
        q, r = torch.linalg.qr(torch.tensor(matrix))
        basis: Array = (q * r.diagonal().sign()).numpy()
        return basis
