"""The actor's head and its LSTM's gates as plain linear layers, which is how every format holds them."""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from gambol.core.types import Array, State
from gambol.layers.actor_head import GSDE_FLOOR
from gambol.policy.policy import Policy

Layer: TypeAlias = tuple[Array, Array]  # [outputs, inputs] and [outputs].


class Heads(NamedTuple):
    """`spread` gives the log spread from the features or, under gSDE, the variance from their squares."""

    mean: Layer
    spread: Layer
    logits: Layer


def heads_of(policy: Policy, weights: State) -> Heads:
    head = policy.head
    ends = np.cumsum(head.widths[:-1])
    mean, spread, logits = zip(
        np.split(weights["head.weight"], ends), np.split(weights["head.bias"], ends), strict=True
    )
    if head.sigma == "gsde":
        size, log_std = policy.spec.actions.continuous, weights["log_std"]
        variances = np.broadcast_to(np.square(head.noise_spreads(log_std)).T, (size, len(log_std)))
        spread = variances, np.full(size, GSDE_FLOOR)
    if head.fold is not None:
        logits = head.fold.T @ logits[0], logits[1] @ head.fold
    return Heads(mean, spread, logits)


def lstm_gates(weights: Mapping[str, Array], name: str) -> Layer:
    """All four, from the input and the last output side by side."""
    weight = np.concatenate([weights[f"{name}.weight_ih"], weights[f"{name}.weight_hh"]], axis=1)
    return weight, weights[f"{name}.bias_ih"] + weights[f"{name}.bias_hh"]
