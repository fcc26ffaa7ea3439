"""Creating users' callbacks, calling them, and keeping their state."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from types import MappingProxyType

import numpy as np

from gambol.buffers.episodes import Episodes
from gambol.core.errors import InputError
from gambol.core.imports import create
from gambol.core.types import State
from gambol.metrics.summaries import Summary
from gambol.storage.checkpoints import Checkpoint
from gambol.storage.trees import find_unstorable
from gambol.training.behavior_trainer import BehaviorTrainer
from gambol.training.callback import Callback, Episode, Progress
from gambol.training.hooks.hook import Hook
from gambol.training.loop import Loop

log = logging.getLogger(__name__)


def build_callbacks(names: Sequence[str], given: Sequence[Callback]) -> dict[str, Callback]:
    """By the name under which each one's state is kept."""
    callbacks: dict[str, Callback] = {}
    for callback in [*(create(name) for name in names), *given]:
        if not isinstance(callback, Callback):
            raise InputError(f"{callback!r} is not a callback. Give an instance of a subclass of gambol.Callback.")
        name = type(callback).__name__
        if unknown := [each for each in dir(type(callback)) if each.startswith("on_") and not hasattr(Callback, each)]:
            hooks = ", ".join(each for each in vars(Callback) if each.startswith("on_"))
            raise InputError(f"{name}.{unknown[0]} would never be called. The hooks are {hooks}.")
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


def _too_late(name: str, value: float) -> None:
    log.warning(f"{name} = {value:g} is not among the metrics, which are all written before on_end. Use on_summary.")


class CallbacksHook(Hook):
    key = "callbacks"

    def __init__(
        self, callbacks: Mapping[str, Callback], checkpoints: Path, set_parameter: Callable[[Loop, str, float], None]
    ) -> None:
        self._callbacks, self._checkpoints, self._set_parameter = callbacks, checkpoints, set_parameter
        self._of_episodes, self._of_updates = self.using("on_episode"), self.using("on_update")
        self._ended: list[tuple[BehaviorTrainer, Episodes]] = []

    def using(self, method: str) -> list[Callback]:
        """Those that override it."""
        callbacks, unused = self._callbacks.values(), getattr(Callback, method)
        return [each for each in callbacks if getattr(getattr(each, method), "__func__", None) is not unused]

    def on_episodes(self, loop: Loop, trainer: BehaviorTrainer, ended: Episodes) -> None:
        if self._of_episodes:
            self._ended.append((trainer, ended))

    def after_observing(self, loop: Loop) -> None:
        while self._ended:
            self._report(loop, *self._ended.pop(0))

    def _report(self, loop: Loop, trainer: BehaviorTrainer, ended: Episodes) -> None:
        progress = self._progress(loop, trainer)
        for episode in _each_episode(ended):
            for callback in self._of_episodes:
                callback.on_episode(progress, episode)

    def after_learning(self, loop: Loop) -> None:
        for callback in self._of_updates:
            for trainer in loop.trainers.values():
                if trainer.just_measured is not None:
                    callback.on_update(self._progress(loop, trainer), MappingProxyType(trainer.just_measured))

    def show_evaluation(self, loop: Loop, summary: Summary) -> None:
        for callback in self._callbacks.values():
            progress = self._progress(loop, loop.trainers[summary.behavior], summary.scalars.__setitem__)
            callback.on_evaluation(progress, MappingProxyType(dict(summary.scalars)))

    def after_saving(self, loop: Loop) -> None:
        for callback in self._callbacks.values():
            for trainer in loop.trainers.values():
                callback.on_checkpoint(self._progress(loop, trainer), self._checkpoints / str(loop.trainers.steps))

    def end(self, loop: Loop) -> None:
        for callback in self._callbacks.values():
            for trainer in loop.trainers.values():
                callback.on_end(self._progress(loop, trainer, _too_late), str(loop.reason))

    def show_summary(self, loop: Loop, trainer: BehaviorTrainer, summary: Summary) -> None:
        """Before it is written, so that they can add to it."""
        for callback in self._callbacks.values():
            progress = self._progress(loop, trainer, summary.scalars.__setitem__)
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

    def _progress(
        self, loop: Loop, trainer: BehaviorTrainer, record: Callable[[str, float], None] | None = None
    ) -> Progress:
        def stop(reason: str) -> None:
            loop.stop_reason = reason

        set_parameter = partial(self._set_parameter, loop)
        return Progress(trainer.name, trainer.steps, trainer, record or trainer.metrics.add_one, stop, set_parameter)
