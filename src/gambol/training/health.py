"""The health guard: naming trouble while there is still time, and stopping a run that is past saving."""

import logging
from collections.abc import Mapping

from gambol.core.errors import DivergedError
from gambol.core.types import State
from gambol.learning.vitals import CRITIC, SATURATION, TEMPERATURE

log = logging.getLogger(__name__)

_SYMPTOMS = {
    CRITIC: "the critic is running away: its values are larger than the rewards could ever add up to. Lower "
    "learner.learning_rate or rewards.extrinsic.gamma. With an actor-critic learner, set network.critic_form to "
    "layer_norm; with dqn, raise learner.target_every.",
    TEMPERATURE: "the temperature is running away, so the policy is paid for randomness rather than for the task. "
    "Lower learner.target_entropy or learner.discrete_entropy, or set learner.learn_temperature to false.",
    SATURATION: "nearly all continuous actions are saturated, far past their bounds, where the policy hardly learns. "
    "Unless the task wants full throttle, set network.normalize or lower learner.learning_rate. With an actor-critic "
    "learner, set learner.output_penalty to 0.001.",
}
_FATAL = (CRITIC, TEMPERATURE)  # Saturation can be what the task calls for.


class Guard:
    """Reads one behaviour's vitals. Each symptom is named once, when it first appears."""

    def __init__(self, behavior: str, limit: float | None) -> None:
        self._behavior, self._limit = behavior, limit
        self._named: list[str] = []
        self._readings = dict.fromkeys(_FATAL, 0.0)

    @property
    def healthy(self) -> bool:
        return all(value <= 1 for value in self._readings.values())

    def read(self, metrics: Mapping[str, float], step: int) -> None:
        for vital, symptom in _SYMPTOMS.items():
            if (value := metrics.get(vital)) is None:
                continue
            if vital in _FATAL:
                self._readings[vital] = value
                if self._limit and not value <= self._limit:
                    raise DivergedError(f"Behavior {self._behavior!r} diverged at step {step:,}: {symptom}")
            if not value <= 1 and vital not in self._named:
                self._named.append(vital)
                log.warning(f"Behavior {self._behavior!r}, step {step:,}: {symptom}")

    def state(self) -> State:
        return {"named": self._named, "readings": self._readings}

    def restore(self, state: State) -> None:
        self._named, self._readings = state["named"], state["readings"]
