"""Users' own metrics and stop rules."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any

import numpy as np

from gambol.buffers.episodes import Episodes
from gambol.core.errors import InputError
from gambol.core.imports import create
from gambol.core.types import State
from gambol.metrics.summaries import Summary
from gambol.policy.policy import Policy
from gambol.storage.checkpoints import Checkpoint
from gambol.storage.trees import find_unstorable
from gambol.training.behavior_trainer import BehaviorTrainer
from gambol.training.hooks.hook import Hook
from gambol.training.loop import Loop

log = logging.getLogger(__name__)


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
    _policy: Callable[[], Policy] = field(repr=False)
    _log: Callable[[str, float], None] = field(repr=False)
    _stop: Callable[[str], None] = field(repr=False)

    @property
    def policy(self) -> Policy:
        """As it stands. If training is threaded, this waits for the update in hand."""
        return self._policy()

    def log(self, name: str, value: float) -> None:
        """Add a metric. Each summary shows the mean of the values logged since the one before."""
        self._log(str(name), float(value))

    def stop(self, reason: str = "a callback asked to stop") -> None:
        """Save and end the run after this tick."""
        self._stop(reason)


class Callback:
    """Subclass this, and override the methods that you need."""

    def on_episode(self, progress: Progress, episode: Episode) -> None:
        """Called for each training episode that ends."""

    def on_summary(self, progress: Progress, metrics: Mapping[str, float]) -> None:
        """Called with each row of training metrics, before it is written."""

    def state(self) -> dict[str, Any]:
        """What to keep in checkpoints: JSON values and NumPy arrays."""
        return {}

    def restore(self, state: dict[str, Any]) -> None:
        """Called on resume, with what `state` returned."""


def build_callbacks(names: Sequence[str], given: Sequence[Callback]) -> dict[str, Callback]:
    """By the name under which each one's state is kept."""
    callbacks: dict[str, Callback] = {}
    for callback in [*(create(name) for name in names), *given]:
        if not isinstance(callback, Callback):
            raise InputError(f"{callback!r} is not a callback. Give an instance of a subclass of gambol.Callback.")
        name = type(callback).__name__
        if unknown := [each for each in dir(type(callback)) if each.startswith("on_") and not hasattr(Callback, each)]:
            raise InputError(f"{name}.{unknown[0]} would never be called. The hooks are on_episode and on_summary.")
        while name in callbacks:
            name += "+"
        callbacks[name] = callback
    return callbacks


def _each_episode(ended: Episodes) -> list[Episode]:
    rows, terminated = ended.rows, ended.rows.terminated
    return [
        Episode(
            int(rows.ids[row]),
            float(ended.returns[row]),
            int(ended.lengths[row]),
            not terminated[row],
            {name: float(values[row]) for name, values in rows.extras.items() if not np.isnan(values[row])},
        )
        for row in range(len(rows))
    ]


class CallbacksHook(Hook):
    key = "callbacks"

    def __init__(self, callbacks: Mapping[str, Callback]) -> None:
        self._callbacks = callbacks
        self._ended: list[tuple[BehaviorTrainer, Episodes]] = []

    def on_episodes(self, loop: Loop, trainer: BehaviorTrainer, ended: Episodes) -> None:
        if self._callbacks:
            self._ended.append((trainer, ended))

    def after_observing(self, loop: Loop) -> None:
        while self._ended:
            self._report(loop, *self._ended.pop(0))

    def _report(self, loop: Loop, trainer: BehaviorTrainer, ended: Episodes) -> None:
        progress = _progress(loop, trainer, trainer.metrics.add_one)
        for episode in _each_episode(ended):
            for callback in self._callbacks.values():
                callback.on_episode(progress, episode)

    def show_summary(self, loop: Loop, trainer: BehaviorTrainer, summary: Summary) -> None:
        """Before it is written, so that they can add to it."""
        for callback in self._callbacks.values():
            progress = _progress(loop, trainer, summary.scalars.__setitem__)
            callback.on_summary(progress, MappingProxyType(dict(summary.scalars)))

    def state(self) -> State:
        states = {}
        for name, callback in self._callbacks.items():
            state = callback.state()
            if problem := find_unstorable(state):
                log.warning(
                    f"The state of callback {name} is not saved: it holds {problem}. Use JSON values and arrays."
                )
            else:
                states[name] = state
        return states

    def restore(self, loop: Loop, state: State, checkpoint: Checkpoint) -> None:
        for name in self._callbacks.keys() & state.keys():
            self._callbacks[name].restore(state[name])


def _progress(loop: Loop, trainer: BehaviorTrainer, record: Callable[[str, float], None]) -> Progress:
    def stop(reason: str) -> None:
        loop.stop_reason = reason or "a callback asked to stop"

    return Progress(trainer.name, trainer.steps, lambda: trainer.policy, record, stop)
