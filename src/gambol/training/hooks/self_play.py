"""Ratings, snapshots and changes of team, on the loop's clock."""

from gambol.buffers.episodes import Episodes
from gambol.core.types import State
from gambol.self_play.world import SelfPlayWorld
from gambol.storage.checkpoints import Checkpoint
from gambol.training.behavior_trainer import BehaviorTrainer
from gambol.training.hooks.hook import Hook
from gambol.training.loop import Loop, Phase


class SelfPlayHook(Hook):
    key = "self_play"

    def __init__(self, world: SelfPlayWorld) -> None:
        self._world = world

    def on_episodes(self, loop: Loop, trainer: BehaviorTrainer, ended: Episodes) -> None:
        self._world.rate(trainer, ended)

    def after_learning(self, loop: Loop) -> None:
        if loop.world is not self._world:  # The run has no self-play.
            return
        phase, loop.phase = loop.phase, Phase.CHANGING
        team_has_changed = self._world.advance()
        loop.phase = phase
        if team_has_changed:
            loop.request_reset()

    def state(self) -> State:
        return self._world.opponents_state()

    def restore(self, loop: Loop, state: State, checkpoint: Checkpoint) -> None:
        if not self._world.restore_opponents(state):
            loop.request_reset()
