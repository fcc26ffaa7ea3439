"""Augmented random search (Mania et al. 2018).

Each episode that begins is given the next candidate, and all agents act in one batch, each with its own weights. An
update follows as soon as its directions have been scored, so no agent waits for another. The policy's weights are
the only copy of the search's position.
"""

import logging
from typing import TypeAlias

import numpy as np
import torch

from gambol.algorithms import health_signals
from gambol.algorithms.ars.objective import search_step
from gambol.algorithms.ars.settings import ArsConfig
from gambol.algorithms.learner import Learned, Learner, LearnerSetup
from gambol.algorithms.learning_rate import RateSchedule
from gambol.buffers.episodes import Tracked, Turn
from gambol.core.per_agent import PerAgent
from gambol.core.schedules import scheduled
from gambol.core.seeds import generator
from gambol.core.steps import Actions
from gambol.core.types import Array, State
from gambol.layers.actor_head import Outputs
from gambol.layers.numpy_ops import ACTIVATIONS
from gambol.layers.operations import FORBIDDEN
from gambol.networks.distributions import choose
from gambol.networks.optimizer import not_finite
from gambol.networks.weights import load_vector
from gambol.policy.decision import Decision
from gambol.policy.policy import Policy

log = logging.getLogger(__name__)

_PATIENCE = 3  # Updates in a row with a symptom before it is warned of.
_KEPT_OBSERVATIONS = 256  # Observations kept, to see whether the policy responds to them.


