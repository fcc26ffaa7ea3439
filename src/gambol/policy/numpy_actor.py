"""An actor that runs in NumPy, which is all that a loaded policy needs."""

from collections.abc import Mapping, Sequence

import numpy as np

from gambol.core.types import Array, State
from gambol.layers.actor_head import ActorHead, Outputs
from gambol.layers.body import Body
from gambol.layers.numpy_ops import NumpyOps
from gambol.policy.preprocessing import Preprocessor


class NumpyActor:
    """It acts on the arrays that it is given, without copying them."""

    def __init__(
        self, body: Body, head: ActorHead, preprocessor: Preprocessor, weights: Mapping[str, Array], seen: Sequence[int]
    ) -> None:
        """`seen` holds the indexes of the sensors that the body takes."""
        self._seen = seen
        self._body = body
        self._head = head
        self._preprocessor = preprocessor
        self._ops = NumpyOps(weights)
        self._log_std = weights["log_std"]

    def outputs(self, observations: Sequence[Array]) -> Outputs:
        ops, body, preprocessor = self._ops, self._body, self._preprocessor
        memory = observations[-1] if preprocessor.has_memory else None
        if body.encoder.trivial:
            features, memory = body.after_encoder(ops, preprocessor.flat(observations, self._seen), None, memory)
        else:
            normalized = preprocessor.normalized(observations)
            parts = [_as_floats(normalized[index]) for index in self._seen]
            features, memory = body.apply(ops, parts, memory)
        return self._head.split(features, ops.linear(features, "head"), self._log_std, memory)

    def noise_spreads(self) -> Array:
        """gSDE's [features, n or 1] spreads."""
        return self._head.noise_spreads(self._log_std)

    def weights(self) -> State:
        """A copy."""
        return {name: values.copy() for name, values in self._ops.weights.items()}


def _as_floats(values: Array) -> Array:
    return values / np.float32(255) if values.dtype == np.uint8 else values
