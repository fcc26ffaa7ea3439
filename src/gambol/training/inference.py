"""`--inference`: acting without learning, and without changing the run."""

import logging

from gambol.config.schema import Config
from gambol.core.schedules import crossed
from gambol.core.world import World
from gambol.evaluation.play import Played, play
from gambol.metrics.console import SUMMARY_LOGGER
from gambol.metrics.status import Stopwatch, summary_line
from gambol.metrics.summaries import SPEED
from gambol.policy.players import Player, PolicyPlayer
from gambol.training.behavior_trainer import BehaviorTrainer
from gambol.training.interrupts import Interrupts
from gambol.training.trainers import Trainers

log = logging.getLogger(SUMMARY_LOGGER)


def infer(world: World, trainers: Trainers, config: Config, interrupts: Interrupts, stop_at: int | None) -> None:
    """Until interrupted, or until the step count, which goes on from the checkpoint's, reaches `stop_at`."""

    def player_of(name: str) -> Player:
        trainers.meet()
        if name in trainers.fixed:
            return trainers.fixed[name].player
        return PolicyPlayer(trainers[name].policy, trainers[name].sampler)

    if not (config.run.resume or config.starts_from_weights):
        log.warning("Without --resume or --initialize-from, the policy that plays is untrained.")
    for trainer in trainers.values():
        trainer.metrics.take(trainer.name, 0)  # Those are training's.
    clock = Stopwatch(trainers.steps)
    with interrupts.deferred():
        for tick in play(world, player_of, config.seed or 0):
            if interrupts or (stop_at is not None and trainers.steps >= stop_at):
                return
            for name in tick.keys() & trainers.keys():
                _count(trainers[name], tick[name], trainers, clock)


def _count(trainer: BehaviorTrainer, played: Played, trainers: Trainers, clock: Stopwatch) -> None:
    before = trainer.steps
    trainer.metrics.observe(played.tracked)
    trainer.steps += len(played.steps.deciding)
    if crossed(before, trainer.steps, trainer.config.summary_every):
        clock.charge("acting")
        summary = trainer.metrics.take(trainer.name, trainer.steps)
        summary.scalars[SPEED] = clock.speed(trainers.steps)
        log.info(summary_line(summary, clock.elapsed, "Not Training"))
