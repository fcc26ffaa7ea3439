"""Statistics for the slots that have just joined a trained normaliser."""

from collections.abc import Mapping, Sequence

import numpy as np

from gambol.core.types import Array, State
from gambol.policy.normalizer import Moments

_ENOUGH = 5000  # Rows.


class NewSlots:
    """A normaliser has one count for all its slots, so it would take as long as the old run to measure these."""

    def __init__(self, normalizers: Mapping[int, Moments], places: Mapping[int, Array]) -> None:
        self._normalizers, self._places = normalizers, places
        self._moments = {index: Moments(len(slots)) for index, slots in places.items()}

    def update(self, observations: Sequence[Array]) -> None:
        for index, places in self._places.items():
            own = self._moments[index]
            if own.count >= _ENOUGH:
                continue
            own.update(observations[index][:, places])
            state = self._normalizers[index].state()
            state["mean"][places] = own.mean
            state["squares"][places] = np.where(own.squares > 0, own.squares / own.count, 1) * state["count"]
            self._normalizers[index].restore(state)

    def state(self) -> State:
        return {str(index): {"places": self._places[index], **each.state()} for index, each in self._moments.items()}

    def restore(self, state: State) -> None:
        self._places = {int(index): each["places"] for index, each in state.items()}
        self._moments = {index: Moments(len(slots)) for index, slots in self._places.items()}
        for index, moments in self._moments.items():
            moments.restore(state[str(index)])
