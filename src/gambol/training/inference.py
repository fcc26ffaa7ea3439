"""`--inference`: acting without learning, and without changing the run."""

import logging
import math

from gambol.config.schema import Config
from gambol.core.schedules import crossed
from gambol.core.world import World
from gambol.metrics.console import SUMMARY_LOGGER
from gambol.metrics.status import Stopwatch, summary_line
from gambol.metrics.summaries import SPEED
from gambol.training.interrupts import Interrupts
from gambol.training.trainers import Trainers

log = logging.getLogger(SUMMARY_LOGGER)


def play(world: World, cast: Trainers, config: Config, interrupts: Interrupts, stop_at: int | None) -> None:
    """Until interrupted, or until the step count, which goes on from the checkpoint's, reaches `stop_at`."""
    if not (config.run.resume or config.run.initialize_from):
        log.warning("Without --resume or --initialize-from, the policy that plays is untrained.")
    with interrupts.deferred():
        _play(world, cast, config.seed or 0, interrupts, stop_at)


def _play(world: World, cast: Trainers, seed: int, interrupts: Interrupts, stop_at: int | None) -> None:
    for trainer in cast.trainers.values():
        trainer.abandon_episodes()
        trainer.metrics.take(trainer.name, 0)  # Those are training's.
    tick = world.reset(seed)
    cast.meet(world)
    clock = Stopwatch(cast.steps)
    while not interrupts and cast.steps < (math.inf if stop_at is None else stop_at):
        actions = {}
        for name, steps in tick.items():
            if name in cast.performers:
                cast.performers[name].decide(steps)
                continue
            trainer = cast.trainers[name]
            before = trainer.steps
            trainer.check(steps)
            actions[name] = trainer.play(steps)
            if crossed(before, trainer.steps, trainer.config.summary_every):
                clock.charge("acting")
                summary = trainer.metrics.take(name, trainer.steps)
                summary.scalars[SPEED] = clock.speed(cast.steps)
                log.info(summary_line(summary, clock.elapsed, "Not Training"))
        tick = world.step({name: each for name, each in actions.items() if len(each.continuous)} | cast.answers())
        cast.meet(world)
