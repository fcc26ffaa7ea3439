"""Returns and advantages over transitions laid end to end. T counts transitions, S reward signals."""

import numpy as np

from gambol.core.types import Array


def discounted_sums(values: Array, carry: Array) -> Array:
    """Solve sums[t] = values[t] + carry[t] * sums[t + 1], with nothing after the end.

    Each pass doubles the number of terms in every sum, so there are log2(T) passes and no loop over time.

    Args:
        values: [T, ...].
        carry: [T, ...] how much of the next sum counts; 0 at the end of a segment.
    """
    sums = values.astype(np.float64)
    carry = np.broadcast_to(carry, values.shape).astype(np.float64)
    span = 1
    while span < len(sums) and carry[:-span].any():
        sums[:-span] += carry[:-span] * sums[span:]
        carry[:-span] = carry[:-span] * carry[span:]
        span *= 2
    return sums


def gae(
    rewards: Array,
    values: Array,
    next_values: Array,
    terminated: Array,
    last: Array,
    *,
    discount: Array | float,
    trace_decay: float,
) -> Array:
    """Generalised advantage estimates (Schulman et al. 2016, eq. 16).

    Args:
        rewards: [T, S] reward for the action taken at t.
        values: [T, S] value of the observation that the action was chosen from.
        next_values: [T, S] value of the observation that it led to, before any reset.
        terminated: [T] or [T, S] bool, the task ended, so nothing further can be earned.
        last: [T] bool, transition t + 1 does not continue t. Unless t terminated, its future still counts.
        discount: [S] or one for all.
        trace_decay: lambda.

    Returns:
        [T, S] advantages, not normalised.
    """
    terminated = terminated.reshape(len(terminated), -1)
    errors = rewards + discount * np.where(terminated, 0.0, next_values) - values
    return discounted_sums(errors, ~(terminated | last[:, None]) * discount * trace_decay)


def n_step_returns(rewards: Array, steps: Array, terminated: Array, powers: Array) -> tuple[Array, Array]:
    """The part of a return that was seen, and the weight of the value estimate that completes it. Both [B, S].

    Args:
        rewards: [B, N, S], zero past the end of each stretch.
        steps: [B] its length.
        terminated: [B] or [B, S] bool, the task ended with it.
        powers: [N + 1, S] each signal's discount, to the powers 0 to N.
    """
    return (rewards * powers[:-1]).sum(axis=1), powers[steps] * ~terminated.reshape(len(steps), -1)
