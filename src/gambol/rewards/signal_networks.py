"""What the signals that learn have in common: encoders of their own, an optimiser, and their saved state."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from gambol.config.learners import OptimizerConfig
from gambol.config.network import NetworkConfig
from gambol.core.errors import InputError
from gambol.core.specs import SensorSpec
from gambol.core.types import Array, State
from gambol.layers.dense import init_hidden_layers, init_linears, perceptron
from gambol.networks.body import FeatureNetwork
from gambol.networks.inputs import Inputs
from gambol.networks.network import Network, TorchInitializer
from gambol.networks.optimizer import Optimizer
from gambol.networks.weights import load_weights, weights_of
from gambol.policy.preprocessing import Preprocessor
from gambol.policy.tensor_inputs import tensor_inputs
from gambol.rewards.signal import SignalSetup, Transitions

_VALUES_AT_ONCE = 1 << 21


class Predictor(Network):
    """One hidden layer and a linear one, which start as ML-Agents' do."""

    def __init__(self, inputs: int, hidden: int, outputs: int, rng: np.random.Generator) -> None:
        super().__init__()
        init = TorchInitializer(self, rng)
        init_hidden_layers(init, "hidden", (inputs, hidden), "normal")
        init_linears(init, ["head"], (hidden, outputs), "xavier")

    def forward(self, x: Tensor) -> Tensor:
        return perceptron(self.ops(), x, 1, "swish")


class SignalNetworks:
    """It sees the policy's stacked sensors, and neither its memory nor its previous action.

    Attributes:
        parts: its networks, by name. `body` is the first, and is `width` wide.
    """

    def __init__(self, setup: SignalSetup, rng: np.random.Generator, more: Sequence[SensorSpec] = ()) -> None:
        """`more` are inputs that follow the world's sensors."""
        name, config, policy = setup.name, setup.settings, setup.policy
        self._policy, self._rate, self.rng = policy, config.learning_rate, rng
        names = [sensor.name for sensor in policy.spec.sensors]
        if unknown := [each for each in config.sensors if each not in names]:
            raise InputError(
                f"rewards.{name}.sensors names {unknown[0]!r}, but behavior {policy.name!r} has {', '.join(names)}."
            )
        self._seen = [index for index, each in enumerate(names) if each in config.sensors or not config.sensors]
        self._sensors = [*(policy.view.sensors[index] for index in self._seen), *more]
        network = dict(config.network)
        self._frozen = network.pop("normalize_frozen")
        floor = 1e-6 if config.network.normalize_prior else 0.01  # A prior does the floor's work.
        self._network = NetworkConfig(
            activation="swish", init="normal", normalize_limit=5, normalize_floor=floor, **network
        )
        self.body = self.new_body()
        self.width = self.body.features
        self._preprocessor = Preprocessor(self._sensors, len(self._seen), self._network)
        self.parts = nn.ModuleDict({"body": self.body})

    def new_body(self) -> FeatureNetwork:
        return FeatureNetwork(self._sensors, self._network.hidden, self._network, self.rng)

    def head(self, inputs: int, hidden: int, outputs: int) -> Predictor:
        return Predictor(inputs, hidden, outputs, self.rng)

    def complete(self, **parts: nn.Module) -> None:
        self.parts.update(parts)
        self.parts.to(self._policy.device)
        trained = {name: each for name, each in self.parts.named_parameters() if each.requires_grad}
        self._optimizer = Optimizer(trained, OptimizerConfig(epsilon=1e-8), self._policy.name)

    def inputs(self, observations: Sequence[Array], *more: Array) -> Inputs:
        seen = [*(observations[index] for index in self._seen), *more]
        return tensor_inputs(self._preprocessor, seen, self._policy.device, plain=self.body.plain)

    def measure(self, observations: Sequence[Array]) -> None:
        """Let the normalisers see these."""
        if not self._frozen:
            self._preprocessor.update([observations[index] for index in self._seen])

    def over(self, batch: Transitions, rate: Callable[[Transitions], Tensor]) -> Array:
        """[B], a part at a time."""
        size = max(_VALUES_AT_ONCE // sum(sensor.size for sensor in self._sensors), 1)
        with torch.no_grad():
            parts = [rate(batch.select(slice(start, start + size))) for start in range(0, len(batch), size)]
        return np.concatenate([each.numpy(force=True) for each in parts])

    def descend(self, loss: Tensor) -> None:
        self._optimizer.descend(loss, self._rate)

    def state(self) -> State:
        return {
            "weights": weights_of(self.parts),
            "optimizer": self._optimizer.state(),
            "normalizers": self._preprocessor.state(),
            "rng": self.rng.bit_generator.state,
        }

    def restore(self, state: State) -> None:
        load_weights(self.parts, state["weights"])
        self._optimizer.restore(state["optimizer"])
        self._preprocessor.restore(state["normalizers"])
        self.rng.bit_generator.state = state["rng"]
