"""From rows of a replay to minibatches, with each signal's rewards worked out anew."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from gambol.algorithms.off_policy.batch import Columns, ReplayBatch
from gambol.buffers.hindsight import Hindsight
from gambol.buffers.replay import Replay, ReplayRows, row_bytes
from gambol.buffers.returns import n_step_returns
from gambol.config.learners import OffPolicyConfig
from gambol.core.types import Array
from gambol.networks.inputs import Inputs, SensorInputs
from gambol.policy.policy import Policy
from gambol.rewards.signal import Transitions
from gambol.rewards.signal_set import SignalSet

_DRAW_BYTES = 1 << 20  # The minibatches of a burst are drawn together, up to this size.


def as_transitions(drawn: ReplayRows) -> Transitions:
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
    inputs = policy.inputs(rows, begins)
    assert isinstance(inputs, SensorInputs) and inputs.places is not None
    later = inputs.places[policy.tensor(~begins)]
    return inputs._replace(wanted=later - len(starts)), inputs._replace(wanted=later)


class Minibatches:
    """For one behaviour.

    Attributes:
        together: how many are drawn at once.
        mean_rewards: each intrinsic signal's, in the latest draw.
    """

    def __init__(
        self,
        policy: Policy,
        settings: OffPolicyConfig,
        signals: SignalSet,
        replay: Replay,
        hindsight: Hindsight | None,
        rng: np.random.Generator,
    ) -> None:
        self._policy, self._settings, self._signals = policy, settings, signals
        self.replay, self._hindsight, self.rng = replay, hindsight, rng
        self._powers = (signals.gammas ** np.arange(settings.n_steps + 1)[:, None]).astype(np.float32)
        self._choice_numbers = np.array([number for size in policy.spec.actions.branches for number in range(size)])
        each = 2 * row_bytes(policy.view.spec) * settings.batch_size
        self.together = max(_DRAW_BYTES // each, 1) if policy.plain else 1
        self.mean_rewards = dict.fromkeys(signals.intrinsic, 0.0)

    def of(self, count: int, draw: Callable[[int], Array]) -> Iterator[ReplayBatch]:
        """Up to `count` of them. `draw` chooses so many transitions."""
        return self._of_sequences(count, draw) if self._policy.config.memory else self._of_transitions(count, draw)

    def _of_sequences(self, count: int, draw: Callable[[int], Array]) -> Iterator[ReplayBatch]:
        assert self._policy.config.memory
        length = self._policy.config.memory.sequence_length
        for _ in range(count):
            serials = draw(max(self._settings.batch_size // length, 1))
            if len(serials):
                rows, first = self.replay.sequences(serials, length)
                columns = self.columns(self.replay.gather(rows[:, None]), first)
                yield ReplayBatch(columns, rows, self._policy.spec.actions)

    def _of_transitions(self, count: int, draw: Callable[[int], Array]) -> Iterator[ReplayBatch]:
        size, spec = self._settings.batch_size, self._policy.spec.actions
        for done in range(0, count, self.together):
            serials = draw(min(self.together, count - done) * size)
            if not len(serials):
                return
            columns = self.columns_at(serials)
            if len(serials) == size:
                yield ReplayBatch(columns, serials, spec)
                continue
            sizes = [size] * (len(serials) // size)
            split = [column.split_with_sizes(sizes) for column in columns if isinstance(column, Tensor)]
            for part, own_serials in zip(map(Columns, *split), serials.reshape(-1, size), strict=True):
                yield ReplayBatch(part, own_serials, spec)

    def columns_at(self, serials: Array) -> Columns:
        """For a policy without memory."""
        steps = self._settings.n_steps
        if self._hindsight:
            return self.columns(self._hindsight.gather(serials, steps, self.rng))
        return self.columns(self.replay.gather(self.replay.follow(serials, steps)))

    def _rewards(self, drawn: ReplayRows) -> Array:
        """[B, N, S]."""
        signals = self._signals
        parts = [signals.extrinsic.scaled(drawn.rewards)[..., None]] if signals.extrinsic else []
        for name, signal in signals.intrinsic.items():
            paid = signal.paid(as_transitions(drawn))
            self.mean_rewards[name] = float(paid.mean())
            parts.append(paid[:, None, None])
        rewards = np.concatenate(parts, axis=2)
        signals.note_rewards(rewards)
        return rewards

    def columns(self, drawn: ReplayRows, first: Array | None = None) -> Columns:
        """With memory, `first` says which transitions start a sequence."""
        policy, branches = self._policy, self._policy.spec.actions.branches
        ends = drawn.terminated[:, None] & self._signals.episodic
        returns, discounts = n_step_returns(self._rewards(drawn), drawn.steps, ends, self._powers)
        chosen = drawn.actions.discrete.repeat(branches, axis=1) == self._choice_numbers if branches else drawn.mask
        arrays = (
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
        as_tensor = torch.from_numpy if policy.device.type == "cpu" else policy.tensor
        return Columns(now, later, *map(as_tensor, arrays))
