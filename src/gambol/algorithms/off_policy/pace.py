"""When a learner with a replay makes its updates."""

from gambol.config.learners import OffPolicyConfig
from gambol.core.types import State

_REFILL = 5000  # Steps gathered before trained networks learn from a replay that starts empty.
_ROUNDING = 1e-6  # Credit is a sum of fractions.


class Pace:
    """Each step after the warm-up earns a fraction of an update, and a burst spends the whole ones.

    Attributes:
        steps: the agents' decisions so far.
        updates: how many have been made. The learner counts them.
        signal_credit: the gradient steps that are owed to reward signals.
        episode_ended: one has, since the last burst.
        trained: the networks learned before the replay was last empty, so they act while it fills.
    """

    def __init__(self, settings: OffPolicyConfig, total_steps: int) -> None:
        self._settings = settings
        self._total_steps = total_steps
        self.steps = self.updates = 0
        self.signal_credit = self._credit = 0.0
        self.episode_ended = self.trained = False
        self._unlearned = 0  # Steps that have yet to become credit.
        self._refilled_at = 0  # The step until which an empty replay fills.

    @property
    def warming(self) -> bool:
        """The replay is filling, and nothing is learned."""
        return self.steps < self._settings.warmup_steps or self.steps < self._refilled_at

    def count_steps(self, steps: int) -> None:
        if not self.warming:
            self._unlearned += steps
        self.steps += steps

    @property
    def _burst_is_due(self) -> bool:
        every = self._settings.train_every
        return self.episode_ended if every == "episode" else self._unlearned >= every

    @property
    def due(self) -> bool:
        """Whether `take_burst` would give any updates."""
        credit = self._credit + self._unlearned / self._settings.steps_per_update
        return self._burst_is_due and credit + _ROUNDING >= 1

    def take_burst(self) -> int:
        """How many updates to make now."""
        if not self._burst_is_due:
            return 0
        settings = self._settings
        self._credit += self._unlearned / settings.steps_per_update
        self.signal_credit += self._unlearned / (settings.reward_steps_per_update or settings.steps_per_update)
        self._unlearned, self.episode_ended = 0, False
        count = int(self._credit + _ROUNDING)
        self._credit -= count
        return count

    def refill_for_inherited(self) -> int:
        """Hold back updates in a run that starts from another's weights. Returns for how many steps."""
        self.trained = True
        self._refilled_at = min(_REFILL, self._settings.buffer_size, self._total_steps // 2)
        return self._refilled_at

    def refill_after_resume(self) -> int:
        """Hold back updates in a run whose replay was not saved. Returns for how many steps."""
        steps = min(self.steps, self._settings.buffer_size, max(self._settings.warmup_steps, _REFILL))
        self._refilled_at, self._unlearned = self.steps + steps, 0
        self.trained |= self.updates > 0
        return steps

    def state(self) -> State:
        return {
            "counts": [self.steps, self.updates, self._unlearned, self._refilled_at],
            "credits": [self._credit, self.signal_credit],
            "flags": [self.trained, self.episode_ended],
        }

    def restore(self, state: State) -> None:
        self.steps, self.updates, self._unlearned, self._refilled_at = state["counts"]
        self._credit, self.signal_credit = state["credits"]
        self.trained, self.episode_ended = state["flags"]
