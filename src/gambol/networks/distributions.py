"""The action distribution in NumPy, for acting: choosing from logits, and scaling samples to a task's bounds."""

import math
from typing import NamedTuple

import numpy as np

from gambol.core.specs import ActionSpec
from gambol.core.types import Array


def choose(actions: ActionSpec, logits: Array, rng: np.random.Generator | None) -> Array:
    """[B, branches] choices from masked [B, choices] logits: the likeliest or, with `rng`, a sample."""
    if rng is not None:
        logits = logits + rng.gumbel(size=logits.shape)
    if len(actions.branches) == 1:
        best: Array = logits.argmax(axis=1, keepdims=True)
        return best
    chosen = np.empty((len(logits), len(actions.branches)), np.int64)
    for branch, choices in enumerate(actions.branch_slices):
        chosen[:, branch] = logits[:, choices].argmax(axis=1)
    return chosen


def log_softmax(logits: Array) -> Array:
    """[B, choices] log-probabilities, from one branch's logits."""
    shifted = logits - logits.max(axis=1, keepdims=True)
    log_probabilities: Array = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return log_probabilities


class ActionScale(NamedTuple):
    """From the Gaussian's units to the task's: clip(sample * scale + offset, low, high). All [n] float32."""

    scale: Array
    offset: Array
    low: Array
    high: Array

    @staticmethod
    def of(actions: ActionSpec, action_range: float | None) -> "ActionScale":
        """Samples of ±`action_range` reach the bounds. Where there is no range or bound, units are kept."""
        largest = float(np.finfo(np.float32).max)
        low, high = np.clip(np.array([actions.low, actions.high], np.float64), -largest, largest)
        bounded = (low > -largest) & (high < largest) & (action_range is not None)
        scale = np.where(bounded, (high - low) / 2 / (action_range or 1.0), 1.0)
        offset = np.where(bounded, (high + low) / 2, 0.0)
        return ActionScale(*np.array([scale, offset, low, high], np.float32))

    @property
    def divisor(self) -> Array:
        """`scale`, with 1 for an action whose bounds are equal."""
        return np.where(self.scale > 0, self.scale, np.float32(1))

    def apply(self, samples: Array) -> Array:
        scaled: Array = np.minimum(np.maximum(samples * self.scale + self.offset, self.low), self.high)
        return scaled


def squashed_moments(mean: Array, std: Array) -> tuple[Array, Array]:
    """The spread of tanh(x) for a Gaussian x, and the entropy that tanh adds, by quadrature. All [B, n]."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(64)
    weights /= weights.sum()
    x = mean[..., None] + std[..., None] * nodes
    deviations = np.tanh(x) - (np.tanh(x) @ weights)[..., None]
    log_slopes = 2 * (math.log(2) - np.logaddexp(x, -x))
    return np.sqrt(deviations**2 @ weights), log_slopes @ weights
