"""A learner's rate: its schedule, unless a callback or the KL has chosen another."""

from gambol.config.learners import LearnerConfig
from gambol.core.types import State


class RateSchedule:
    """`chosen` takes the schedule's place, from when it is set."""

    def __init__(self, settings: LearnerConfig) -> None:
        self._settings = settings
        self._adapts = bool(getattr(settings, "adaptive_kl", None))
        self.chosen: float | None = None

    def at(self, progress: float) -> float:
        return self._settings.rate(progress) if self.chosen is None else self.chosen

    def state(self) -> State:
        return {"chosen": self.chosen, "configured": self._settings.learning_rate, "adapts": self._adapts}

    def restore(self, state: State) -> None:
        """If a resume or a rollback has changed `learning_rate`, a chosen rate changes in proportion."""
        self.chosen, before, now = state["chosen"], state["configured"], self._settings.learning_rate
        if state.get("adapts") and not self._adapts:
            self.chosen = None
        if self.chosen is not None and before != now:
            self.chosen = self.chosen * now / before if before else None
