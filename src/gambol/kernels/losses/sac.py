"""The losses of SAC and its relatives.

N counts critics, S reward signals, Q quantiles, and K the parts of an action that have a temperature each.
"""

import math

import numpy as np

from gambol.core.types import Array
from gambol.kernels.compiling import kernel
from gambol.kernels.graph import Graph, Value
from gambol.kernels.maths import ONE, ZERO, clamp, total


@kernel
def smooth(actions: Array, noise: Array, std: np.float32, limit: np.float32) -> None:
    """TD3's target policy smoothing, in place."""
    for i in range(len(actions)):
        actions[i] = clamp(actions[i] + clamp(noise[i] * std, -limit, limit), -ONE, ONE)


@kernel
def exponentiate(logs: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] = math.exp(logs[i])


@kernel
def _bonus(entropy: Array, temperatures: Array, shares: Array, out: Array) -> None:
    out[:] = ZERO
    for part in range(len(entropy)):
        weight = temperatures[part] * shares[part]
        for column in range(len(out)):
            out[column] += weight * entropy[part, column]


@kernel
def _bonus_backward(temperatures: Array, shares: Array, d_out: Array, d_entropy: Array) -> None:
    for part in range(len(d_entropy)):
        weight = temperatures[part] * shares[part]
        for column in range(len(d_out)):
            d_entropy[part, column] = weight * d_out[column]


def entropy_bonus(graph: Graph, entropy: Value, temperatures: Array, shares: Array) -> Value:
    """The sum of K entropies, each times its temperature and its share."""
    bonus = graph.result(1, entropy)
    graph.call(_bonus, entropy.data, temperatures, shares, bonus.data[0])

    @graph.on_backward(bonus)
    def _(gradient: Array) -> None:
        graph.call(_bonus_backward, temperatures, shares, gradient[0], graph.new_gradient(entropy))

    return bonus


@kernel
def _lowest(values: Array, pool: Array, out: Array) -> None:
    """From [N, S, Q, columns] to the [S, M, columns] lowest, in no order. Each pass moves the highest to the end."""
    _, signals, quantiles, columns = values.shape
    for signal in range(signals):
        for row in range(len(pool)):
            own = values[row // quantiles, signal, row % quantiles]
            for column in range(columns):
                pool[row, column] = own[column]
        for last in range(len(pool) - 1, out.shape[1] - 1, -1):
            highest = pool[last]
            for row in range(last):
                for column in range(columns):
                    low, high = pool[row, column], highest[column]
                    swaps = low > high or high != high  # A NaN stays among the lowest, to be noticed.
                    pool[row, column], highest[column] = (high, low) if swaps else (low, high)
        for row in range(out.shape[1]):
            for column in range(columns):
                out[signal, row, column] = pool[row, column]


def lowest(graph: Graph, values: Value, shape: tuple[int, int], dropped: int) -> Value:
    """For each signal, the lowest critic's value or, with quantiles, TQC's N * (Q - dropped) lowest of them all."""
    signals, quantiles = shape
    stacked = values.data.reshape(-1, signals, quantiles, values.columns)
    kept = len(stacked) * (quantiles - dropped) if quantiles > 1 else 1
    out = graph.result(signals * kept, values)
    pool = graph.scratch(len(stacked) * quantiles, values)
    graph.call(_lowest, stacked, pool, out.data.reshape(signals, kept, -1))
    return out


@kernel
def _policy_loss(
    values: Array,
    bonus: Array,
    takes_lowest: bool,
    means: Array,
    losses: Array,
    d_values: Array,
    d_bonus: Array,
    size: int,
) -> None:
    """For [N, S, Q, columns] values. Critics that tie for the lowest share its gradient."""
    critics, signals, quantiles, columns = values.shape
    d_bonus[:] = -1 / size
    for column in range(columns):
        losses[column] = -bonus[column]
    for signal in range(signals):
        means[:] = ZERO
        for critic in range(critics):
            for quantile in range(quantiles):
                for column in range(columns):
                    means[critic, column] += values[critic, signal, quantile, column] / np.float32(quantiles)
        for column in range(size):
            limit = np.float32(np.inf)
            for critic in range(critics if takes_lowest else 0):
                limit = min(limit, means[critic, column])
            counted = 0
            for critic in range(critics):
                counted += not means[critic, column] > limit
            for critic in range(critics):
                share = (not means[critic, column] > limit) / (counted * signals)
                losses[column] -= share * means[critic, column]
                d_values[critic, signal, :, column] = -share / (size * quantiles)


def policy_loss(graph: Graph, values: Value, bonus: Value, shape: tuple[int, int], *, takes_lowest: bool) -> Value:
    """Give each column's loss, and start the way back from their mean. It climbs the lowest critic, or their mean."""
    stacked = (-1, *shape, values.columns)
    losses, by_critic = graph.result(1, bonus.detached()), values.data.reshape(stacked)
    means = graph.scratch(len(by_critic), values)
    gradients = graph.new_gradient(values).reshape(stacked), graph.new_gradient(bonus)[0]
    graph.call(_policy_loss, by_critic, bonus.data[0], takes_lowest, means, losses.data[0], *gradients, values.size)
    return losses


@kernel
def scale_by(x: Array, factor: np.float32, out: Array) -> None:
    for i in range(len(out)):
        out[i] = factor * x[i]


@kernel
def entropy_surplus(entropy: Array, target: float, out: Array, size: int) -> None:
    """The gradient of the continuous actions' log temperature."""
    out[0] = total(entropy, size) / size - target


@kernel
def branch_surplus(entropy: Array, mask: Array, target_share: float, out: Array, size: int) -> None:
    """That of a branch's, whose target is a share of the most that its allowed choices can have."""
    most = 0.0
    for column in range(size):
        allowed = ZERO
        for choice in range(len(mask)):
            allowed += mask[choice, column]
        most += math.log(allowed)
    out[0] = (total(entropy, size) - target_share * most) / size
