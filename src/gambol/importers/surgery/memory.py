"""Putting a new LSTM between a trained network's last hidden layer and its head, without changing its outputs."""

import numpy as np

from gambol.core.types import Array, State

_GATE = 4.0  # The bias that holds a gate open or shut, to within 2%.
_AMPLITUDE = 0.3  # Of a unit's input, for the largest outputs that features of size 1 could give.


def pass_through(lstm: State, head: Array) -> tuple[State, Array]:
    """The `lstm.*` weights and an [outputs, width] head that together give what an [outputs, features] one gave.

    Some units carry the outputs: they forget at once, and get inputs small enough for tanh to be nearly linear. Each
    output is spread over many of them, so that the head need not magnify much. The rest are free to remember.
    """
    width = lstm["lstm.weight_hh"].shape[1]
    directions = np.linalg.svd(head, full_matrices=False)[0][:, :width]  # [outputs, k]
    count = max(width // 2, directions.shape[1])
    spreading = np.linalg.qr(np.random.default_rng(0).standard_normal((count, directions.shape[1])))[0]
    mixing = spreading @ directions.T  # [count, outputs]
    inputs = mixing @ head
    scale = _AMPLITUDE / max(np.abs(inputs).sum(axis=1).mean(), _AMPLITUDE)
    weights = {name: values.reshape(4, width, -1).copy() for name, values in lstm.items()}
    for values in weights.values():
        values[:, :count] = 0
    # The blocks are the input gate, the forget gate, the cell's input and the output gate.
    weights["lstm.weight_ih"][2, :count] = scale * inputs
    weights["lstm.bias_ih"][:, :count] = np.array([_GATE, -_GATE, 0, _GATE])[:, None, None]
    gate = 1 / (1 + np.exp(-_GATE))
    new_head = np.zeros((len(head), width), np.float32)
    new_head[:, :count] = mixing.T / (scale * gate)  # The leak through the forget gate makes up for one of the two.
    return {name: values.reshape(lstm[name].shape) for name, values in weights.items()}, new_head
