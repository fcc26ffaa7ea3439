"""What a network is fed."""

from typing import NamedTuple, TypeAlias

import numpy as np
from torch import Tensor

from gambol.core.types import Array


class SensorInputs(NamedTuple):
    """R rows for a network that has encoders or memory. With memory they form P sequences, laid end to end.

    Only the LSTM ever sees padding, so none reaches a loss or a statistic.

    Attributes:
        parts: one [R, *shape] float tensor for each sensor.
        memory: [P, size] the state at each sequence's start.
        places: [R] each row's place in a grid of `length` steps by P. None makes each row a sequence.
        wanted: the places whose outputs are wanted. None is all the rows.
    """

    parts: tuple[Tensor, ...]
    memory: Tensor | None = None
    places: Tensor | None = None
    length: int = 1
    wanted: Tensor | None = None


# A plain network takes all sensors side by side.
Inputs: TypeAlias = Tensor | SensorInputs


def lay_out(first: Array) -> tuple[Array, int]:
    """The `places` and `length` of rows, from [R] bool that says which of them start a sequence."""
    starts, sequence = first.nonzero()[0], np.cumsum(first) - 1
    time = np.arange(len(first)) - starts[sequence]
    return time * len(starts) + sequence, int(time.max()) + 1
