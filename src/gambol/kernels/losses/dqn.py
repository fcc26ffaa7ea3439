"""DQN's choice of the next action."""

from collections.abc import Sequence

import numpy as np

from gambol.core.types import Array
from gambol.kernels.compiling import kernel
from gambol.kernels.graph import Graph, Value
from gambol.kernels.maths import ZERO


@kernel
def _greedy(values: Array, mask: Array, share: np.float32, ranks: Array, shares: Array, size: int) -> None:
    """For one branch's [choices, S * Q, columns] values."""
    choices, each, columns = values.shape
    ranks[:] = ZERO
    shares[:] = ZERO
    for choice in range(choices):
        for index in range(each):
            for column in range(columns):
                ranks[choice, column] += values[choice, index, column]
    for column in range(size):
        best = 0
        for choice in range(1, choices):
            if mask[choice, column] and not (mask[best, column] and ranks[choice, column] <= ranks[best, column]):
                best = choice
        shares[best, column] = share


def greedy(graph: Graph, values: Value, mask: Value, branches: Sequence[slice]) -> Value:
    """1 / branches for each branch's best allowed choice, and 0 for the others."""
    shares, ranks = graph.result(len(mask), mask), graph.scratch(len(mask), mask)
    by_choice, share = values.data.reshape(len(mask), -1, mask.columns), np.float32(1 / len(branches))
    for rows in branches:
        graph.call(_greedy, by_choice[rows], mask.data[rows], share, ranks[rows], shares.data[rows], mask.size)
    return shares
