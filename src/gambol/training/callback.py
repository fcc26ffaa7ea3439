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
    """One agent's training episode that has ended, as `Callback.on_episode` gets it.

    Attributes:
        agent: the agent's id.
        reward: the sum of its own rewards, without its group's.
        length: how many decisions it made.
        truncated: it was cut short, as by a time limit, and did not end by the task's own rules.
        info: the last values of `env.info_keys` and of `is_success`, where the environment reported them.
    """

    agent: int
    reward: float
    length: int
    truncated: bool
    info: dict[str, float]


@dataclass(frozen=True)
class Progress:
    """Where one behaviour's training stands, and the means to steer it. Each `on_` method of a `Callback` gets one.

    Attributes:
        behavior: the behaviour's name.
        step: the decisions that its agents have made so far.
    """

    behavior: str
    step: int
    _trainer: BehaviorTrainer = field(repr=False)
    _log: Callable[[str, float], None] = field(repr=False)
    _stop: Callable[[str], None] = field(repr=False)
    _set_parameter: Callable[[str, float], None] = field(repr=False)

    @property
    def policy(self) -> Policy:
        """The policy as it stands. If training is threaded, this waits for the update in hand."""
        return self._trainer.policy

    @property
    def learning_rate(self) -> float:
        """The learning rate of the next update."""
        return self._trainer.learner.rate_schedule.at(self._trainer.progress)

    def set_learning_rate(self, rate: float) -> None:
        """Use this learning rate in place of the schedule, from the next update on. A resume keeps it.

        Args:
            rate: 0 or more. With `learner.adaptive_kl`, the rate goes on adapting from there.

        Raises:
            InputError: it is negative or not finite.
        """
        if not 0 <= rate < math.inf:
            raise InputError(f"A learning rate must be 0 or more, but a callback set {rate}.")
        self._trainer.learner.rate_schedule.chosen = float(rate)

    def set_parameter(self, name: str, value: float) -> None:
        """Set an environment parameter, from each agent's next episode on. A resume keeps it.

        It takes the place of any lesson's value. As after a lesson, the search for the best checkpoint starts again.

        Args:
            name: the parameter's name.
            value: a finite number.

        Raises:
            InputError: the value is not finite, or the environment does not take the parameter.
        """
        if not math.isfinite(value):
            raise InputError(f"A parameter must be a finite number, but a callback set {name!r} to {value}.")
        self._set_parameter(str(name), float(value))

    def log(self, name: str, value: float) -> None:
        """Add a metric of your own. Each summary shows the mean of the values logged since the one before.

        In `on_summary` and `on_evaluation`, the value goes into the row that is about to be written.

        Args:
            name: its name in TensorBoard and `metrics.jsonl`, such as `"Mine/Streak"`.
            value: the number to log.
        """
        self._log(str(name), float(value))

    def stop(self, reason: str = _ASKED) -> None:
        """Save and end the whole run, once this step of the environment is done. It can be resumed.

        Args:
            reason: what `Run.reason` is to say.
        """
        self._stop(reason or _ASKED)


class Callback:
    """The base class for your own metrics, stop rules and changes of course during training.

    Subclass it, override the methods that you need, and give an instance to `train` in `callbacks`. A config names
    the class instead, as in `callbacks: [my_module:Streak]`. With several behaviours, each `on_` method is called for
    each of them.
    """

    def on_episode(self, progress: Progress, episode: Episode) -> None:
        """Called for each training episode that ends.

        Args:
            progress: where the behaviour's training stands.
            episode: how it went.
        """

    def on_summary(self, progress: Progress, metrics: Mapping[str, float]) -> None:
        """Called every `summary_every` steps with a row of training metrics, before it is written.

        Args:
            progress: where the behaviour's training stands.
            metrics: the row, by name. It is read-only, and `progress.log` adds to what is written.
        """

    def on_update(self, progress: Progress, metrics: Mapping[str, float]) -> None:
        """Called after each update of the networks, or burst of updates.

        Args:
            progress: where the behaviour's training stands.
            metrics: what the update measured, such as its losses. With a replay, this is empty for most updates.
        """

    def on_evaluation(self, progress: Progress, metrics: Mapping[str, float]) -> None:
        """Called after each evaluation that `evaluation.every` asks for, before its results are written.

        Args:
            progress: where the behaviour's training stands.
            metrics: the results by name, such as `"Evaluation/Return"`.
        """

    def on_checkpoint(self, progress: Progress, path: Path) -> None:
        """Called once a checkpoint and its models are written. What it changes is saved in the next one.

        Args:
            progress: where the behaviour's training stands.
            path: the checkpoint's folder, which `load` takes.
        """

    def on_end(self, progress: Progress, reason: str) -> None:
        """Called once training has finished or been stopped, and is saved. It is not called after an error.

        Args:
            progress: where the behaviour's training stands.
            reason: why it stopped, as in `Run.reason`.
        """

    def state(self) -> dict[str, Any]:
        """Called for each checkpoint, to keep what this callback needs after a resume.

        Returns:
            JSON values and NumPy arrays, under keys that are text.
        """
        return {}

    def restore(self, state: dict[str, Any]) -> None:
        """Called on resume, to take up what was kept.

        Args:
            state: what `state` returned for that checkpoint.
        """
