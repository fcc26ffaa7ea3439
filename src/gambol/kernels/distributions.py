"""The action distribution: n independent Gaussians, and a masked categorical for each branch."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gambol.core.types import Array
from gambol.kernels.compiling import kernel
from gambol.kernels.graph import Graph, Value
from gambol.kernels.maths import HALF, ONE, TWO, ZERO, exp, log1p, tanh
from gambol.kernels.scratch import aligned_zeros
from gambol.kernels.shapes import split
from gambol.layers.operations import FORBIDDEN, HALF_LOG_TAU

_HALF_LOG_TAU = np.float32(HALF_LOG_TAU)
_LOG_TWO = np.float32(math.log(2))
_FORBIDDEN = np.float32(FORBIDDEN)


@kernel
def _gaussian(mean: Array, log_std: Array, samples: Array, log_probs: Array, entropies: Array) -> None:
    for i in range(len(mean)):
        deviation = (samples[i] - mean[i]) / exp(log_std[i])
        log_probs[i] = -HALF * deviation * deviation - log_std[i] - _HALF_LOG_TAU
        entropies[i] = log_std[i] + _HALF_LOG_TAU + HALF


@kernel
def _gaussian_backward(
    mean: Array, log_std: Array, samples: Array, d_log_probs: Array, d_entropies: Array, d_mean: Array, d_log_std: Array
) -> None:
    for i in range(len(mean)):
        std = exp(log_std[i])
        deviation = (samples[i] - mean[i]) / std
        d_mean[i] = d_log_probs[i] * deviation / std
        d_log_std[i] = d_log_probs[i] * (deviation * deviation - ONE) + d_entropies[i]


def gaussian(graph: Graph, mean: Value, log_std: Value, samples: Value) -> tuple[Value, Value]:
    """Each of the n samples' log-probability, and each Gaussian's entropy."""
    log_probs, entropies = (graph.result(len(mean), mean, log_std) for _ in range(2))
    given = [each.data.ravel() for each in (mean, log_std, samples)]
    graph.call(_gaussian, *given, log_probs.data.ravel(), entropies.data.ravel())

    @graph.on_backward(log_probs, entropies)
    def _(d_log_probs: Array, d_entropies: Array) -> None:
        gradients = d_log_probs, d_entropies, graph.new_gradient(mean), graph.new_gradient(log_std)
        graph.call(_gaussian_backward, *given, *(each.ravel() for each in gradients))

    return log_probs, entropies


@kernel
def _draw_normal(rng: np.random.Generator, out: Array, size: int) -> None:
    for column in range(size):
        for row in range(len(out)):
            out[row, column] = rng.standard_normal(dtype=np.float32)


def normal(graph: Graph, rng: np.random.Generator, like: Value) -> Value:
    """The numbers that `rng.standard_normal((size, features), np.float32)` would give."""
    noise = Value(aligned_zeros(*like.data.shape), like.size)
    graph.call(_draw_normal, rng, noise.data, like.size)
    return noise


@kernel
def _squashed_sample(mean: Array, log_std: Array, noise: Array, action: Array, entropy: Array) -> None:
    entropy[:] = ZERO
    for row in range(len(mean)):
        for column in range(len(entropy)):
            draw = noise[row, column]
            value = mean[row, column] + exp(log_std[row, column]) * draw
            # log(1 - tanh^2), in a form that stays exact where tanh has saturated.
            log_slope = TWO * (_LOG_TWO - abs(value) - log1p(exp(-TWO * abs(value))))
            action[row, column] = tanh(value)
            entropy[column] += HALF * draw * draw + log_std[row, column] + _HALF_LOG_TAU + log_slope


@kernel
def _squashed_sample_backward(
    log_std: Array, noise: Array, action: Array, d_action: Array, d_entropy: Array, d_mean: Array, d_log_std: Array
) -> None:
    for row in range(len(action)):
        for column in range(len(d_entropy)):
            squashed = action[row, column]
            d_value = d_action[row, column] * (ONE - squashed * squashed) - TWO * squashed * d_entropy[column]
            d_mean[row, column] = d_value
            d_log_std[row, column] = d_value * exp(log_std[row, column]) * noise[row, column] + d_entropy[column]


def squashed_sample(graph: Graph, mean: Value, log_std: Value, noise: Value) -> tuple[Value, Value]:
    """tanh of a sample that gradients flow through, and minus its log-probability: an estimate of the entropy."""
    action, entropy = graph.result(len(mean), mean, log_std), graph.result(1, mean, log_std)
    graph.call(_squashed_sample, mean.data, log_std.data, noise.data, action.data, entropy.data[0])

    @graph.on_backward(action, entropy)
    def _(d_action: Array, d_entropy: Array) -> None:
        gradients = d_action, d_entropy[0], graph.new_gradient(mean), graph.new_gradient(log_std)
        graph.call(_squashed_sample_backward, log_std.data, noise.data, action.data, *gradients)

    return action, entropy


class Categorical(NamedTuple):
    """For one branch: each choice's log-probability, its probability times a constant, and the one entropy."""

    log_probs: Value
    shares: Value
    entropy: Value


