"""What learners measure for the health guard. Each figure is scaled so that above 1 is a symptom."""

import numpy as np

from gambol.core.types import Array

CRITIC = "Health/Critic Scale"
TEMPERATURE = "Health/Temperature Scale"
SATURATION = "Health/Saturation"

_LONGEST_HORIZON = 10_000
_SATURATED = 5.0  # Where tanh's slope is a five-thousandth, and a unit Gaussian never comes back within bounds.


def horizon(gammas: Array) -> float:
    return 1 / max(1 - float(np.max(gammas)), 1 / _LONGEST_HORIZON)


def critic_scale(values: Array, largest_reward: float, gammas: Array) -> float:
    """The mean size of the values, divided by twice the return of getting the largest reward at every step."""
    return float(np.abs(values).mean()) / (2 * max(largest_reward * horizon(gammas), 1.0))


def carried_over(largest_reward: float, old_horizon: float, gammas: Array) -> float:
    """The largest reward, scaled up if a resume lowers the discount, so that the old values are not a symptom."""
    return largest_reward * max(old_horizon / horizon(gammas), 1.0)


def temperature_scale(temperature: float, initial: float, largest_reward: float) -> float:
    """Past 1, entropy is worth ten times more than it was at first, and than any reward."""
    return temperature / (10 * max(initial, largest_reward))


def saturation(mean: Array, action_range: float) -> float:
    """The share of [B, n] means that lie too far past the action's bounds to learn from, divided by 0.9."""
    return float(np.mean(np.abs(mean) > _SATURATED * action_range)) / 0.9
