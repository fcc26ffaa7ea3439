"""`bc` as a learner: from a recording with no simulator, or from a teacher's live play."""

import logging
import math

import numpy as np
import torch

from gambol.algorithms.bc.cloning import Examples, imitation_loss, one_pass
from gambol.buffers.demonstrations.data import Demonstrations
from gambol.buffers.episodes import Tracked, Turn
from gambol.buffers.replay import Replay
from gambol.config.learners import BcConfig
from gambol.core.seeds import generator
from gambol.core.steps import Actions
from gambol.core.types import State
from gambol.networks.optimizer import Optimizer, with_autograd
from gambol.networks.weights import load_weights, weights_of
from gambol.policy.agent_memory import AgentMemory
from gambol.policy.demonstrations import in_unit_range
from gambol.policy.policy import Decision, Policy
from gambol.policy.seeing import as_seen

log = logging.getLogger(__name__)

HELD_OUT = "Losses/Held-out Loss"
_SMALLEST_PASS = 2000  # Steps. A tiny recording is gone over several times between measurements.


class _Imitator:
    """What it does itself teaches it nothing."""

    def __init__(self, policy: Policy, config: BcConfig, seed: int) -> None:
        self._policy, self._config, self.midway = policy, config, False
        self._rng = generator(seed, policy.name, "minibatches")
        self.optimizer = Optimizer(dict(policy.actor.named_parameters()), config.optimizer, policy.name)

    def observe(self, tick: Tracked) -> None:
        """Its own steps are not kept."""

    def act(self, turn: Turn, progress: float, rng: np.random.Generator | None) -> Decision:
        return self._policy.decide(turn.rows.observations, turn.rows.mask, rng)

    def cut(self) -> None:
        """It has no open episodes of its own."""

    def inherited(self) -> None:
        """Nothing here is derived from the weights."""

    @with_autograd()
    def _step(self, examples: Examples, progress: float) -> float:
        self.optimizer.descend(
            loss := imitation_loss(self._policy, examples, self._rng)[0], self._config.rate(progress)
        )
        return float(loss.detach())

    def state(self) -> State:
        return {"networks": {}, "optimizer": self.optimizer.state(), "rng": self._rng.bit_generator.state}

    def restore(self, state: State) -> None:
        self.optimizer.restore(state["optimizer"])
        self._rng.bit_generator.state = state["rng"]


class Offline(_Imitator):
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
        self._data, self._held, self._limit = data.select(~held), data.select(held), limit
        self.steps = self._stale = 0
        self._best, self._best_weights = math.inf, weights_of(policy.actor)

    @property
    def stopped(self) -> bool:
        return self._stale >= self._config.patience or self.steps >= self._limit

    def learn(self, progress: float) -> tuple[int, dict[str, float]]:
        if self.stopped:
            return 0, {}
        self.midway, size, data = True, self._config.batch_size, self._data
        if not self.steps:
            self._policy.update_normalizers(data.observations)
        passes = -(-_SMALLEST_PASS // len(data.rewards))
        losses = [
            self._step(each, progress) for _ in range(passes) for each in one_pass(self._policy, data, size, self._rng)
        ]
        self.steps += passes * len(data.rewards)
        metrics = {"Losses/Cloning Loss": float(np.mean(losses)), "Policy/Learning Rate": self._config.rate(progress)}
        if len(self._held):
            metrics |= self._measure()
            self._stale += 1
            if metrics[HELD_OUT] < self._best:
                self._best, self._best_weights, self._stale = metrics[HELD_OUT], weights_of(self._policy.actor), 0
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
        return metrics | (
            {"Policy/Held-out Accuracy": float(agrees.mean())} if self._policy.spec.actions.branches else {}
        )

    def state(self) -> State:
        return {
            **super().state(),
            "counts": [self.steps, self._stale],
            "best": np.array(self._best),
            "best_weights": self._best_weights,
        }

    def restore(self, state: State) -> None:
        super().restore(state)
        (self.steps, self._stale), self._best, self._best_weights = (
            state["counts"],
            state["best"].item(),
            state["best_weights"],
        )


class Student(_Imitator):
    """Keeps a teacher's latest steps as it would have seen them, and learns from those as they come."""

    def __init__(self, policy: Policy, config: BcConfig, replay: Replay, seed: int) -> None:
        super().__init__(policy, config, seed)
        self.teacher, self._replay, self._agent_memory, self._credit = (
            str(config.teacher),
            replay,
            AgentMemory(policy.view),
            0.0,
        )

    def watch(self, tick: Tracked, actions: Actions | None) -> None:
        """A tick of the teacher's, with its answer if any agent asked for one."""
        self._replay.observe(tick := as_seen(self._agent_memory, tick))
        if actions is not None:
            policy, seen = self._policy, tick.deciding.observations
            policy.update_normalizers(seen)
            self._agent_memory.remember(
                tick.slots, seen, actions, policy.outputs(seen).memory if policy.config.memory else None
            )
            self._replay.record(tick.slots, in_unit_range(actions, policy))
            self._credit += len(tick.slots) / self._config.steps_per_update

    def learn(self, progress: float) -> tuple[int, dict[str, float]]:
        length, losses = self._policy.config.memory.sequence_length if self._policy.config.memory else 1, []
        self.midway = True
        while self._credit >= 1 and len(
            serials := self._replay.draw(self._rng, max(self._config.batch_size // length, 1))
        ):
            rows, first = self._replay.sequences(serials, length)
            drawn = self._replay.gather(rows[:, None])
            losses.append(self._step(Examples(drawn.observations, first, drawn.mask, drawn.actions), progress))
            self._credit -= 1
        self.midway = False
        return len(losses), {"Losses/Cloning Loss": float(np.mean(losses))} if losses else {}

    def state(self) -> State:
        return {
            **super().state(),
            "replay": self._replay.state(),
            "recall": self._agent_memory.state(),
            "credit": self._credit,
        }

    def restore(self, state: State) -> None:
        super().restore(state)
        self._replay.restore(state["replay"])
        self._agent_memory.restore(state["recall"])
        self._credit = state["credit"]
