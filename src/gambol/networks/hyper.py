"""A layer whose weights are made from a goal (Ha et al. 2016)."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gambol.networks.dense import ACTIVATIONS, Dense

_FEW_GOALS = 16


class HyperLayer(nn.Module):
    def __init__(self, inputs: int, outputs: int, goal_width: int, activation: str, rng: np.random.Generator) -> None:
        super().__init__()
        self.shape, self.activation = (inputs, outputs), activation
        self.inner = Dense.body([goal_width, outputs, outputs], "swish", "normal", rng)
        self.maker = Dense([rng.uniform(-1, 1, (inputs * outputs, outputs)) / math.sqrt(inputs * outputs)])
        self.bias = nn.Parameter(torch.zeros(outputs))

    def _weights(self, goal: Tensor) -> Tensor:
        return self.maker.forward(functional.layer_norm(self.inner.forward(goal), self.shape[1:])).view(-1, *self.shape)

    def forward(self, x: Tensor, goal: Tensor) -> Tensor:
        """[B, outputs], from [B, inputs] and [B, goal_width]."""
        if goal.is_cpu and not goal.requires_grad:
            # Goals are usually a few categories, and making a matrix costs `outputs` times as much as using it.
            rows = np.ascontiguousarray(goal.numpy()).view(f"V{goal.shape[1] * 4}").ravel()
            _, first, kind = np.unique(rows, return_index=True, return_inverse=True)
            if len(first) <= _FEW_GOALS:
                product = (x @ self._weights(goal[torch.from_numpy(first)]))[
                    torch.from_numpy(kind), torch.arange(len(x))
                ]
                return ACTIVATIONS[self.activation].forward(product + self.bias)
        return ACTIVATIONS[self.activation].forward((x[:, None] @ self._weights(goal))[:, 0] + self.bias)
