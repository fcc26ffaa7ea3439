"""An agent's memory: one LSTM layer, whose state travels as the output and the cell side by side."""

import numpy as np
import torch
from torch import Tensor, nn

from gambol.core.types import Array
from gambol.networks.dense import initial_weights
from gambol.networks.inputs import SensorInputs


class Lstm(nn.Module):
    """Its gates are in torch's order: input, forget, cell, output."""

    def __init__(self, inputs: int, size: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.width = size // 2
        with torch.random.fork_rng(devices=[]):  # Leaves torch's generator alone.
            self.layer = nn.LSTM(inputs, self.width)
        self.weights: list[Tensor] = list(self.layer.parameters())
        for weight in self.weights[:2]:
            gates = [initial_weights((self.width, weight.shape[1]), "xavier", 1.0, rng) for _ in range(4)]
            weight.data.copy_(torch.tensor(np.concatenate(gates)))
        for bias in self.weights[2:]:
            bias.data.zero_()[self.width : size] = 1  # It starts by remembering.

    def forward(self, x: Tensor, sensor_inputs: SensorInputs, memory: Tensor) -> Tensor:
        """The outputs at the wanted places, from [R, inputs] and the [P, size] states that the sequences start from."""
        if sensor_inputs.places is None:
            return self.step(x, memory)[:, : self.width]
        grid = x.new_zeros(sensor_inputs.length * len(memory), x.shape[1]).index_copy_(0, sensor_inputs.places, x)
        state = tuple(half.contiguous()[None] for half in memory.split_with_sizes([self.width] * 2, 1))
        outputs: Tensor = self.layer(grid.view(sensor_inputs.length, len(memory), -1), state)[0]
        return outputs.flatten(0, 1).index_select(
            0, sensor_inputs.places if sensor_inputs.wanted is None else sensor_inputs.wanted
        )

    def step(self, x: Tensor, memory: Tensor) -> Tensor:
        """The next [B, size] state, whose first half is the output."""
        state = memory.split_with_sizes([self.width] * 2, 1)
        return torch.cat(torch.lstm_cell(x, state, *self.weights), 1)

    def on_arrays(self, x: Array, memory: Array) -> Array:
        """`step` in NumPy, for weights on the CPU."""
        from_input, from_output, *biases = (each.data.numpy() for each in self.weights)
        n = self.width
        sums = x.dot(from_input.T) + memory[:, :n].dot(from_output.T) + (biases[0] + biases[1])
        gates = np.tanh(sums * 0.5) * 0.5 + 0.5  # The sigmoid, in a form that cannot overflow.
        cell = gates[:, n : 2 * n] * memory[:, n:] + gates[:, :n] * np.tanh(sums[:, 2 * n : 3 * n])
        return np.concatenate([gates[:, 3 * n :] * np.tanh(cell), cell], axis=1)

    def scan(self, x: Tensor, starts: Array, memory: Tensor) -> tuple[Tensor, Tensor]:
        """The state before each of [R, inputs] rows, and each one's output, for whole runs that begin at `starts`."""
        before, outputs = x.new_empty(len(x), 2 * self.width), x.new_empty(len(x), self.width)
        lengths = np.diff(starts, append=len(x))
        order = np.argsort(-lengths, kind="stable")  # So that the runs still going are always the first ones.
        rows, memory = torch.from_numpy(starts[order]).to(x.device), memory[torch.from_numpy(order)]
        for going in np.searchsorted(-lengths[order], -np.arange(lengths.max())).tolist():
            rows, memory = rows[:going], memory[:going]
            before[rows] = memory
            memory = self.step(x[rows], memory)
            outputs[rows] = memory[:, : self.width]
            rows = rows + 1
        return before, outputs
