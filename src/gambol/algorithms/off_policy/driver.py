"""What the off-policy learners share: the replay, when updates are due, and the minibatches that they get."""

import logging
from collections.abc import Iterator, Mapping
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from gambol.algorithms import health_signals
from gambol.algorithms.device_cache import mirror_images
from gambol.buffers.episodes import Tracked, Turn
from gambol.buffers.hindsight import Hindsight
from gambol.buffers.replay import Replay, ReplayRows, row_bytes
from gambol.buffers.returns import n_step_returns
from gambol.config.learners import OffPolicyConfig
from gambol.core.seeds import generator
from gambol.core.specs import ActionSpec
from gambol.core.steps import Actions
from gambol.core.types import Array, State
from gambol.networks.distributions import choose
from gambol.networks.inputs import Inputs, SensorInputs
from gambol.networks.optimizer import Optimizer
from gambol.policy.policy import Decision, Policy
from gambol.rewards.extrinsic import Extrinsic
from gambol.rewards.signal import RewardSignal, Transitions

log = logging.getLogger(__name__)

_MEASURE_EVERY = 50  # Updates. Reading a metric stalls a device, and costs as much as a small layer.
_DRAW_BYTES = 1 << 20  # The minibatches of a burst are drawn together, up to this size.
_REFILL = 5000  # Steps gathered before trained networks learn from a replay that starts empty.


class Minibatch(NamedTuple):
    """B transitions, for S reward signals.

    Attributes:
        continuous: [B, n] the action, between -1 and 1.
        chosen: [B, choices] the share of each choice in the action's value: 1 / branches where it was taken.
        mask, next_mask: [B, choices] bool.
        returns: [B, S, 1] the discounted rewards that were seen.
        discounts: [B, S, 1] the weight of the next state's value.
    """

    inputs: Inputs
    next_inputs: Inputs
    mask: Tensor
    continuous: Tensor
    chosen: Tensor
    returns: Tensor
    discounts: Tensor
    next_mask: Tensor


class Method(Protocol):
    """An algorithm that learns from minibatches.

    Attributes:
        by_hand: its updates need no autograd.
        optimizer: the one that holds the actor.
    """

    by_hand: bool
    optimizer: Optimizer

    def explore(self, policy: Policy, turn: Turn, progress: float, rng: np.random.Generator | None) -> Decision:
        """Continuous values lie between -1 and 1."""

    def update(self, data: Minibatch, number: int, progress: float, largest_reward: float | None) -> dict[str, float]:
        """Take gradient step `number`, from 1. Metrics are wanted only when `largest_reward` is given."""

    def inherited(self) -> None: ...

    def state(self) -> State: ...

    def restore(self, state: State) -> None: ...


def random_actions(spec: ActionSpec, turn: Turn, rng: np.random.Generator) -> Actions:
    """Uniform over the allowed choices, and between -1 and 1."""
    count, mask = len(turn.rows), turn.rows.mask
    luck = rng.random((count, spec.choices))
    chosen = choose(spec, luck if mask is None else luck + mask, None)
    return Actions(rng.uniform(-1, 1, (count, spec.continuous)).astype(np.float32), chosen)


def _as_moves(drawn: ReplayRows) -> Transitions:
    rows = np.arange(len(drawn.steps))
    return Transitions(
        drawn.observations, drawn.next_observations, rows, rows, drawn.actions, drawn.terminated, drawn.rewards[:, 0]
    )


def _sequences(policy: Policy, drawn: ReplayRows, first: Array) -> tuple[Inputs, Inputs]:
    """Each sequence is its first observation and then all the next ones, read from its start or one step on."""
    starts = first.nonzero()[0]
    pairs = zip(drawn.observations, drawn.next_observations, strict=True)
    rows = [np.insert(later, starts, now[starts], axis=0) for now, later in pairs]
    begins = np.insert(np.zeros(len(first), bool), starts, True)
    sensor_inputs = policy.inputs(rows, begins)
    assert isinstance(sensor_inputs, SensorInputs) and sensor_inputs.places is not None
    later = sensor_inputs.places[policy.tensor(~begins)]
    return sensor_inputs._replace(wanted=later - len(starts)), sensor_inputs._replace(wanted=later)


