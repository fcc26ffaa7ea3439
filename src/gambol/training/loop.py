"""The training loop. It owns the clock: everything that happens in a run happens on one of its ticks."""

import enum
import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from gambol.config.schema import Config
from gambol.core.errors import DivergedError
from gambol.core.schedules import crossed
from gambol.core.seeds import derive_seed
from gambol.core.steps import Tick
from gambol.core.types import State
from gambol.core.world import Parameterized, Reporting, Restorable, World
from gambol.diagnosis.guard import is_sound
from gambol.envs.curriculum import Curriculum
from gambol.metrics.status import Stopwatch
from gambol.storage.checkpoints import Checkpoint
from gambol.training.behavior_trainer import BehaviorTrainer
from gambol.training.hooks.checkpoints import Saver
from gambol.training.hooks.evaluation import Judge
from gambol.training.hooks.metrics import Reporter
from gambol.training.interrupts import Interrupts
from gambol.training.trainers import Trainers

log = logging.getLogger(__name__)


class Phase(enum.StrEnum):
    """Where in a tick the run stands, which decides what a failure can save and how a resume goes on."""

    CHANGING = "changing"  # The trainees are half changed. Nothing is saved.
    STEPPING = "stepping"  # The world has not answered. A resume resets it.
    OBSERVED = "observed"  # Its answer has been taken in. A resume learns from it.
    BOUNDARY = "boundary"


def _completion(trainers: Iterable[BehaviorTrainer]) -> str:
    early = any(each.progress < 1 for each in trainers)
    return "the held-out loss stopped falling" if early else "all steps are done"


