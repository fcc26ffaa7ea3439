"""`bc` as a learner: from a recording with no simulator, or from a teacher's live play."""

import logging
import math
from typing import TypeAlias

import numpy as np
import torch

from gambol.algorithms.bc.cloning import Examples, imitation_loss, one_pass
from gambol.algorithms.bc.settings import BcConfig
from gambol.algorithms.learner import Learned, Learner, LearnerSetup
from gambol.algorithms.learning_rate import RateSchedule
from gambol.algorithms.off_policy.replay_setup import make_replay
from gambol.buffers.demonstrations.data import Demonstrations
from gambol.buffers.episodes import Tracked, Turn
from gambol.buffers.replay import Replay
from gambol.core.seeds import generator
from gambol.core.steps import Actions
from gambol.core.types import State
from gambol.networks.optimizer import Optimizer, with_autograd
from gambol.networks.weights import load_weights, weights_of
from gambol.policy.agent_memory import AgentMemory
from gambol.policy.decision import Decision
from gambol.policy.demonstrations import demonstrations_for
from gambol.policy.policy import Policy

log = logging.getLogger(__name__)

HELD_OUT = "Losses/Held-out Loss"
_SMALLEST_PASS = 2000  # Steps. A tiny recording is gone over several times between measurements.


class Imitator(Learner):
    """The base of the cloning learners. They learn from demonstrations only, never from their own steps."""

    Settings: TypeAlias = BcConfig

    @classmethod
    def create(cls, setup: LearnerSetup) -> "Imitator":
        policy, behavior, seed = setup.policy, setup.behavior, setup.seed
        settings = behavior.learner
        assert isinstance(settings, BcConfig)
        if settings.demo_path:
            return Offline(policy, settings, demonstrations_for(policy, settings.demo_path), behavior.steps, seed)
        return Student(policy, settings, make_replay(policy, settings.buffer_size), seed)

    def __init__(self, policy: Policy, config: BcConfig, seed: int) -> None:
        self._policy = policy
        self._config, self.rate_schedule = config, RateSchedule(config)
        self._rng = generator(seed, policy.name, "minibatches")
        self.optimizer = Optimizer(dict(policy.actor.named_parameters()), config.optimizer, policy.name)

    def observe(self, tick: Tracked) -> None:
        """Its own steps are not kept."""

    def act(self, turn: Turn, progress: float, rng: np.random.Generator | None) -> Decision:
        return self._policy.decide(turn.rows.observations, turn.rows.mask, rng)

    @with_autograd()
    def _step(self, examples: Examples, progress: float) -> float:
        loss, _ = imitation_loss(self._policy, examples, self._rng)
        self.optimizer.descend(loss, self.rate_schedule.at(progress))
        return float(loss.detach())

    def state(self) -> State:
        return {"networks": {}, "optimizer": self.optimizer.state(), "rng": self._rng.bit_generator.state}

    def restore(self, state: State) -> None:
        self.optimizer.restore(state["optimizer"])
        self._rng.bit_generator.state = state["rng"]