class Ars(Learner):
    """Each episode gets a serial number, its ticket.

    Ticket t plays direction t // (2 * episodes), forwards if t is even.
    """

    Settings: TypeAlias = ArsConfig

    @classmethod
    def create(cls, setup: LearnerSetup) -> "Ars":
        settings = setup.behavior.learner
        extrinsic = setup.behavior.rewards.extrinsic
        assert isinstance(settings, ArsConfig) and extrinsic, "it can have no other signal"
        return cls(setup.policy, settings, extrinsic.strength, setup.seed)

    def __init__(self, policy: Policy, config: ArsConfig, strength: float, seed: int) -> None:
        self._policy = policy
        self._config, self.rate_schedule = config, RateSchedule(config)
        self._strength = strength
        self._seed = seed
        assert policy.plain, "its settings allow nothing else"
        self._parameters = [each for name, each in policy.actor.named_parameters() if name != "log_std"]
        self._layers = list(zip(self._parameters[::2], self._parameters[1::2], strict=True))
        self._size = sum(parameter.numel() for parameter in self._parameters)
        if not policy.config.hidden:  # A network with hidden layers would ignore its inputs at zero.
            self._move_to(np.zeros(self._size, np.float32))
        self._candidates = PerAgent(np.zeros(self._size, np.float32))
        self._tickets = PerAgent(np.int64(-1))
        self._dealt = self._used = 0
        self._pair: Array = np.zeros((2, self._size), np.float32)  # The current direction's two candidates.
        self._scores: dict[int, float] = {}
        self._observed: Array = np.zeros((0, self._layers[0][0].shape[1]), np.float32)
        self._first_level: float | None = None
        self._streaks = {"tied": 0, "constant": 0}

    def _position(self) -> Array:
        return torch.nn.utils.parameters_to_vector(self._parameters).numpy(force=True)

    def _move_to(self, position: Array) -> None:
        load_vector(self._parameters, torch.from_numpy(position))

    def _direction(self, number: int) -> Array:
        return generator(self._seed, self._policy.name, "direction", number).standard_normal(self._size, np.float32)

    def observe(self, tick: Tracked) -> None:
        if len(tick.lost_slots):
            self._score(tick.lost_slots, np.full(len(tick.lost_slots), np.nan))
        if ended := tick.ended:
            returns = (ended.returns + ended.group_returns) * self._strength
            self._score(ended.slots, returns + self._config.alive_bonus_offset * ended.lengths)

    def _score(self, slots: Array, returns: Array) -> None:
        pairs = zip(self._tickets[slots].tolist(), returns.tolist(), strict=True)
        self._scores |= {ticket: score for ticket, score in pairs if ticket >= self._used}
        self._tickets[slots] = -1

    def act(self, turn: Turn, progress: float, rng: np.random.Generator | None) -> Decision:
        policy = self._policy
        for slot in turn.slots[turn.ages == 0, None]:
            self._deal(slot, progress)
        inputs = policy.flat(turn.rows.observations)
        if len(self._observed) < _KEPT_OBSERVATIONS:
            self._observed = np.concatenate([self._observed, inputs])
        output = self._outputs(self._candidates[turn.slots], inputs)
        n = policy.spec.actions.continuous
        mean = output[:, :n]
        limit = policy.config.mean_limit
        if limit:
            mean = mean.clip(-limit, limit)
        logits = output[:, n:]
        if turn.rows.mask is not None:
            logits = np.where(turn.rows.mask, logits, FORBIDDEN)
        return Decision(Actions(policy.sampler.in_task_units(mean), choose(policy.spec.actions, logits, None)))

    def _deal(self, slot: Array, progress: float) -> None:
        config = self._config
        direction, turn = divmod(self._dealt, 2 * config.episodes)
        if not turn:
            std = scheduled(config.noise_std, config.noise_std_end, progress, config.schedule)
            offset = self._direction(direction) * std
            self._pair = self._position() + np.stack([offset, -offset])
        self._candidates[slot] = self._pair[turn % 2]
        self._tickets[slot] = self._dealt
        self._dealt += 1

    def _outputs(self, weights: Array, x: Array) -> Array:
        """The last layer's output for [B, inputs], each row under its own [B, size] weights."""
        activate = ACTIVATIONS[self._policy.config.activation]
        start = 0
        for weight, bias in self._layers:
            middle = start + weight.numel()
            end = middle + bias.numel()
            matrices = weights[:, start:middle].reshape(len(x), *weight.shape)
            if start:  # The first layer takes the inputs as they are.
                x = activate(x)
            x = np.einsum("boi,bi->bo", matrices, x) + weights[:, middle:end]
            start = end
        return x

    def learn(self, progress: float) -> Learned:
        config = self._config
        tickets = range(self._used, self._used + 2 * config.directions * config.episodes)
        updates = 0
        metrics = {}
        while len(self._scores) >= len(tickets) and all(ticket in self._scores for ticket in tickets):
            metrics = self._update(tickets, self.rate_schedule.at(progress))
            updates += 1
            tickets = range(tickets.stop, tickets.stop + len(tickets))
        return updates, metrics

    def _update(self, tickets: range, rate: float) -> dict[str, float]:
        config = self._config
        returns = np.array([self._scores[ticket] for ticket in tickets]).reshape(-1, config.episodes, 2).mean(axis=1)
        weights = search_step(returns, config.top_directions or config.directions)
        first = tickets[0] // (2 * config.episodes)
        step = np.zeros(self._size)
        for index in np.flatnonzero(weights).tolist():
            step += rate * weights[index] * self._direction(first + index)
        with np.errstate(over="ignore"):
            position = (self._position() + step).astype(np.float32)
        if not np.isfinite(position).all():
            raise not_finite(self._policy.name)
        self.midway = True
        self._move_to(position)
        self._scores = {ticket: score for ticket, score in self._scores.items() if ticket >= tickets.stop}
        self._used = tickets.stop
        seen = self._observed
        self._observed = self._observed[:0]
        outputs = self._policy.actor.on_tensors(self._policy.tensor(seen))
        level = float(np.nan_to_num(returns).mean())
        if self._first_level is None:
            self._first_level = level
        # A tie above where the search began is most likely the task's best score.
        self._watch(tied=not weights.any() and level <= self._first_level, constant=self._is_constant(seen, outputs))
        self.midway = False
        metrics = {"Policy/Learning Rate": rate, "Policy/Step Length": float(np.linalg.norm(step))}
        reach = self._policy.config.action_range
        if outputs.mean.size and reach:
            metrics[health_signals.SATURATION] = health_signals.saturation(outputs.mean, reach)
        return metrics

    def _is_constant(self, seen: Array, outputs: Outputs) -> bool:
        """Whether the unperturbed policy gives the same action for all the observations that were kept."""
        policy = self._policy
        _, mean, _, logits, _ = outputs
        if not len(seen) or not np.ptp(seen, axis=0).any():
            return False
        actions = (policy.sampler.in_task_units(mean), choose(policy.spec.actions, logits, None))
        return not any(np.ptp(part, axis=0).any() for part in actions)

    def _watch(self, **present: bool) -> None:
        problems = {
            "tied": "both ways of every direction have scored the same, so the policy has not moved. Raise "
            "learner.noise_std, or make the reward less sparse.",
            "constant": "the policy has given one action whatever it observed, although the candidates around it may "
            "not. Set network.normalize, raise learner.noise_std or learner.directions, or train for longer.",
        }
        for symptom, problem in problems.items():
            self._streaks[symptom] = self._streaks[symptom] + 1 if present[symptom] else 0
            if self._streaks[symptom] == _PATIENCE:
                log.warning(f"Behavior {self._policy.name!r}: for {_PATIENCE} updates {problem}")

    def state(self) -> State:
        return {
            "networks": {},
            "candidates": self._candidates.values,
            "tickets": self._tickets.values,
            "pair": self._pair,
            "counts": [self._dealt, self._used, self._config.episodes],
            "scores": {"tickets": np.array([*self._scores], np.int64), "returns": np.array([*self._scores.values()])},
            "witnesses": self._observed,
            "streaks": self._streaks,
            "seed": self._seed,
            "first_level": self._first_level,
        }

    def restore(self, state: State) -> None:
        self._candidates.values = state["candidates"]
        self._tickets.values = state["tickets"]
        self._pair = state["pair"]
        self._dealt, self._used, episodes = state["counts"]
        self._scores = dict(zip(state["scores"]["tickets"].tolist(), state["scores"]["returns"].tolist(), strict=True))
        self._observed = state["witnesses"]
        self._streaks = state["streaks"]
        self._seed = state["seed"]
        self._first_level = state["first_level"]
        if episodes != self._config.episodes:  # The open tickets were numbered for the old setting.
            self._dealt = self._used = self._dealt * 2 * self._config.episodes
            self._scores = {}
