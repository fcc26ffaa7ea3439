"""Advancing lessons as their criteria are met."""

from collections.abc import Callable

from gambol.buffers.episodes import Episodes
from gambol.core.errors import InputError
from gambol.core.samplers import Sampler
from gambol.core.types import State
from gambol.core.world import Parameterized, Statistic
from gambol.envs.curriculum import Curriculum
from gambol.storage.checkpoints import Checkpoint
from gambol.training.behavior_trainer import BehaviorTrainer
from gambol.training.hooks.hook import Hook
from gambol.training.loop import Loop


class CurriculumHook(Hook):
    key = "curriculum"

    def __init__(self, curriculum: Curriculum, on_new_lesson: Callable[[Loop], None]) -> None:
        self._curriculum, self._on_new_lesson = curriculum, on_new_lesson

    def on_episodes(self, loop: Loop, trainer: BehaviorTrainer, ended: Episodes) -> None:
        self._curriculum.episodes_ended(trainer.name, ended, trainer.rating)

    def on_statistic(self, loop: Loop, statistic: Statistic) -> None:
        self._curriculum.note(statistic)

    def after_learning(self, loop: Loop) -> None:
        if not self._curriculum.lessons:
            return
        met = self._curriculum.advance({trainer.name: trainer.progress for trainer in loop.trainers.values()})
        if met:
            self._on_new_lesson(loop)
            self._set_parameters(loop)
        if any(criterion.reset for criterion in met):
            loop.request_reset()

    def choose(self, loop: Loop, name: str, value: float) -> None:
        """For a callback: hold a parameter at this value from now on."""
        if not isinstance(loop.world, Parameterized):
            raise InputError(f"A callback sets the parameter {name!r}, and this environment takes no parameters.")
        sampler = Sampler("constant", (value,))
        if self._curriculum.chosen.get(name) != sampler:
            loop.world.set_parameters(self._curriculum.values() | {name: sampler})
            self._curriculum.chosen[name] = sampler
            self._on_new_lesson(loop)

    def _set_parameters(self, loop: Loop) -> None:
        if isinstance(loop.world, Parameterized):
            loop.world.set_parameters(self._curriculum.values())

    def facts(self, loop: Loop) -> State:
        return {"parameters": self._curriculum.values()}

    def state(self) -> State:
        return self._curriculum.state()

    def restore(self, loop: Loop, state: State, checkpoint: Checkpoint) -> None:
        opened_with = self._curriculum.values()
        self._curriculum.restore(state)
        if self._curriculum.values() != opened_with:  # A rollback has gone back past a lesson.
            self._set_parameters(loop)
