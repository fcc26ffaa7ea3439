"""Self-attention over lists of entities, whose order and number do not matter. A row of zeros is absent."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gambol.networks.dense import Dense

WIDTH, HEADS = 128, 4
ABSENT_BELOW = 0.01  # Of a row's squared length.
IGNORED = -1e6


class EntityAttention(nn.Module):
    def __init__(self, own_width: int, entity_widths: Sequence[int], rng: np.random.Generator) -> None:
        """`own_width` is that of the agent's other encodings, which each entity is read beside."""
        super().__init__()

        def layer(inputs: int, activation: str = "none") -> Dense:
            return Dense([rng.normal(0, math.sqrt(0.125 / WIDTH), (WIDTH, inputs))], activation)

        self.own = layer(own_width, "swish") if own_width else None
        self.embeddings = [layer(width + WIDTH * bool(own_width), "swish") for width in entity_widths]
        for index, embedding in enumerate(self.embeddings):
            self.add_module(f"embedding{index}", embedding)
        self.query, self.key, self.value, self.output = (layer(WIDTH) for _ in range(4))

    def forward(self, own: Tensor | None, lists: Sequence[Tensor]) -> Tensor:
        """[B, WIDTH], from [B, own_width] and a [B, entities, width] tensor for each list."""
        own = self.own.forward(own) if self.own and own is not None else None
        embedded = []
        for embedding, rows in zip(self.embeddings, lists, strict=True):
            ((weight, bias),) = embedding.layers
            # The agent's share of the product is the same for every entity.
            shared = bias if own is None else functional.linear(own, weight[:, :WIDTH], bias)[:, None]
            embedded.append(functional.silu(functional.linear(rows, weight[:, -rows.shape[2] :]) + shared))
        present = torch.cat([rows.square().sum(2) >= ABSENT_BELOW for rows in lists], 1).float()
        x = functional.layer_norm(torch.cat(embedded, 1), (WIDTH,))
        query, key, value = (
            each.forward(x).view(len(x), -1, HEADS, WIDTH // HEADS).transpose(1, 2)
            for each in (self.query, self.key, self.value)
        )
        scores = query @ key.transpose(2, 3) / math.sqrt(WIDTH) + (1 - present)[:, None, None] * IGNORED
        attended = (scores.softmax(3) @ value).transpose(1, 2).flatten(2)
        x = functional.layer_norm(self.output.forward(attended) + x, (WIDTH,))
        return (x * present[..., None]).sum(1) / (present.sum(1, keepdim=True) + 1e-7)
