"""An actor whose weights belong to a torch module, as they do in training."""

from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor

from gambol.config.network import NetworkConfig
from gambol.core.seeds import generator
from gambol.core.types import Array, State
from gambol.layers.actor_head import ActorHead, Outputs
from gambol.layers.body import Body
from gambol.networks.actor import Actor
from gambol.networks.distributions import ActionScale
from gambol.networks.inputs import Inputs
from gambol.networks.weights import load_weights, to_tensor, weights_of
from gambol.policy.agent_memory import View
from gambol.policy.numpy_actor import NumpyActor
from gambol.policy.preprocessing import Preprocessor
from gambol.policy.tensor_acting import TensorActing
from gambol.policy.tensor_inputs import tensor_inputs

# Multiplications in one layer. Above this, NumPy's BLAS starts threads of its own, which fight the simulator's.
_SMALL_PRODUCT = 2**18


class TorchActor:
    """A few rows of a small network on the CPU go through NumPy, on views of the module's weights."""

    def __init__(
        self,
        name: str,
        view: View,
        config: NetworkConfig,
        preprocessor: Preprocessor,
        seed: int,
        device: str,
        signals: int,
    ) -> None:
        actions = view.spec.actions
        self.device = torch.device(device)
        rng = generator(seed, name, "actor")
        self.module = Actor(view.sensors, actions, config, rng, signals, view.critic_only).to(device)
        self._preprocessor = preprocessor
        self._body, self._seen = Body(view.actor_sensors, config.hidden, config), view.for_actor
        self._plain = Body(view.sensors, config.hidden, config).plain  # The critic is fed the same.
        self._head = ActorHead(actions, config, signals)
        self._parameters = list(self.module.named_weights.values())
        self._has_views = self.device.type == "cpu" and not config.encoder
        self._few_rows = -1
        if self._has_views and self._body.encoder.trivial:
            largest = max(each.numel() for key, each in self.module.named_weights.items() if key != "log_std")
            self._few_rows = _SMALL_PRODUCT // largest
        self._addresses: list[int] = []
        self._on_views: NumpyActor

    def outputs(self, observations: Sequence[Array]) -> Outputs:
        if len(observations[0]) > self._few_rows:
            return self.module.on_tensors(self.inputs(observations))
        return self._in_numpy().outputs(observations)

    @cached_property
    def on_device(self) -> TensorActing:
        scale = ActionScale.of(self.module.actions, self.module.config.action_range)
        return TensorActing(self.module, scale, self.device)

    def as_loaded(self) -> "NumpyActor | TorchActor":
        """What computes, to the bit, what a policy loaded with these weights would."""
        return self._in_numpy() if self._has_views else self

    def _in_numpy(self) -> NumpyActor:
        addresses = [*map(Tensor.data_ptr, self._parameters)]
        if addresses != self._addresses:  # An optimiser moves them once, into its own buffer.
            views = {name: each.data.numpy() for name, each in self.module.named_weights.items()}
            self._on_views = NumpyActor(self._body, self._head, self._preprocessor, views, self._seen)
            self._addresses = addresses
        return self._on_views

    def noise_spreads(self) -> Array:
        """gSDE's [features, n or 1] spreads."""
        return self.module.noise_spreads().numpy(force=True)

    def inputs(self, observations: Sequence[Array], first: Array | None = None) -> Inputs:
        return tensor_inputs(self._preprocessor, observations, self.device, first, plain=self._plain)

    def tensor(self, values: Array) -> Tensor:
        return to_tensor(values, self.device)

    def weights(self) -> State:
        """A copy."""
        return weights_of(self.module)

    def load(self, weights: State) -> None:
        load_weights(self.module, weights)

    def copy_from(self, other: "TorchActor") -> None:
        for own, theirs in zip(self._tensors(), other._tensors(), strict=True):
            own.data.copy_(theirs.data)

    def _tensors(self) -> list[Tensor]:
        return [*self.module.parameters(), *self.module.buffers()]