@kernel
def _categorical(
    logits: Array,
    mask: Array,
    scale: np.float32,
    room: Array,
    log_probs: Array,
    shares: Array,
    entropy: Array,
    size: int,
) -> None:
    choices, columns = logits.shape
    highest, normalizer = room[0], room[1]
    highest[:] = -np.inf
    normalizer[:] = ZERO
    entropy[:] = ZERO
    for choice in range(choices):
        for column in range(columns):
            logit = logits[choice, column]
            logit = log_probs[choice, column] = logit if mask[choice, column] else _FORBIDDEN
            highest[column] = logit if logit > highest[column] else highest[column]
    for choice in range(choices):
        for column in range(columns):
            log_probs[choice, column] -= highest[column]
            normalizer[column] += exp(log_probs[choice, column])
    for column in range(size):
        normalizer[column] = np.log(normalizer[column])
    for choice in range(choices):
        for column in range(columns):
            log_probs[choice, column] -= normalizer[column]
            probability = exp(log_probs[choice, column])
            shares[choice, column] = scale * probability
            entropy[column] -= probability * log_probs[choice, column]


@kernel
def _categorical_backward(
    log_probs: Array,
    mask: Array,
    scale: np.float32,
    d_log_probs: Array,
    d_shares: Array,
    d_entropy: Array,
    sums: Array,
    d_logits: Array,
) -> None:
    choices, columns = log_probs.shape
    sums[:] = ZERO
    for choice in range(choices):
        for column in range(columns):
            log_prob = log_probs[choice, column]
            d_probability = scale * d_shares[choice, column] - d_entropy[column] * (log_prob + ONE)
            d_logits[choice, column] = d_log_probs[choice, column] + exp(log_prob) * d_probability
            sums[column] += d_logits[choice, column]
    for choice in range(choices):
        for column in range(columns):
            gradient = d_logits[choice, column] - exp(log_probs[choice, column]) * sums[column]
            d_logits[choice, column] = gradient if mask[choice, column] else ZERO


def _branch(graph: Graph, logits: Value, mask: Value, scale: np.float32) -> Categorical:
    log_probs, shares, entropy = (graph.result(rows, logits) for rows in (len(logits), len(logits), 1))
    results = log_probs.data, shares.data, entropy.data[0]
    graph.call(_categorical, logits.data, mask.data, scale, graph.scratch(2, logits), *results, logits.size)

    @graph.on_backward(log_probs, shares, entropy)
    def _(d_log_probs: Array, d_shares: Array, d_entropy: Array) -> None:
        gradients = d_log_probs, d_shares, d_entropy[0], graph.scratch(1, logits)[0], graph.new_gradient(logits)
        graph.call(_categorical_backward, log_probs.data, mask.data, scale, *gradients)

    return Categorical(log_probs, shares, entropy)


def categoricals(graph: Graph, logits: Value, mask: Value, branches: Sequence[int]) -> list[Categorical]:
    """The mask is 0 for a choice that is not allowed. The shares of all branches together add up to 1."""
    pairs = zip(split(graph, logits, branches), split(graph, mask, branches), strict=True)
    return [_branch(graph, own, allowed, np.float32(1 / len(branches))) for own, allowed in pairs]
