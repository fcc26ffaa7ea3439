"""The network that maps encoded observations to the parameters of the action distribution."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gambol.config.network import NetworkConfig
from gambol.core.specs import ActionSpec, SensorSpec, columns_of
from gambol.layers.actor_head import GSDE_FLOOR, ActorHead, Outputs
from gambol.networks.body import BodyNetwork
from gambol.networks.inputs import Inputs, SensorInputs
from gambol.networks.network import TorchInitializer
from gambol.networks.weights import to_arrays


class Heads(NamedTuple):
    """`mean` [B, n], `log_std` (which broadcasts to it), and `logits` [B, choices]. Unused parts have no columns."""

    mean: Tensor
    log_std: Tensor
    logits: Tensor


class Actor(BodyNetwork):
    """A body, then an `ActorHead`, which says what `sigma`, `widths` and `fold` are."""

    fold: Tensor | None
    log_std: Tensor

    def __init__(
        self,
        sensors: Sequence[SensorSpec],
        actions: ActionSpec,
        config: NetworkConfig,
        rng: np.random.Generator,
        signals: int = 1,
        unseen: Collection[int] = (),
    ) -> None:
        """It is fed all `sensors`, and has no weights for those whose indexes are `unseen`."""
        self._seen = [index for index in range(len(sensors)) if index not in unseen]
        super().__init__([sensors[index] for index in self._seen], config.hidden, config, rng)
        self._columns = columns_of(sensors, self._seen) if unseen else None
        self.actions, self.config = actions, config
        self._head = head = ActorHead(actions, config, signals)
        head.init(TorchInitializer(self, rng), self.features)
        self.sigma, self.widths = head.sigma, head.widths
        self._only_slices = head.sigma != "gsde" and head.fold is None
        self.register_buffer("fold", None if head.fold is None else torch.tensor(head.fold), persistent=False)

    def _own(self, inputs: Inputs) -> Inputs:
        if self._columns is None:
            return inputs
        if isinstance(inputs, SensorInputs):
            return inputs._replace(parts=tuple(inputs.parts[index] for index in self._seen))
        return torch.cat([inputs[:, columns] for columns in self._columns], 1)

    def forward(self, inputs: Inputs, *, through_noise: bool = True) -> Heads:
        """With `through_noise`, the features get a gradient from the gSDE noise that they make, too."""
        features = self.features_of(inputs)
        return self._split(features if through_noise else features.detach(), self.head_of(features))

    def noise_spreads(self) -> Tensor:
        """gSDE's [features, n or 1] spreads."""
        if not self.config.gsde_expln:
            return self.log_std.exp()
        return self.log_std.clamp(max=0).exp() + self.log_std.relu().log1p()

    @torch.inference_mode()
    def on_tensors(self, inputs: Inputs) -> Outputs:
        """One step of acting."""
        hidden, memory = self.features_and_memory(inputs)
        output = self.head_of(hidden)
        if self._only_slices and output.is_cpu:  # NumPy does that in a fraction of the time, with the same result.
            state = None if memory is None else memory.numpy()
            return self._head.split(hidden.numpy(), output.numpy(), self.named_weights["log_std"].data.numpy(), state)
        tensors = hidden, *self._split(hidden, output)
        if memory is None:
            features, mean, log_std, logits = to_arrays(*tensors)
            return Outputs(features, mean, log_std, logits, None)
        return Outputs(*to_arrays(*tensors, memory))

    def _split(self, features: Tensor, output: Tensor) -> Heads:
        mean, log_std, logits = output.split_with_sizes(self.widths, 1)
        if self.sigma == "state":
            log_std = log_std.clamp(*self.config.log_std_bounds)
        elif self.sigma == "gsde":
            log_std = (features.square().mm(self.noise_spreads().square()) + GSDE_FLOOR).log() * 0.5
        else:
            log_std = self.log_std
        if limit := self.config.mean_limit:
            mean = mean.clamp(-limit, limit)
        return Heads(mean, log_std, logits if self.fold is None else logits.mm(self.fold))
