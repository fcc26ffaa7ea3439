"""From an actor's outputs to actions."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gambol.config.network import NetworkConfig
from gambol.core.specs import ActionSpec
from gambol.core.steps import Actions
from gambol.core.types import Array
from gambol.layers.actor_head import Outputs
from gambol.layers.operations import FORBIDDEN
from gambol.networks.distributions import ActionScale, choose


class Decision(NamedTuple):
    """Actions for B agents, and the network outputs that a learner stores with them.

    Attributes:
        actions: what the world receives.
        record: `samples` [B, n] before scaling, `chosen` [B, branches], and the heads that they came from.
        memory: [B, size] the LSTM's next state, if there is one.
    """

    actions: Actions
    record: Mapping[str, Array] = {}
    memory: Array | None = None


class ActionSampler:
    """It samples, masks and scales a behaviour's actions."""

    def __init__(self, actions: ActionSpec, config: NetworkConfig) -> None:
        self._actions, self._config = actions, config
        self.scale = ActionScale.of(actions, config.action_range)

    def decide(
        self, outputs: Outputs, mask: Array | None, rng: np.random.Generator | None, noise: Array | None = None
    ) -> Decision:
        """Without `rng`, the mean and the likeliest choices. `noise` is gSDE's: [B, features, n], times its spreads."""
        features, mean, log_std, logits, memory = outputs
        if self._config.sigma == "none":
            rng = None
        samples = mean
        if rng is not None and noise is not None:
            samples = mean + np.einsum("bf,bfn->bn", features, noise)
        elif rng is not None and mean.size:
            samples = mean + np.exp(log_std) * rng.standard_normal(mean.shape, np.float32)
        masked = logits if mask is None else np.where(mask, logits, FORBIDDEN)
        chosen = choose(self._actions, masked, rng if logits.size else None)
        record = {"samples": samples, "chosen": chosen, "mean": mean, "log_std": log_std, "logits": logits}
        continuous = self.in_task_units(samples) if mean.size else samples
        return Decision(Actions(continuous, chosen), record, memory)

    def squashed(self, samples: Array) -> Array:
        return np.tanh(samples) if self._config.squash else samples

    def in_task_units(self, samples: Array) -> Array:
        """The [B, n] continuous actions that the world receives for these samples."""
        return self.scale.apply(self.squashed(samples))

    def blank_record(self) -> dict[str, Array]:
        """One row of zeros in the form of `Decision.record`."""
        actions = self._actions
        continuous = {name: np.zeros(actions.continuous, np.float32) for name in ("samples", "mean", "log_std")}
        chosen = np.zeros(len(actions.branches), np.int64)
        logits = np.zeros(actions.choices, np.float32)
        return {**continuous, "chosen": chosen, "logits": logits}
