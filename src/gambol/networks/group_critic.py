"""MA-POCA's critic (Cohen et al. 2022): attention over a group's members, whose order and number do not matter."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gambol.config.network import NetworkConfig
from gambol.core.specs import ActionSpec, SensorSpec
from gambol.layers.attention import HEADS, WIDTH
from gambol.layers.dense import init_hidden_layers, perceptron
from gambol.layers.encoder import Encoder
from gambol.layers.operations import IGNORED
from gambol.networks.inputs import Inputs
from gambol.networks.network import Network, TorchInitializer


class MemberSets(NamedTuple):
    """S sets of up to M members, drawn from U rows.

    Attributes:
        seen: the rows' observations.
        actions: [U, n + choices] what each then did.
        entries: [S, M] each member's row if it is shown without its action, or U more than that if with it.
        present: [S, M] float, 0 for padding.
    """

    seen: Inputs
    actions: Tensor
    entries: Tensor
    present: Tensor


class GroupCritic(Network):
    """A set with no actions gives the group's value. One with all but a member's own gives that member's baseline.

    Each row is encoded once, however many sets it is in. With memory, a member is shown with its actor's state.
    """

    def __init__(
        self,
        sensors: Sequence[SensorSpec],
        actions: ActionSpec,
        signals: int,
        config: NetworkConfig,
        rng: np.random.Generator,
    ) -> None:
        super().__init__()
        init = TorchInitializer(self, rng)
        self._encoder = Encoder(sensors, config)
        encoded = self._encoder.init(init)
        width, *_ = widths = config.critic_widths or (WIDTH,)
        self._depth, self._activation = len(widths), config.activation
        inner = min(math.ceil(width / HEADS) * HEADS, WIDTH)

        def add(name: str, inputs: int, outputs: int, gain: float = 1.0) -> None:
            init.add_linear(name, init.matrix((outputs, inputs), "normal", gain))

        add("observed", encoded + (config.memory.size if config.memory else 0), width)
        add("acted", actions.continuous + actions.choices, width, 0.5)
        for name in ("query", "key", "value"):
            add(name, width, inner)
        add("output", inner, width, 0.5)
        add("counted", 1, width, 0.5)
        init_hidden_layers(init, "hidden", [width, *widths], config.init)
        add("head", widths[-1], signals, 0.1)

    def forward(self, sets: MemberSets) -> Tensor:
        """[S, signals]."""
        ops = self.ops()
        observed = ops.linear(self._encode(sets.seen), "observed")
        embedded = functional.silu(torch.cat([observed, observed + ops.linear(sets.actions, "acted")]))
        embedded = ops.layer_norm(embedded)
        count = sets.present.sum(1, keepdim=True)
        mean = functional.embedding_bag(sets.entries, embedded, mode="sum", per_sample_weights=sets.present / count)
        attended = self._attend(embedded, mean, sets)
        pooled = ops.layer_norm(mean + ops.linear(attended, "output"))
        return perceptron(ops, pooled + ops.linear(count.log(), "counted"), self._depth, self._activation)

    def _encode(self, seen: Inputs) -> Tensor:
        if isinstance(seen, Tensor):
            return seen
        encoded = self._encoder.apply(self.ops(), seen.parts)[0]
        return encoded if seen.memory is None else torch.cat([encoded, seen.memory], 1)

    def _attend(self, embedded: Tensor, mean: Tensor, sets: MemberSets) -> Tensor:
        """[S, inner]. Each set's mean asks the questions, so the cost grows with M and not with its square."""
        ops = self.ops()
        count, size = sets.entries.shape
        query = ops.linear(mean, "query").view(count, 1, HEADS, -1)
        key, value = (
            functional.embedding(sets.entries, ops.linear(embedded, name)).view(count, size, HEADS, -1)
            for name in ("key", "value")
        )
        # Groups are small, and batched matrix products are slow on matrices that small.
        scores = (query * key).sum(3) / math.sqrt(key.shape[3]) + ((1 - sets.present) * IGNORED)[..., None]
        return (value * scores.softmax(1)[..., None]).sum(1).flatten(1)