class Offline(Imitator):
    """Each update is a pass over the recording. It ends with the weights that did best on the held-out episodes.

    Attributes:
        steps: the examples that it has learned from, which stand for a run's steps.
        stopped: it has run out of steps or patience.
    """

    def __init__(self, policy: Policy, config: BcConfig, data: Demonstrations, limit: int, seed: int) -> None:
        super().__init__(policy, config, seed)
        count = min(math.ceil(config.held_out * len(data)), len(data) - 1)
        held = generator(seed, policy.name, "held out").permutation(len(data)) < count
        if config.held_out and not count:
            log.warning(f"{data.label} has one episode, so none is held out, and training does not stop early.")
        self._data = data.select(~held)
        self._held = data.select(held)
        self._limit = limit
        self.steps = 0
        self._stale = 0  # Updates since the held-out loss last improved.
        self._best = math.inf
        self._best_weights = weights_of(policy.actor)

    @property
    def stopped(self) -> bool:
        return self._stale >= self._config.patience or self.steps >= self._limit

    def learn(self, progress: float) -> Learned:
        if self.stopped:
            return 0, {}
        self.midway = True
        size = self._config.batch_size
        data = self._data
        if not self.steps:
            self._policy.update_normalizers(data.observations)
        passes = math.ceil(_SMALLEST_PASS / len(data.rewards))
        losses = []
        for _ in range(passes):
            for examples in one_pass(self._policy, data, size, self._rng):
                losses.append(self._step(examples, progress))
        self.steps += passes * len(data.rewards)
        metrics = {
            "Losses/Cloning Loss": float(np.mean(losses)),
            "Policy/Learning Rate": self.rate_schedule.at(progress),
        }
        if len(self._held):
            metrics |= self._measure()
            self._stale += 1
            if metrics[HELD_OUT] < self._best:
                self._best = metrics[HELD_OUT]
                self._best_weights = weights_of(self._policy.actor)
                self._stale = 0
            if self.stopped:
                load_weights(self._policy.actor, self._best_weights)
                shown = ", ".join(
                    f"{name.partition('/')[2].lower()} {value:.4g}" for name, value in self._measure().items()
                )
                log.info(f"{self._policy.name} keeps the weights of {self._stale} passes ago, with {shown}.")
        self.midway = False
        return len(losses), metrics

    @torch.no_grad()
    def _measure(self) -> dict[str, float]:
        batches = one_pass(self._policy, self._held, 256, np.random.default_rng(0))
        results = [imitation_loss(self._policy, each, None) for each in batches]
        agrees = torch.cat([each for _, each in results]).float()
        metrics = {HELD_OUT: float(sum(loss * len(each) for loss, each in results) / len(agrees))}
        if self._policy.spec.actions.branches:
            metrics["Policy/Held-out Accuracy"] = float(agrees.mean())
        return metrics

    def state(self) -> State:
        return {
            **super().state(),
            "counts": [self.steps, self._stale],
            "best": np.array(self._best),
            "best_weights": self._best_weights,
        }

    def restore(self, state: State) -> None:
        super().restore(state)
        self.steps, self._stale = state["counts"]
        self._best = state["best"].item()
        self._best_weights = state["best_weights"]


class Student(Imitator):
    """Learns online from a replay of a teacher's latest steps, converted to the student's own view."""

    def __init__(self, policy: Policy, config: BcConfig, replay: Replay, seed: int) -> None:
        super().__init__(policy, config, seed)
        self.teacher = str(config.teacher)
        self._replay = replay
        self._agent_memory = AgentMemory(policy.view)
        self._credit = 0.0

    def watch(self, tick: Tracked, actions: Actions | None) -> None:
        """Store one of the teacher's ticks, with its actions if any agent was deciding."""
        tick = self._agent_memory.see_tick(tick)
        self._replay.observe(tick)
        if actions is None:
            return
        policy = self._policy
        seen = tick.deciding.observations
        policy.update_normalizers(seen)
        memory = policy.outputs(seen).memory if policy.config.memory else None
        self._agent_memory.remember(tick.slots, seen, actions, memory)
        self._replay.record(tick.slots, policy.in_unit_range(actions))
        self._credit += len(tick.slots) / self._config.steps_per_update

    def learn(self, progress: float) -> Learned:
        memory = self._policy.config.memory
        length = memory.sequence_length if memory else 1
        losses = []
        self.midway = True
        while self._credit >= 1:
            serials = self._replay.draw(self._rng, max(self._config.batch_size // length, 1))
            if not len(serials):
                break
            rows, first = self._replay.sequences(serials, length)
            drawn = self._replay.gather(rows[:, None])
            losses.append(self._step(Examples(drawn.observations, first, drawn.mask, drawn.actions), progress))
            self._credit -= 1
        self.midway = False
        if not losses:
            return 0, {}
        return len(losses), {"Losses/Cloning Loss": float(np.mean(losses))}

    def state(self) -> State:
        return {
            **super().state(),
            "replay": self._replay.state(),
            "agent_memory": self._agent_memory.state(),
            "credit": self._credit,
        }

    def restore(self, state: State) -> None:
        super().restore(state)
        self._replay.restore(state["replay"])
        self._agent_memory.restore(state["agent_memory"])
        self._credit = state["credit"]
