"""The health guard: it warns of early signs of divergence, and stops a run that has diverged."""

import logging
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from gambol.algorithms.health_signals import CRITIC, SATURATION, TEMPERATURE
from gambol.core.checks import all_finite
from gambol.core.errors import DivergedError
from gambol.core.steps import Actions
from gambol.core.types import Array, State
from gambol.policy.policy import Policy

log = logging.getLogger(__name__)

# For each health signal: what a value above 1 means, and the usual fix.
_SYMPTOMS = {
    CRITIC: (
        "the critic is running away: its values are larger than the rewards could ever add up to.",
        "Lower learner.learning_rate or rewards.extrinsic.gamma. With a replay, lower learner.tau or raise "
        "learner.target_every. A new actor-critic run can also have network.critic_form: layer_norm.",
    ),
    TEMPERATURE: (
        "the temperature is running away, so the policy is paid for randomness rather than for the task.",
        "Lower learner.target_entropy or learner.discrete_entropy, or set learner.learn_temperature to false.",
    ),
    SATURATION: (
        "nearly all continuous actions are saturated, far past their bounds, where the policy hardly learns.",
        "Unless the task wants full throttle, lower learner.learning_rate or, with an actor-critic learner, set "
        "learner.output_penalty to 0.001. A new run can also have network.normalize.",
    ),
}
_LARGE = 300.0  # For an observation that is not normalised.
_ABSURD = 1e6  # For a weight.
_FATAL = (CRITIC, TEMPERATURE)  # Saturation can be what the task calls for.


def is_sound(policy: Policy) -> bool:
    """Whether all weights are of a sane size. One bad update can ruin them before any signal has been read."""
    return all(bool((each.abs() < _ABSURD).all()) for each in policy.actor.parameters())


def require_finite(behavior: str, actions: Actions) -> None:
    """Tensors are not read, since that would stall their device. Each update checks the weights."""
    if isinstance(actions.continuous, np.ndarray) and actions.continuous.size and not all_finite(actions.continuous):
        raise DivergedError(f"Behavior {behavior!r} diverged: its actions are NaN. Lower learner.learning_rate.")


def unscaled_observation(policy: Policy, observations: Sequence[Array]) -> str | None:
    """A message with the cause and its fix, if any of these observations is large enough to explain a symptom."""
    for index, (sensor, values) in enumerate(zip(policy.spec.sensors, observations, strict=False)):
        largest = float(np.abs(values).max(initial=0))
        if sensor.kind == "image" or index in policy.normalizers or largest < _LARGE:
            continue
        cause = f"Observation {sensor.name or index!r} reaches {largest:,.0f}, and a network needs values near 1."
        if sensor.kind != "vector":
            return f"{cause} Scale it in the environment, and start a new run."
        return (
            f"{cause} Start a new run with network.normalize set to true (in an ML-Agents file, `normalize` under "
            "network_settings), or scale it in the environment."
        )
    return None


class Guard:
    """Reads one behaviour's health signals. Each symptom is logged once, when it first appears.

    Attributes:
        reassured: there has been a healthy reading since the loop last cleared this.
    """

    def __init__(self, behavior: str, limit: float | None) -> None:
        self._behavior = behavior
        self._limit = limit
        self._named: list[str] = []
        self.reassured = False
        self._readings = dict.fromkeys(_FATAL, 0.0)

    @property
    def healthy(self) -> bool:
        return all(value <= 1 for value in self._readings.values())

    def read(
        self, metrics: Mapping[str, float], step: int, find_cause: Callable[[], str | None] = lambda: None
    ) -> None:
        """Warn or raise for any symptom. A message from `find_cause` replaces the usual fix."""
        for signal, (symptom, cure) in _SYMPTOMS.items():
            value = metrics.get(signal)
            if value is None:
                continue
            unhealthy = not value <= 1  # NaN is unhealthy too.
            if unhealthy:
                symptom = f"{symptom} {find_cause() or cure}"
            if signal in _FATAL:
                self._readings[signal] = value
                if self._limit and not value <= self._limit:
                    raise DivergedError(f"Behavior {self._behavior!r} diverged at step {step:,}: {symptom}")
            if unhealthy and signal not in self._named:
                self._named.append(signal)
                log.warning(f"Behavior {self._behavior!r}, step {step:,}: {symptom}")
        self.reassured = self.healthy

    def state(self) -> State:
        return {"named": self._named, "readings": self._readings}

    def restore(self, state: State) -> None:
        self._named = state["named"]
        self._readings = state["readings"]
