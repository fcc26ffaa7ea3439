"""The training loop. It owns the clock: everything that happens in a run happens on one of its ticks."""

import logging
from dataclasses import dataclass, field

from gambol.config.schema import Config
from gambol.core.schedules import crossed
from gambol.core.seeds import derive_seed
from gambol.core.steps import Tick
from gambol.core.world import Restorable, World
from gambol.storage.checkpoints import Checkpoint
from gambol.training.cast import Cast
from gambol.training.interrupts import Interrupts
from gambol.training.judge import Judge
from gambol.training.reporter import Reporter
from gambol.training.saver import Saver
from gambol.training.status import Stopwatch

log = logging.getLogger(__name__)


@dataclass
class Loop:
    config: Config
    seed: int
    world: World
    cast: Cast
    judge: Judge
    reporter: Reporter
    saver: Saver
    interrupts: Interrupts
    stop_at: int | None = None
    _saved_at: int | None = field(default=None, init=False)
    # False from the moment that actions go out until the world's answer has been accepted.
    _in_step: bool = field(default=False, init=False)
    # False while the trainees' state is half changed, and so must not be saved.
    _whole: bool = field(default=True, init=False)

    def run(self, checkpoint: Checkpoint | None) -> str:
        """Train until there is a reason to stop, save, and return the reason."""
        if checkpoint:
            self._resume(checkpoint)
        try:
            if not self._in_step:
                for trainee in self.cast.trainees.values():
                    trainee.abandon_episodes()
                step = self.cast.steps
                self._accept(self.world.reset(derive_seed(self.seed, "world", step) if step else self.seed))
            seconds = checkpoint.manifest["seconds"] if checkpoint else 0.0
            self.reporter.clock = Stopwatch(self.cast.steps, seconds)
            while not (reason := self._at_boundary()):
                self._tick()
        except BaseException:
            if self._whole and self.cast.steps > (self._saved_at or 0):
                self._save()
                log.warning(f"Saved what was learned up to step {self.cast.steps:,}. --resume goes on from there.")
            raise
        return reason

    def _tick(self) -> None:
        self._in_step = self._whole = False
        actions = {name: trainee.act() for name, trainee in self.cast.trainees.items() if len(trainee.waiting)}
        self._whole = True
        self.reporter.clock.charge("acting")
        tick = self.world.step(actions)
        self.reporter.clock.charge("simulator")
        self._accept(tick)

    def _accept(self, tick: Tick) -> None:
        trainees = self.cast.trainees
        self.cast.meet(self.world)
        self.reporter.follow(trainees)
        for name, steps in tick.items():
            trainees[name].check(steps)
        self._whole = False
        ended = {name: trainees[name].observe(steps) for name, steps in tick.items()}
        self._in_step = self._whole = True
        self.reporter.clock.charge("acting")
        for name, episodes in ended.items():
            if episodes:
                self.reporter.episodes_ended(trainees[name], episodes)
        for name in tick:
            trainees[name].learn()
        self.reporter.clock.charge("learning")

    def _at_boundary(self) -> str | None:
        """Do what is due between two ticks, and return the reason to stop, if there is one.

        A pause does nothing here that an unbroken run would not do, except save.
        """
        trainees, step = self.cast.trainees, self.cast.steps
        finished = bool(trainees) and all(trainee.finished for trainee in trainees.values())
        if self.judge.is_due(step, final=finished or bool(self.judge.target_reached(trainees))):
            for summary in self.judge.judge(step, trainees, give_up=lambda: bool(self.interrupts)):
                self.reporter.write(summary)
        ending = "all steps are done" if finished else self.judge.target_reached(trainees)
        for trainee in trainees.values():
            self.reporter.summarize(trainee, step, final=bool(ending) or trainee.finished)
        reason = ending or self.reporter.stop_reason or self._pause(step)
        is_best = self.judge.best is not None and self.judge.best["step"] == step != self._saved_at
        due = self._saved_at is None or crossed(self._saved_at, step, self.config.checkpoints.every)
        if trainees and (reason or due or is_best):
            self._save()
        self.reporter.clock.charge("other")
        self.reporter.show(trainees.values(), self.stop_at, force=bool(reason))
        return reason

    def _pause(self, step: int) -> str | None:
        if self.interrupts:
            return "it was interrupted"
        return f"it was to stop at step {self.stop_at:,}" if self.stop_at is not None and step >= self.stop_at else None

    def _save(self) -> None:
        step, trainees = self.cast.steps, self.cast.trainees
        self._saved_at = step
        training = {
            "behaviors": self.cast.state(),
            "world": self.world.state() if self._in_step and isinstance(self.world, Restorable) else None,
            "judge": self.judge.state(),
            "reporter": self.reporter.state(),
        }
        facts = {
            "behaviors": {name: {"steps": each.steps, "updates": each.updates} for name, each in trainees.items()},
            "best": self.judge.best,
            "seconds": self.reporter.clock.elapsed,
            "metric_files": self.reporter.sinks.lengths(),
        }
        self.saver.save(step, {name: trainee.policy for name, trainee in trainees.items()}, training, facts)

    def _resume(self, checkpoint: Checkpoint) -> None:
        """The cast has been restored already, since whether it fits the world decides if the run may start."""
        training = checkpoint.read("training")
        self._saved_at = checkpoint.step
        self.judge.restore(training["judge"])
        self.reporter.restore(training["reporter"])
        self.reporter.follow(self.cast.trainees)
        self.saver.export(checkpoint.step, {name: each.policy for name, each in self.cast.trainees.items()})
        if training["world"] is not None and isinstance(self.world, Restorable):
            self._in_step = self.world.restore(training["world"])
        if not self._in_step:
            log.info(
                "The environment cannot be put back exactly, so its open episodes end as truncations; "
                "everything else resumes exactly."
            )
