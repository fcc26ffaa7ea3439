"""The training loop: act, step the world, observe, learn. Everything else is a hook."""

import enum
import logging
from collections.abc import Callable, Sequence

from gambol.core.seeds import derive_seed
from gambol.core.steps import Tick
from gambol.core.types import State
from gambol.core.world import Reporting, Restorable, World
from gambol.metrics.status import Stopwatch
from gambol.storage.checkpoints import Checkpoint
from gambol.training.hooks.hook import Hook
from gambol.training.trainers import Trainers

log = logging.getLogger(__name__)


class Phase(enum.StrEnum):
    """Where in a tick the run stands, which decides what a failure can save and how a resume goes on."""

    CHANGING = "changing"  # The state is half changed. Nothing is saved.
    STEPPING = "stepping"  # The world has not answered. A resume resets it.
    OBSERVED = "observed"  # Its answer has been taken in. A resume learns from it.
    BOUNDARY = "boundary"


def _overrides(hook: Hook, method: str) -> bool:
    return getattr(type(hook), method) is not getattr(Hook, method)


def _is_never_idle(hook: Hook) -> bool:
    return _overrides(hook, "between_ticks") and not _overrides(hook, "idle_steps")


class Loop:
    """Hooks end it, by setting one of its two reasons.

    Attributes:
        completion: why there is nothing left to train.
        stop_reason: why it is to stop before that.
        intermission: the simulator has gone away for now.
    """

    def __init__(self, world: World, trainers: Trainers, hooks: Sequence[Hook], seed: int) -> None:
        self.world, self.trainers, self.hooks, self._seed = world, trainers, hooks, seed
        self.clock = Stopwatch()
        self.phase = Phase.STEPPING
        self.completion: str | None = None
        self.stop_reason: str | None = None
        self.intermission = self._must_reset = False
        self._earlier_seconds = 0.0
        self._news = world.news if isinstance(world, Reporting) else None  # Asked once, since the check is slow.
        self._after_observing = self._listeners("after_observing")
        self._after_learning = self._listeners("after_learning")
        self._between_ticks = self._listeners("between_ticks")
        self._never_idle: list[Callable[[Loop], None]] = [hook.between_ticks for hook in hooks if _is_never_idle(hook)]
        self._idle_until = 0.0

    def _listeners(self, event: str) -> list[Callable[["Loop"], None]]:
        """Only the hooks that use it, since it comes on every tick."""
        return [getattr(hook, event) for hook in self.hooks if _overrides(hook, event)]

    @property
    def reason(self) -> str | None:
        return self.completion or self.stop_reason

    def run(self) -> str:
        """Train until there is a reason to stop, and return that."""
        try:
            self._start()
            while True:
                self._call_hooks()
                self.clock.charge("other")
                if reason := self.completion or self.stop_reason:
                    return reason
                self._tick()
        except BaseException as error:
            for hook in self.hooks:
                hook.on_failure(self, error)
            raise

    def _call_hooks(self) -> None:
        """Between two ticks. Most hooks have work only at steps that they know in advance."""
        if self.trainers.steps < self._idle_until and not (self.stop_reason or self.intermission):
            for call in self._never_idle:
                call(self)
            if not self.stop_reason:
                return
        for call in self._between_ticks:
            call(self)
        idle = min((hook.idle_steps(self) for hook in self.hooks if _overrides(hook, "idle_steps")), default=0)
        self._idle_until = self.trainers.steps + idle

    def wake_hooks(self) -> None:
        """What the hooks said in `idle_steps` no longer holds."""
        self._idle_until = 0.0

    def _tick(self) -> None:
        self.phase = Phase.CHANGING
        actions = self.trainers.act()
        self.phase = Phase.STEPPING
        self.clock.charge("acting")
        tick = self.world.step(actions)
        self.clock.charge("simulator")
        self._observe(tick)
        self.clock.charge("acting")
        self._learn()
        self.clock.charge("learning")

    def _observe(self, tick: Tick) -> None:
        self.trainers.check(tick)
        self.phase = Phase.CHANGING
        for name, ended in self.trainers.observe(tick).items():
            for hook in self.hooks:
                hook.on_episodes(self, self.trainers[name], ended)
        if self._news:
            statistics, self.intermission = self._news()
            for statistic in statistics:
                for hook in self.hooks:
                    hook.on_statistic(self, statistic)
        self.phase = Phase.OBSERVED
        for call in self._after_observing:
            call(self)

    def _learn(self) -> None:
        self.trainers.learn()
        self.phase = Phase.BOUNDARY
        for call in self._after_learning:
            call(self)
        if self._must_reset:
            self._reset()

    def request_reset(self) -> None:
        """The open episodes cannot go on, whether this tick ends or the run is resumed."""
        self._must_reset, self.phase = True, Phase.STEPPING

    def _reset(self) -> None:
        self.phase = Phase.CHANGING
        self.trainers.abandon_episodes()
        self._must_reset, self.phase = False, Phase.STEPPING
        step = self.trainers.steps
        self._observe(self.world.reset(derive_seed(self._seed, "world", step) if step else self._seed))
        self.phase = Phase.BOUNDARY

    def _start(self) -> None:
        """Reach the boundary between two ticks, from wherever the run stands."""
        if self.phase is Phase.STEPPING:
            self._reset()
        elif self.phase is Phase.OBSERVED:
            self._learn()
        for hook in self.hooks:
            hook.on_start(self)
        self.clock = Stopwatch(self.trainers.steps, self._earlier_seconds)

    @property
    def can_be_saved(self) -> bool:
        return self.phase is not Phase.CHANGING and not any(trainer.midway for trainer in self.trainers.values())

    def state(self) -> State:
        has_answered = self.phase is not Phase.STEPPING
        return {
            "phase": self.phase.value,
            **self.trainers.state(),
            "world": self.world.state() if has_answered and isinstance(self.world, Restorable) else None,
            **{hook.key: hook.state() for hook in self.hooks if hook.key},
        }

    def restore(self, training: State, checkpoint: Checkpoint) -> None:
        """The trainers are restored already, since the world had to be checked against them."""
        self._earlier_seconds = checkpoint.manifest["seconds"]
        for hook in self.hooks:
            hook.restore(self, training.get(hook.key, {}) if hook.key else {}, checkpoint)
        can_go_on = training["world"] is not None and not self._must_reset
        if can_go_on and isinstance(self.world, Restorable) and self.world.restore(training["world"]):
            self.phase = Phase(training["phase"])
        else:
            log.info(
                "The environment cannot be put back exactly, so its open episodes end as truncations; "
                "everything else resumes exactly."
            )