@dataclass
class Loop:
    config: Config
    seed: int
    world: World
    cast: Trainers
    curriculum: Curriculum
    judge: Judge
    reporter: Reporter
    saver: Saver
    interrupts: Interrupts
    stop_at: int | None = None
    pause: Callable[[], bool] = lambda: False
    on_accepted: Callable[[], None] = lambda: None

    def __post_init__(self) -> None:
        self._phase = Phase.STEPPING
        self._saved_at: int | None = None
        self._intermission = False
        self.last_good = 0  # The newest checkpoint with no symptom before it, nor at the reading after it.
        self._on_trial: int | None = None  # A newer one that awaits that reading.
        # Asked once, since a protocol check is slow.
        self._news = self.world.news if isinstance(self.world, Reporting) else None

    def run(self, checkpoint: Checkpoint | None, training: State) -> str:
        """Train until there is a reason to stop, save, and return the reason. `training` is that checkpoint's part."""
        if checkpoint:
            self._resume(checkpoint, training)
        try:
            if self._phase is Phase.STEPPING:
                self._reset()
            elif self._phase is Phase.OBSERVED:
                self._learn()
            if (
                self.config.run.resume or checkpoint
            ):  # Only now that the world has accepted it, in case it was a mistake.
                self.saver.write_config()
            self.on_accepted()
            self.reporter.clock = Stopwatch(self.cast.steps, checkpoint.manifest["seconds"] if checkpoint else 0.0)
            while not (reason := self._at_boundary()):
                self._tick()
        except BaseException as error:
            trainers = self.cast.trainers.values()
            whole = self._phase is not Phase.CHANGING and not any(each.midway for each in trainers)
            if whole and self.cast.steps > (self._saved_at or 0):
                self._save(suspect=isinstance(error, DivergedError))
                if not isinstance(error, DivergedError):
                    log.warning(f"Saved and exported at step {self.cast.steps:,}. --resume goes on from there.")
            raise
        return reason

    def _reset(self) -> None:
        self._phase = Phase.CHANGING
        self.cast.abandon_episodes()
        self._phase = Phase.STEPPING
        step = self.cast.steps
        self._observe(self.world.reset(derive_seed(self.seed, "world", step) if step else self.seed))
        self._phase = Phase.BOUNDARY

    def _tick(self) -> None:
        self._phase = Phase.CHANGING
        actions = self.cast.act()
        self._phase = Phase.STEPPING
        self.reporter.clock.charge("acting")
        tick = self.world.step(actions)
        self.reporter.clock.charge("simulator")
        self._observe(tick)
        self.reporter.clock.charge("acting")
        self._learn()
        self.reporter.clock.charge("learning")

    def _observe(self, tick: Tick) -> None:
        trainers = self.cast.trainers
        self.cast.meet(self.world)
        self.reporter.follow(trainers)
        shown = {name: each.decide(tick[name]) for name, each in self.cast.performers.items() if name in tick}
        tick = {name: steps for name, steps in tick.items() if name not in shown} if shown else tick
        for name, steps in tick.items():
            trainers[name].check(steps)
        self._phase = Phase.CHANGING
        for name, lesson in shown.items():
            for student in self.cast.students_of(name):
                student.watch(*lesson)
        if self.cast.self_play.rivals:
            tick = {name: self.cast.self_play.divert(name, steps) for name, steps in tick.items()}
        ended = {name: episodes for name, steps in tick.items() if (episodes := trainers[name].observe(steps))}
        for name, episodes in ended.items():
            self.cast.self_play.rate(trainers[name], episodes)
            self.curriculum.episodes_ended(name, episodes, trainers[name].rating)
        if self._news:
            statistics, self._intermission = self._news()
            for statistic in statistics:
                self.curriculum.note(statistic)
                for trainer in trainers.values():
                    trainer.metrics.add_statistic(statistic)
        self._phase = Phase.OBSERVED
        for name, episodes in ended.items():
            self.reporter.episodes_ended(trainers[name], episodes)

    def _learn(self) -> None:
        trainers = self.cast.trainers
        for trainer in trainers.values():
            trainer.learn()
        if self._on_trial is not None and all(each.guard.reassured or each.retired for each in trainers.values()):
            self.last_good, self._on_trial = self._on_trial, None
        met = self.curriculum.advance({name: each.progress for name, each in trainers.items()})
        self._phase = Phase.CHANGING
        team_changed = self.cast.self_play.advance()
        self._phase = Phase.STEPPING if team_changed else Phase.BOUNDARY
        if met:
            self.judge.start_afresh(trainers)
        if met and isinstance(self.world, Parameterized):
            self.world.set_parameters(self.curriculum.values())
        if team_changed or any(criterion.reset for criterion in met):
            self._reset()

    def _at_boundary(self) -> str | None:
        """Do what is due between two ticks, and return the reason to stop, if there is one.

        A pause does nothing here that an unbroken run would not do, except save.
        """
        trainers, step = self.cast.trainers, self.cast.steps
        finished = bool(trainers) and all(trainer.finished for trainer in trainers.values())
        if self.judge.is_due(step, final=finished or bool(self.judge.target_reached(trainers))):
            for summary in self.judge.judge(step, trainers, give_up=lambda: bool(self.interrupts)):
                self.reporter.write(summary)
        ending = _completion(trainers.values()) if finished else self.judge.target_reached(trainers)
        for trainer in trainers.values():
            self.reporter.summarize(trainer, step, self.curriculum.lessons, final=bool(ending) or trainer.finished)
        reason = ending or self.reporter.stop_reason or self._pause(step)
        is_best = self.judge.best is not None and self.judge.best["step"] == step != self._saved_at
        due = self._saved_at is None or crossed(self._saved_at, step, self.config.checkpoints.every)
        if trainers and (reason or due or is_best or self._intermission):
            self._save()
            if self._intermission:
                log.info(f"Saved and exported at step {step:,}.")
        self.reporter.clock.charge("other")
        self.reporter.show(trainers.values(), self.stop_at, force=bool(reason))
        return reason

    def _pause(self, step: int) -> str | None:
        if self.interrupts:
            return "it was interrupted"
        if self.stop_at is not None and step >= self.stop_at:
            return f"it was to stop at step {self.stop_at:,}"
        return "it was paused" if self.pause() else None

    def _save(self, *, suspect: bool = False) -> None:
        step, trainers = self.cast.steps, self.cast.trainers
        for trainer in trainers.values():
            trainer.settle()  # First, so that an interruption here does not pass for a save.
        self._saved_at = step
        sound = not suspect and all(each.guard.healthy and is_sound(each.policy) for each in trainers.values())
        if self._on_trial is None:
            for trainer in trainers.values():
                trainer.guard.reassured = False
        self._on_trial = step if sound else None
        if not any(trainer.updates for trainer in trainers.values()):
            self.last_good = step
        answered = self._phase is not Phase.STEPPING
        training = {
            "phase": self._phase.value,
            **self.cast.state(),
            "world": self.world.state() if answered and isinstance(self.world, Restorable) else None,
            "curriculum": self.curriculum.state(),
            "judge": self.judge.state(),
            "reporter": self.reporter.state(),
        }
        facts = {
            "behaviors": {name: each.facts() for name, each in trainers.items()},
            "best": self.judge.best,
            "parameters": self.curriculum.values(),
            "last_good": self.last_good,
            "sound": sound,
            "seconds": self.reporter.clock.elapsed,
            "metric_files": self.reporter.sinks.lengths(),
        }
        self.saver.save(step, {name: trainer.policy for name, trainer in trainers.items()}, training, facts)
        rewards = {name: trainer.metrics.recent_return for name, trainer in trainers.items()}
        ratings = {name: trainer.rating for name, trainer in trainers.items() if trainer.rating is not None}
        self.saver.write_logs(
            rewards, ratings, self.curriculum.lessons, self.reporter.clock.seconds, self.reporter.gauges
        )

    def _resume(self, checkpoint: Checkpoint, training: State) -> None:
        """The cast and curriculum are restored already, since the world is checked against them."""
        trainers = self.cast.trainers
        self._saved_at, self.last_good = checkpoint.step, checkpoint.manifest.get("last_good", checkpoint.step)
        self._on_trial = checkpoint.step if checkpoint.manifest.get("sound") else None
        self.judge.restore(training["judge"], trainers)
        self.reporter.restore(training["reporter"])
        self.reporter.follow(trainers)
        self.saver.export(checkpoint.step, {name: trainer.policy for name, trainer in trainers.items()})
        world = training["world"]
        restorable = world is not None and self.cast.can_go_on
        if restorable and isinstance(self.world, Restorable) and self.world.restore(world):
            self._phase = Phase(training["phase"])
        else:
            log.info(
                "The environment cannot be put back exactly, so its open episodes end as truncations; "
                "everything else resumes exactly."
            )
