"""PPO's loss. Each kernel fills a gradient, and its own entries of `terms`: means over the minibatch."""

import math

from gambol.core.types import Array
from gambol.kernels.compiling import kernel
from gambol.kernels.maths import total

POLICY, KL, CLIPPED, VALUE, ENTROPY, TERMS = range(6)


@kernel
def standardize_advantages(advantages: Array, size: int) -> None:
    if size < 2:
        return
    mean = sum_of_squares = 0.0
    for column in range(size):
        mean += advantages[column] / size
    for column in range(size):
        sum_of_squares += (advantages[column] - mean) ** 2
    spread = math.sqrt(sum_of_squares / (size - 1)) + 1e-8
    for column in range(size):
        advantages[column] = (advantages[column] - mean) / spread


@kernel
def clipped_surrogate(
    log_probs: Array,
    old_log_probs: Array,
    advantages: Array,
    joined: int,
    clip_range: float,
    largest_log_ratio: float,
    gradient: Array,
    terms: Array,
    size: int,
) -> None:
    """Each ratio is for `joined` of the action's factors: all of them, or one."""
    share = joined / (len(log_probs) * size)
    loss = kl = clipped = 0.0
    for first in range(0, len(log_probs), joined):
        for column in range(size):
            log_ratio = 0.0
            for factor in range(first, first + joined):
                log_ratio += log_probs[factor, column] - old_log_probs[factor, column]
            ratio = math.exp(log_ratio)
            kl += ratio - 1 - log_ratio
            clipped += abs(ratio - 1) > clip_range
            saturated = log_ratio > largest_log_ratio
            if saturated:
                ratio = math.exp(largest_log_ratio)
            gain = ratio * advantages[column]
            held = min(max(ratio, 1 - clip_range), 1 + clip_range) * advantages[column]
            loss -= held if held < gain else gain
            for factor in range(first, first + joined):
                gradient[factor, column] = 0.0 if held < gain or saturated else -gain * share
    terms[POLICY], terms[KL], terms[CLIPPED] = loss * share, kl * share, clipped * share


@kernel
def value_error(
    values: Array,
    returns: Array,
    old_values: Array,
    clip_range: float,
    weight: float,
    gradient: Array,
    terms: Array,
    size: int,
) -> None:
    share = 1 / (len(values) * size)
    loss = 0.0
    for signal in range(len(values)):
        for column in range(size):
            error = values[signal, column] - returns[signal, column]
            move = values[signal, column] - old_values[signal, column]
            held = old_values[signal, column] + math.copysign(clip_range, move) - returns[signal, column]
            is_held = abs(move) > clip_range and abs(held) > abs(error)
            loss += held * held if is_held else error * error
            gradient[signal, column] = 0.0 if is_held else 2 * error * weight * share
    terms[VALUE] = loss * share


@kernel
def entropy_bonus(entropies: Array, shares: Array, weight: float, gradient: Array, terms: Array, size: int) -> None:
    """`shares` has each factor's in the entropy."""
    terms[ENTROPY] = 0
    for factor in range(len(entropies)):
        terms[ENTROPY] += shares[factor] * total(entropies[factor], size) / size
        gradient[factor, :] = -weight * shares[factor] / size


@kernel
def adapt_rate(
    terms: Array, target: float, factor: float, lowest: float, highest: float, rounding: float, rate: Array
) -> None:
    """As `adapted_rate`, in place."""
    if terms[KL] > 2 * target:
        rate[0] = max(rate[0] / factor, min(lowest, rate[0]))
    elif rounding < terms[KL] < target / 2:
        rate[0] = min(rate[0] * factor, max(highest, rate[0]))


@kernel
def keep_terms(terms: Array, history: Array, dealt: int, kl_limit: float) -> bool:
    """As the row of the latest minibatch. True ends the update, because the policy has moved too far."""
    for index in range(TERMS):
        history[dealt - 1, index] = terms[index]
    return bool(terms[KL] > kl_limit)
