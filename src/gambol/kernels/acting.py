"""Choosing actions. Each kernel draws the numbers that `Policy.decide` would, and writes a row for each agent."""

import math

import numpy as np

from gambol.core.types import Array
from gambol.kernels.compiling import kernel
from gambol.kernels.maths import clamp, exp, tanh


@kernel
def to_rows(values: Array, out: Array, size: int) -> None:
    """`out = values.T`."""
    for column in range(size):
        for feature in range(len(values)):
            out[column, feature] = values[feature, column]


@kernel
def add_gaussian_noise(rng: np.random.Generator, log_std: Array, samples: Array, size: int) -> None:
    for agent in range(size):
        for action in range(samples.shape[1]):
            samples[agent, action] += exp(log_std[agent, action]) * rng.standard_normal(dtype=np.float32)


@kernel
def to_task_units(samples: Array, squash: bool, scale: Array, unit: Array, scaled: Array, size: int) -> None:
    """`scale` is an `ActionScale` as [4, n]."""
    for agent in range(size):
        for action in range(samples.shape[1]):
            value = unit[agent, action] = tanh(samples[agent, action]) if squash else samples[agent, action]
            value = value * scale[0, action] + scale[1, action]
            scaled[agent, action] = clamp(value, scale[2, action], scale[3, action])


@kernel
def add_gumbel_noise(rng: np.random.Generator, scores: Array, size: int) -> None:
    """The highest of a branch's logits is then a sample from it."""
    for agent in range(size):
        for choice in range(scores.shape[1]):
            scores[agent, choice] -= math.log(-math.log(1 - rng.random()))


@kernel
def explore_uniformly(rng: np.random.Generator, epsilon: float, exploring: Array, scores: Array, size: int) -> None:
    """With a chance of epsilon, an agent's values are replaced by random ones."""
    for agent in range(size):
        exploring[agent] = rng.random() < epsilon
    for agent in range(size):
        if exploring[agent]:
            for choice in range(scores.shape[1]):
                scores[agent, choice] = rng.random()


@kernel
def choose_best(scores: Array, mask: Array, ends: Array, chosen: Array, size: int) -> None:
    """Each branch's allowed choice with the highest score. `ends` says where their choices end."""
    for agent in range(size):
        for branch in range(len(ends)):
            start = best = ends[branch - 1] if branch else 0
            for choice in range(start + 1, ends[branch]):
                if mask[agent, choice] and not (mask[agent, best] and scores[agent, choice] <= scores[agent, best]):
                    best = choice
            chosen[agent, branch] = best - start


@kernel
def update_moments(
    values: Array,
    count: int,
    least_variance: float,
    mean: Array,
    squares: Array,
    shift: Array,
    spread: Array,
    size: int,
) -> None:
    """As `Moments.update`, where `count` already includes these rows."""
    for feature in range(len(mean)):
        origin = mean[feature] if count > size else np.float64(values[0, feature])
        move = added = 0.0
        for agent in range(size):
            move += values[agent, feature] - origin
        move /= count
        for agent in range(size):
            before = values[agent, feature] - origin
            added += before * (before - move)
        shift[feature] = mean[feature] = origin + move
        squares[feature] += added
        spread[feature] = math.sqrt(max(squares[feature] / count, least_variance))
