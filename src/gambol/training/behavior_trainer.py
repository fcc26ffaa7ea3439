"""One behaviour in training: its policy, its learner and its own step count."""

import logging
from collections.abc import Callable
from typing import Any

import numpy as np

from gambol.algorithms.bc.learner import Offline
from gambol.algorithms.building import build_background, build_cloner, build_learner
from gambol.algorithms.learner import Learner, LearnerSetup
from gambol.buffers.episodes import Episodes, EpisodeTracker, Turn, closed_steps
from gambol.core.checks import check_steps
from gambol.core.errors import DivergedError
from gambol.core.seeds import generator
from gambol.core.steps import NO_IDS, Actions, Rows, Steps
from gambol.core.teams import teams_in
from gambol.core.types import State
from gambol.diagnosis.evidence import Evidence
from gambol.diagnosis.health_guard import Guard, require_finite, unscaled_observation
from gambol.diagnosis.recorder import Recorder
from gambol.importers.transfer import Start
from gambol.metrics.summaries import MetricAccumulator
from gambol.policy.agent_memory import AgentMemory
from gambol.policy.new_slots import NewSlots
from gambol.policy.policy import Decision, Policy
from gambol.policy.saved_critic import SavedCritic, saved_critic

log = logging.getLogger(__name__)


class BehaviorTrainer:
    """Past its step limit it goes on acting, so that other behaviours can train, but neither counts nor learns.

    Attributes:
        steps: the decisions that its agents have made.
        counted: those that count towards its limit and schedules, which `count_steps_every` holds back.
        waiting: the agents that the world needs actions for.
        just_measured: the metrics of this tick's updates, or None if it had none.
        rating: its Elo, in self-play.
        backend: a line that says what makes its updates, and why.
        background: its learning thread, if threaded. Reading `policy` or `learner` waits for a running update.
    """

    def __init__(self, setup: LearnerSetup, guard: Guard, *, window: int) -> None:
        """`window` is the number of recent episodes that its training return covers."""
        policy = setup.policy
        config = setup.behavior
        self.name = policy.name
        self.config = config
        self.guard = guard
        self._policy = policy
        self._learner, self.backend = build_learner(setup)
        self.cloner = build_cloner(setup, self._learner)
        self.background = build_background(setup, self._learner)
        extrinsic = config.rewards.extrinsic
        self.metrics = MetricAccumulator(window, extrinsic.strength if extrinsic else 0.0)
        self.waiting = self._nobody = Turn(Rows.empty(policy.spec), NO_IDS, NO_IDS)
        self.steps = self.counted = self.updates = 0
        self.rating: float | None = None
        self.retired = False
        self._has_teams = False
        self._cloning = False
        self._offline = self._learner if isinstance(self._learner, Offline) else None
        self._episodes = EpisodeTracker()
        self._agent_memory = AgentMemory(policy.view)
        self._rng = generator(setup.seed, self.name, "exploration")
        self.recorder = Recorder(policy)
        self._new_slots: NewSlots | None = None
        self.just_measured: dict[str, float] | None = None
        self._critic: SavedCritic | None = None
        policy.find_critic = self._find_critic

    def _find_critic(self) -> SavedCritic:
        self._critic = self._critic or saved_critic(self.learner.state(), self.config)
        return self._critic

    def start_at(self, start: Start) -> None:
        self.steps = self.counted = self.recorder.evidence.first_step = start.steps
        self._take_rating(start.rating)
        self.recorder.evidence.carried = dict(start.statistics)
        self._new_slots = NewSlots(self._policy.normalizers, start.new_slots) if start.new_slots else None

    def _take_rating(self, rating: float | None) -> None:
        """Set the rating, which is None without self-play and by default the initial Elo."""
        self_play = self.config.self_play
        if self_play is None:
            self.rating = None
        else:
            self.rating = self_play.initial_elo if rating is None else rating

    @property
    def policy(self) -> Policy:
        self.settle()
        return self._policy

    @property
    def learner(self) -> Learner:
        self.settle()
        return self._learner

    def settle(self) -> None:
        """Wait for any update on its thread."""
        if self.background:
            self.background.wait()

    def _tell(self, function: Callable[[Any], None], news: Any) -> None:
        if self.background:
            self.background.later(function, news)
        else:
            function(news)

    @property
    def finished(self) -> bool:
        return self.counted >= self.config.steps or (self._offline is not None and self._offline.stopped)

    @property
    def fewest_steps_left(self) -> int:
        """It cannot be finished until it has taken this many more."""
        if self._offline:
            return 0
        held_back = (self.config.count_steps_every or 0) * len(self._episodes.ids)
        return self.config.steps - self.counted - held_back

    @property
    def progress(self) -> float:
        return self.counted / self.config.steps

    @property
    def midway(self) -> bool:
        """An update was cut short and could not be undone."""
        return (self.background or self._learner).midway or self._cloning

    def check(self, steps: Steps) -> None:
        check_steps(self.name, self._policy.spec, steps)

    def observe(self, steps: Steps) -> Episodes | None:
        """Take in a tick, and return the episodes that it ended."""
        if steps.deciding.team is not None and not self._has_teams and len(teams_in(steps)) > 1:
            self._has_teams = True
            log.warning(f"Behavior {self.name!r} has several teams and no self_play, so they share one policy.")
        tick = self._agent_memory.see_tick(self._episodes.observe(steps))
        self.waiting = tick.turn
        if self.retired:
            return None
        self._tell(self._learner.observe, tick)
        if horizon := self.config.count_steps_every:
            self.counted += closed_steps(tick, horizon)
        self.metrics.observe(tick)
        if tick.ended:
            self.recorder.observe(tick.ended)
        return tick.ended

    @property
    def score(self) -> float | None:
        """Its rating in self-play, and otherwise its recent training return."""
        return self.training_return(settled=False) if self.rating is None else self.rating

    def evidence_so_far(self) -> Evidence:
        return self.recorder.evidence_so_far(int(self._episodes.ages.max(initial=1)) - 1, self.rating)

    def training_return(self, *, settled: bool) -> float | None:
        return self.metrics.by_slot.mean(self._episodes.slots, settled=settled)

    def learn(self) -> None:
        try:
            updates, measured = (self.background or self._learner).learn(self.progress)
        except DivergedError as error:
            if cause := self._unscaled_observation():
                raise DivergedError(
                    f"Behavior {self.name!r}: an update came out as NaN or infinite. {cause}"
                ) from error
            raise
        self.updates += updates
        if self._offline:
            self.steps = self.counted = self._offline.steps
        if updates and self.cloner:
            self._cloning = True
            measured |= self.cloner.learn(self.counted)
            self._cloning = False
        self.just_measured = measured if updates else None
        if updates:
            self._critic = None
        if measured:
            self._report(measured)

    def _report(self, measured: dict[str, float]) -> None:
        for name, value in measured.items():
            self.metrics.add_one(name, value)
        if measured:
            self.guard.read(measured, self.steps, self._unscaled_observation)

    def _unscaled_observation(self) -> str | None:
        return unscaled_observation(self._policy, self.waiting.rows.on_host().observations)

    def act(self) -> Actions:
        turn = self.waiting
        self.waiting = self._nobody
        finished = self.finished
        if finished and not self.retired:
            self.learner.cut()
        self.retired = finished
        if finished:
            return self._decide(turn)
        if self._policy.normalizers:
            self._tell(self._policy.update_normalizers, turn.rows.observations)
            if self._new_slots:
                self._tell(self._new_slots.update, turn.rows.on_host().observations)
        decision = (self.background or self._learner).act(turn, self.progress, self.sampler)
        self.steps += len(turn.slots)
        if not self.config.count_steps_every:
            self.counted = self.steps
        actions = self._carry_out(turn, decision)
        self.recorder.record(turn, decision, self.rating)
        return actions

    def _carry_out(self, turn: Turn, decision: Decision) -> Actions:
        require_finite(self.name, decision.actions)
        self._agent_memory.remember(turn.slots, turn.rows.observations, decision.actions, decision.memory)
        return decision.actions

    @property
    def sampler(self) -> np.random.Generator | None:
        return None if self.config.deterministic else self._rng

    def _decide(self, turn: Turn) -> Actions:
        return self._carry_out(turn, self.policy.decide(turn.rows.observations, turn.rows.mask, self.sampler))

    def abandon_episodes(self) -> None:
        """The world is about to be reset."""
        self.observe(Steps(self._nobody.rows, self._nobody.rows, lost=self._episodes.ids))

    def facts(self) -> State:
        """For a checkpoint's manifest."""
        facts: State = {"steps": self.steps, "updates": self.updates}
        if self.counted != self.steps:
            facts["counted"] = self.counted
        if self.rating is not None:
            facts["rating"] = self.rating
        return facts

    def state(self) -> State:
        """Everything but the policy, which is kept apart so that loading it is cheap."""
        return {
            "steps": self.steps,
            "counted": self.counted,
            "updates": self.updates,
            "retired": self.retired,
            "rating": self.rating,
            "learner": self.learner.state(),
            "learning_rate": self.learner.rate_schedule.state(),
            "background": self.background and self.background.state(),
            "metrics": self.metrics.state(),
            "episodes": self._episodes.state(),
            "waiting": self.waiting.rows.to_state(),
            "agent_memory": self._agent_memory.state(),
            "cloner": self.cloner and self.cloner.state(),
            "health": self.guard.state(),
            "rng": self._rng.bit_generator.state,
            "recorder": self.recorder.state(),
            "statistics": self.recorder.evidence.vector_statistics(),
            "new_slots": self._new_slots and self._new_slots.state(),
        }

    def restore(self, state: State) -> None:
        self.steps = state["steps"]
        self.updates = state["updates"]
        self.retired = state["retired"]
        self.counted = state["counted"]
        self._take_rating(state["rating"])
        self._learner.restore(state["learner"])
        if "learning_rate" in state:
            self._learner.rate_schedule.restore(state["learning_rate"])
        self.metrics.restore(state["metrics"])
        self._episodes.restore(state["episodes"])
        self.waiting = self._episodes.turn_of(Rows.from_state(state["waiting"]))
        self._agent_memory.restore(state["agent_memory"])
        if self.cloner and state["cloner"]:
            self.cloner.restore(state["cloner"])
        if state["health"]:
            self.guard.restore(state["health"])
        background = state["background"]
        if background and self.background:
            self.background.restore(background)
        elif background:  # It is threaded no longer, and had yet to report its last update.
            self.updates += background["learned"][0]
            self._report(background["learned"][1])
        self._rng.bit_generator.state = state["rng"]
        self.recorder.evidence.first_step = self.steps
        if "recorder" in state:
            self.recorder.restore(state["recorder"])
        if state.get("new_slots"):
            self._new_slots = NewSlots(self._policy.normalizers, {})
            self._new_slots.restore(state["new_slots"])
