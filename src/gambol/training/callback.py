"""Users' own metrics, stop rules and changes of course: the class to subclass, and what it is handed."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gambol.core.errors import InputError
from gambol.policy.policy import Policy
from gambol.training.behavior_trainer import BehaviorTrainer

_ASKED = "a callback asked to stop"


@dataclass(frozen=True)
class Episode:
    """A finished training episode. `info` holds the last step's `env.info_keys`, and `is_success`."""

    agent: int
    reward: float
    length: int
    truncated: bool
    info: dict[str, float]


@dataclass(frozen=True)
class Progress:
    """Where one behaviour's training stands."""

    behavior: str
    step: int
    _trainer: BehaviorTrainer = field(repr=False)
    _log: Callable[[str, float], None] = field(repr=False)
    _stop: Callable[[str], None] = field(repr=False)
    _set_parameter: Callable[[str, float], None] = field(repr=False)

    @property
    def policy(self) -> Policy:
        """As it stands. If training is threaded, this waits for the update in hand."""
        return self._trainer.policy

    @property
    def learning_rate(self) -> float:
        """For the next update."""
        return self._trainer.learner.rate_schedule.at(self._trainer.progress)

    def set_learning_rate(self, rate: float) -> None:
        """Use this in place of the schedule, from the next update on, or as `adaptive_kl`'s start. It is saved."""
        if not 0 <= rate < math.inf:
            raise InputError(f"A learning rate must be 0 or more, but a callback set {rate}.")
        self._trainer.learner.rate_schedule.chosen = float(rate)

    def set_parameter(self, name: str, value: float) -> None:
        """Give the environment this parameter, from each agent's next episode on. A resume keeps it."""
        if not math.isfinite(value):
            raise InputError(f"A parameter must be a finite number, but a callback set {name!r} to {value}.")
        self._set_parameter(str(name), float(value))

    def log(self, name: str, value: float) -> None:
        """Add a metric. Each summary shows the mean of the values logged since the one before."""
        self._log(str(name), float(value))

    def stop(self, reason: str = _ASKED) -> None:
        """Save and end the run after this tick."""
        self._stop(reason or _ASKED)


class Callback:
    """Subclass this, and override the methods that you need."""

    def on_episode(self, progress: Progress, episode: Episode) -> None:
        """Called for each training episode that ends."""

    def on_summary(self, progress: Progress, metrics: Mapping[str, float]) -> None:
        """Called with each row of training metrics, before it is written."""

    def on_update(self, progress: Progress, metrics: Mapping[str, float]) -> None:
        """Called after each update, or burst of them. A learner with a replay has metrics only for some."""

    def on_evaluation(self, progress: Progress, metrics: Mapping[str, float]) -> None:
        """Called with the results of each evaluation that `evaluation.every` asks for, before they are written."""

    def on_checkpoint(self, progress: Progress, path: Path) -> None:
        """Called once a checkpoint and its models are written."""

    def on_end(self, progress: Progress, reason: str) -> None:
        """Called once training has finished or been stopped, and is saved. It is not called after an error."""

    def state(self) -> dict[str, Any]:
        """What to keep in checkpoints: JSON values and NumPy arrays."""
        return {}

    def restore(self, state: dict[str, Any]) -> None:
        """Called on resume, with what `state` returned."""
