"""What a policy would do, in the task's units."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gambol.config.network import NetworkConfig
from gambol.core.specs import ActionSpec
from gambol.core.types import Array
from gambol.layers.operations import FORBIDDEN, HALF_LOG_TAU
from gambol.networks.distributions import ActionScale, log_softmax, squashed_moments


@dataclass(frozen=True)
class Distribution:
    """The distribution that a policy draws its action from, as `Policy.distribution` gives it.

    Here n counts the continuous actions. For a batch of B observations, every array has a leading axis of B. A policy
    that never samples, such as DQN's or TD3's, has no spread, no entropy, and a probability of 1 for its choice.

    Attributes:
        mean: [n] the centre of each continuous action, in the task's units, before any clipping to its bounds.
        std: [n] the standard deviation of each, likewise.
        probabilities: an array for each discrete branch, with the probability of each of its choices.
        entropy: one number for the whole action, in nats.
    """

    mean: Array
    std: Array
    probabilities: tuple[Array, ...]
    entropy: Array


def distribution_of(
    actions: ActionSpec, config: NetworkConfig, scale: ActionScale, record: Mapping[str, Array], allowed: Array | None
) -> Distribution:
    """For a batch, from the record of its deterministic decision."""
    mean, logits = record["mean"], record["logits"]
    centre = (np.tanh(mean) if config.squash else mean) * scale.scale + scale.offset
    if config.sigma == "none":
        certain = [np.eye(size)[each] for size, each in zip(actions.branches, record["chosen"].T, strict=True)]
        return Distribution(centre, np.zeros_like(mean), tuple(certain), np.zeros(len(mean)))
    if allowed is not None:
        logits = np.where(allowed, logits, FORBIDDEN)
    log_std = np.broadcast_to(record["log_std"], mean.shape)
    std = np.exp(log_std)
    entropy = (log_std + HALF_LOG_TAU + 0.5).sum(1) + np.log(scale.scale[scale.scale > 0]).sum()
    probabilities = []
    for choices in actions.branch_slices:
        log_probabilities = log_softmax(logits[:, choices])
        probabilities.append(np.exp(log_probabilities))
        entropy = entropy - (probabilities[-1] * log_probabilities).sum(1)
    if config.squash:
        std, added = squashed_moments(mean, std)
        entropy = entropy + added.sum(1)
    return Distribution(centre, std * scale.scale, tuple(probabilities), entropy)