class OffPolicy:
    def __init__(
        self,
        policy: Policy,
        config: OffPolicyConfig,
        method: Method,
        signals: Mapping[str, RewardSignal],
        replay: Replay,
        hindsight: Hindsight | None,
        seed: int,
    ) -> None:
        self.method, self.midway = method, False
        self._policy, self._config, self._signals = policy, config, signals
        self._replay, self._hindsight = replay, hindsight
        self._rng = generator(seed, policy.name, "minibatches")
        self._taught = {name: signal for name, signal in signals.items() if not isinstance(signal, Extrinsic)}
        self._mean_rewards = dict.fromkeys(self._taught, 0.0)
        self._ends = np.array([not signal.endless for signal in signals.values()])
        self._gammas = gammas = np.array([signal.gamma for signal in signals.values()])
        self._powers = (gammas ** np.arange(config.n_steps + 1)[:, None]).astype(np.float32)
        self._choice_numbers = np.array([number for size in policy.spec.actions.branches for number in range(size)])
        self._together = (
            1 if not policy.plain else max(_DRAW_BYTES // (2 * row_bytes(policy.view.spec) * config.batch_size), 1)
        )
        if not (policy.config.memory or policy.config.stack > 1 or hindsight or self._taught):  # Those work in NumPy.
            mirror_images(replay, policy)
        self._steps = self._updates = self._unlearned = self._refill = 0
        self._credit = self._signal_credit = self._largest_reward = 0.0
        self._trained = self._episode_ended = False

    def observe(self, tick: Tracked) -> None:
        self._replay.observe(tick)
        for signal in self._signals.values():
            if isinstance(signal, Extrinsic):
                signal.watch(tick)
        self._episode_ended |= tick.ended is not None
        if self._hindsight and (moments := self._policy.normalizers.get(self._hindsight.goals.desired)):
            moments.update(tick.deciding.observations[self._hindsight.goals.achieved])  # They will be goals too.

    @property
    def _warming(self) -> bool:
        return self._steps < max(self._config.warmup_steps, self._refill)

    def act(self, turn: Turn, progress: float, rng: np.random.Generator | None) -> Decision:
        self.record(turn, decision := self.explore(self._policy, turn, progress, rng))
        return decision

    def explore(self, policy: Policy, turn: Turn, progress: float, rng: np.random.Generator | None) -> Decision:
        if self._warming and self._config.warmup_actions == "uniform" and rng is not None and not self._trained:
            actions = random_actions(policy.spec.actions, turn, rng)
            memory = policy.outputs(turn.rows.observations).memory if policy.config.memory else None
        else:
            actions, _, memory = self.method.explore(policy, turn, progress, rng)
        unit = actions.continuous
        return Decision(
            Actions(policy.scale.apply(unit) if unit.size else unit, actions.discrete), {"unit": unit}, memory
        )

    def record(self, turn: Turn, decision: Decision) -> None:
        self._replay.record(turn.slots, Actions(decision.record["unit"], decision.actions.discrete))
        self._unlearned += 0 if self._warming else len(turn.rows)
        self._steps += len(turn.rows)

    @property
    def _called_for(self) -> bool:
        every = self._config.train_every
        return self._episode_ended if every == "episode" else self._unlearned >= every

    @property
    def due(self) -> bool:
        return self._called_for and self._credit + self._unlearned / self._config.steps_per_update + 1e-6 >= 1

    def learn(self, progress: float) -> tuple[int, dict[str, float]]:
        config = self._config
        if not self._called_for:
            return 0, {}
        self._credit += self._unlearned / config.steps_per_update
        self._signal_credit += self._unlearned / (config.reward_steps_per_update or config.steps_per_update)
        self._unlearned, self._episode_ended = 0, False
        if not (due := int(self._credit + 1e-6)):
            return 0, {}
        self._credit -= due
        self.midway, before = True, self._updates
        metrics: dict[str, float] = {}
        with torch.inference_mode() if self.method.by_hand else torch.no_grad():
            for data in self._minibatches(due):
                measure = not self._updates % _MEASURE_EVERY
                self._updates += 1
                metrics |= self.method.update(data, self._updates, progress, self._largest_reward if measure else None)
        metrics |= self._teach_signals() if self._taught else {}
        self.midway = False
        if self._hindsight and metrics:
            metrics["Policy/Relabelled Share"] = self._hindsight.share
        return self._updates - before, metrics

    def _teach_signals(self) -> dict[str, float]:
        metrics: dict[str, float] = {}
        while self._signal_credit >= 1 and len(serials := self._replay.draw(self._rng, self._config.batch_size)):
            self._signal_credit -= 1
            moves = _as_moves(self._replay.gather(serials[:, None]))
            for name, signal in self._taught.items():
                metrics |= signal.learn(moves) | {f"Policy/{name.capitalize()} Step Reward": self._mean_rewards[name]}
        return metrics

    def _rewards(self, name: str, drawn: ReplayRows) -> Array:
        """[B, N], worked out anew for each draw."""
        if isinstance(signal := self._signals[name], Extrinsic):
            return signal.scaled(drawn.rewards)
        rewards = signal.rewards(_as_moves(drawn))
        self._mean_rewards[name] = float(rewards.mean())
        return rewards[:, None]

    def _minibatches(self, count: int) -> Iterator[Minibatch]:
        size = self._config.batch_size
        if memory := self._policy.config.memory:
            for _ in range(count):
                if len(serials := self._replay.draw(self._rng, max(size // memory.sequence_length, 1))):
                    rows, first = self._replay.sequences(serials, memory.sequence_length)
                    yield self.prepare(self._replay.gather(rows[:, None]), first)
            return
        for done in range(0, count, self._together):
            serials = self._replay.draw(self._rng, min(self._together, count - done) * size)
            if not len(serials):
                return
            if self._hindsight:
                data = self.prepare(self._hindsight.gather(serials, self._config.n_steps, self._rng))
            else:
                data = self.prepare(self._replay.gather(self._replay.follow(serials, self._config.n_steps)))
            if len(serials) == size:
                yield data
            else:
                yield from map(
                    Minibatch,
                    *(
                        column.split_with_sizes([size] * (len(serials) // size))
                        for column in data
                        if isinstance(column, Tensor)
                    ),
                )

    def prepare(self, drawn: ReplayRows, first: Array | None = None) -> Minibatch:
        """With memory, `first` says which transitions start a sequence."""
        policy, branches = self._policy, self._policy.spec.actions.branches
        rewards = np.concatenate([self._rewards(name, drawn)[..., None] for name in self._signals], axis=2)
        self._largest_reward = max(self._largest_reward, float(np.abs(rewards).max()))
        returns, discounts = n_step_returns(rewards, drawn.steps, drawn.terminated[:, None] & self._ends, self._powers)
        chosen = drawn.actions.discrete.repeat(branches, axis=1) == self._choice_numbers if branches else drawn.mask
        columns = (
            drawn.mask,
            drawn.actions.continuous,
            chosen * np.float32(1 / max(len(branches), 1)),
            returns[..., None],
            discounts[..., None],
            drawn.next_mask,
        )
        if first is None:
            now, later = policy.inputs(drawn.observations), policy.inputs(drawn.next_observations)
        else:
            now, later = _sequences(policy, drawn, first)
        return Minibatch(now, later, *map(torch.from_numpy if policy.device.type == "cpu" else policy.tensor, columns))

    def cut(self) -> None:
        """A row that nothing follows is never the start of a transition, so there is nothing to close."""

    def inherited(self) -> None:
        self.method.inherited()
        self._trained, self._refill = True, min(_REFILL, self._config.buffer_size)

    def state(self) -> State:
        saved = self._config.save_replay_buffer
        return {
            **self.method.state(),
            "replay": self._replay.state() if saved else None,
            "hindsight": self._hindsight.state() if self._hindsight else None,
            "signals": {name: signal.state() for name, signal in self._signals.items()},
            "rng": self._rng.bit_generator.state,
            "counts": [self._steps, self._updates, self._unlearned, self._refill],
            "sums": [self._credit, self._signal_credit, self._largest_reward, health_signals.horizon(self._gammas)],
            "flags": [self._trained, self._episode_ended],
        }

    def restore(self, state: State) -> None:
        self.method.restore(state)
        for name, signal in self._signals.items():
            signal.restore(state["signals"][name])
        self._rng.bit_generator.state = state["rng"]
        self._steps, self._updates, self._unlearned, self._refill = state["counts"]
        self._credit, self._signal_credit, largest_reward, horizon = state["sums"]
        self._largest_reward = health_signals.carried_over(largest_reward, horizon, self._gammas)
        self._trained, self._episode_ended = state["flags"]
        if state["replay"]:
            self._replay.restore(state["replay"])
        elif self._steps:
            refill = min(self._steps, self._config.buffer_size, max(self._config.warmup_steps, _REFILL))
            self._refill, self._unlearned, self._trained = self._steps + refill, 0, self._trained or self._updates > 0
            log.warning(
                f"The replay of {self._policy.name} was not saved. It gathers {refill:,} steps before learning again."
            )
        if self._hindsight:
            self._hindsight.restore(state["hindsight"] or self._hindsight.state())
