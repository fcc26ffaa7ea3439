"""One behaviour in training: its policy, its learner and its own step count."""

import logging

import numpy as np

from gambol.config.behavior import BehaviorConfig, PpoConfig
from gambol.core.checks import check_steps
from gambol.core.seeds import generator
from gambol.core.specs import BehaviorSpec
from gambol.core.steps import Actions, Rows, Steps
from gambol.core.types import State
from gambol.experience.episodes import Episodes, EpisodeTracker
from gambol.learning.learner import Learner
from gambol.learning.ppo import Ppo
from gambol.learning.signals import build_signals
from gambol.networks.policy import Decision, Policy
from gambol.training.summaries import Gatherer

log = logging.getLogger(__name__)


class Trainee:
    """Past its limit it goes on acting for the sake of other behaviours, but neither counts nor learns.

    Attributes:
        waiting: the rows that the world needs actions for.
    """

    def __init__(
        self, name: str, spec: BehaviorSpec, config: BehaviorConfig, *, seed: int, device: str, window: int
    ) -> None:
        self.name, self.config = name, config
        self.policy = Policy(name, spec, config.network, seed, device)
        assert isinstance(config.learner, PpoConfig) and config.rewards.extrinsic, "require_supported comes first"
        self.learner: Learner = Ppo(self.policy, config.learner, build_signals(config.rewards), seed)
        self.metrics = Gatherer(window, config.rewards.extrinsic.strength)
        self.waiting = self._nobody = Rows.empty(spec)
        self.steps = self.updates = 0
        self.retired = self._has_teams = False
        self._episodes = EpisodeTracker()
        self._rng = generator(seed, name, "exploration")

    @property
    def finished(self) -> bool:
        return self.steps >= self.config.steps

    def check(self, steps: Steps) -> None:
        check_steps(self.name, self.policy.spec, steps)

    def observe(self, steps: Steps) -> Episodes | None:
        """Take in a tick, and return the episodes that it ended."""
        if steps.deciding.team is not None and not self._has_teams and np.ptp(steps.deciding.team):
            self._has_teams = True
            log.warning(f"Behavior {self.name!r} has several teams and no self_play, so they share one policy.")
        tick = self._episodes.observe(steps)
        self.waiting = steps.deciding
        if self.retired:
            return None
        self.learner.observe(tick)
        self.metrics.observe(tick)
        return tick.ended

    def learn(self) -> None:
        measured = self.learner.learn(self.steps / self.config.steps)
        self.updates += bool(measured)
        for name, value in measured.items():
            self.metrics.add(name, [value])

    def act(self) -> Actions:
        rows, self.waiting = self.waiting, self._nobody
        if self.finished and not self.retired:
            self.learner.cut()
        self.retired = self.finished
        if self.retired:
            return self._decide(rows).actions
        self.policy.update_normalizers(rows.observations)
        decision = self._decide(rows)
        self.learner.record(decision)
        self.steps += len(rows)
        return decision.actions

    def play(self, steps: Steps) -> Actions:
        """Observe and act without learning."""
        self.metrics.observe(self._episodes.observe(steps))
        self.steps += len(steps.deciding)
        return self._decide(steps.deciding).actions

    def _decide(self, rows: Rows) -> Decision:
        return self.policy.decide(rows.observations, rows.mask, None if self.config.deterministic else self._rng)

    def abandon_episodes(self) -> None:
        """The world is about to be reset."""
        self.observe(Steps(self._nobody, self._nobody, lost=self._episodes.ids))

    def state(self) -> State:
        """Everything but the policy, which is kept apart so that loading it is cheap."""
        return {
            "steps": self.steps,
            "updates": self.updates,
            "retired": self.retired,
            "learner": self.learner.state(),
            "metrics": self.metrics.state(),
            "episodes": self._episodes.state(),
            "waiting": self.waiting.to_state(),
            "rng": self._rng.bit_generator.state,
        }

    def restore(self, state: State) -> None:
        self.steps, self.updates, self.retired = state["steps"], state["updates"], state["retired"]
        self.learner.restore(state["learner"])
        self.metrics.restore(state["metrics"])
        self._episodes.restore(state["episodes"])
        self.waiting = Rows.from_state(state["waiting"])
        self._rng.bit_generator.state = state["rng"]
