"""MA-POCA's critic (Cohen et al. 2022): attention over a group's members, whose order and number do not matter."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gambol.config.network import NetworkConfig
from gambol.core.specs import ActionSpec, SensorSpec
from gambol.networks.attention import HEADS, IGNORED, WIDTH
from gambol.networks.dense import Dense, initial_weights
from gambol.networks.encoders import Encoder, OwnEncoder
from gambol.networks.inputs import Inputs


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


class GroupCritic(nn.Module):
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
        self.encoder = (OwnEncoder if config.encoder else Encoder)(sensors, config, rng)
        width, *_ = widths = config.critic_widths or (WIDTH,)
        inner = min(math.ceil(width / HEADS) * HEADS, WIDTH)

        def linear(inputs: int, outputs: int, gain: float = 1.0) -> Dense:
            return Dense([initial_weights((outputs, inputs), "normal", gain, rng)])

        self.observed = linear(self.encoder.width + (config.memory.size if config.memory else 0), width)
        self.acted = linear(actions.continuous + actions.choices, width, 0.5)
        self.query, self.key, self.value = (linear(width, inner) for _ in range(3))
        self.output = linear(inner, width, 0.5)
        self.counted = linear(1, width, 0.5)
        self.body = Dense.body([width, *widths], config.activation, config.init, rng)
        self.head = linear(widths[-1], signals, 0.1)

    def forward(self, sets: MemberSets) -> Tensor:
        """[S, signals]."""
        observed = self.observed.forward(self._encode(sets.seen))
        embedded = functional.silu(torch.cat([observed, observed + self.acted.forward(sets.actions)]))
        embedded = functional.layer_norm(embedded, embedded.shape[1:])
        count = sets.present.sum(1, keepdim=True)
        mean = functional.embedding_bag(sets.entries, embedded, mode="sum", per_sample_weights=sets.present / count)
        attended = self._attend(embedded, mean, sets)
        pooled = functional.layer_norm(mean + self.output.forward(attended), mean.shape[1:])
        return self.head.forward(self.body.forward(pooled + self.counted.forward(count.log())))

    def _encode(self, seen: Inputs) -> Tensor:
        if isinstance(seen, Tensor):
            return seen
        encoded = self.encoder.forward(seen.parts)[0]
        return encoded if seen.memory is None else torch.cat([encoded, seen.memory], 1)

    def _attend(self, embedded: Tensor, mean: Tensor, sets: MemberSets) -> Tensor:
        """[S, inner]. Each set's mean asks the questions, so the cost grows with M and not with its square."""
        count, size = sets.entries.shape
        query = self.query.forward(mean).view(count, 1, HEADS, -1)
        key, value = (
            functional.embedding(sets.entries, each.forward(embedded)).view(count, size, HEADS, -1)
            for each in (self.key, self.value)
        )
        # Groups are small, and batched matrix products are slow on matrices that small.
        scores = (query * key).sum(3) / math.sqrt(key.shape[3]) + ((1 - sets.present) * IGNORED)[..., None]
        return (value * scores.softmax(1)[..., None]).sum(1).flatten(1)
