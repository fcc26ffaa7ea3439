"""Dealing a rollout into minibatches, epoch after epoch."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from gambol.algorithms.device_cache import resident
from gambol.algorithms.on_policy.batch import Batch, Samples, standardized
from gambol.algorithms.on_policy.values import ValueEstimator
from gambol.buffers.rollout import RolloutData
from gambol.buffers.sequences import deal, sequence_starts
from gambol.config.learners import OnPolicyConfig
from gambol.core.types import Array
from gambol.networks.inputs import Inputs
from gambol.policy.policy import Policy

_FLOATS_AT_ONCE = 1 << 22


class Minibatches:
    """For one behaviour.

    Attributes:
        plain: the networks are only hidden layers, so every input fits in one tensor.
    """

    def __init__(
        self, policy: Policy, settings: OnPolicyConfig, estimator: ValueEstimator, rng: np.random.Generator
    ) -> None:
        self._policy, self._settings, self._estimator, self._rng = policy, settings, estimator, rng
        self.plain = policy.plain and not estimator.grouped
        # Small observations become floats once for all epochs. Others would take many times the buffer's memory.
        floats = settings.buffer_size * sum(sensor.size for sensor in policy.view.sensors)
        self._converts_once = self.plain and floats <= _FLOATS_AT_ONCE

    def inputs_column(self, rollout: RolloutData) -> Array:
        """For `Samples.inputs`."""
        return self._flat(rollout, rollout.source) if self._converts_once else rollout.source

    def _flat(self, rollout: RolloutData, rows: Array) -> Array:
        return self._policy.flat([each[rows] for each in rollout.observations])

    def of(self, samples: Samples, rollout: RolloutData) -> Iterator[Batch]:
        seen = None if self.plain else resident(rollout.observations, self._policy.device)
        for _ in range(self._settings.epochs):
            if seen is None:
                yield from self._plain_epoch(samples, rollout)
            else:
                yield from self._epoch(samples, rollout, seen)

    def _plain_epoch(self, samples: Samples, rollout: RolloutData) -> Iterator[Batch]:
        """Whole minibatches only: a small remainder would make a noisy step."""
        total = len(samples.inputs)
        size = min(self._settings.batch_size or total, total)
        order = self._rng.permutation(total)[: total - total % size]
        index = self._policy.tensor(order)
        shuffled = Samples(*(torch.unflatten(column[index], 0, (-1, size)) for column in samples))
        if self._settings.normalize_advantages == "batch":
            shuffled = shuffled._replace(advantages=standardized(shuffled.advantages, 1))
        parts = map(Samples, *(column.unbind() for column in shuffled))
        for part, chosen in zip(parts, order.reshape(-1, size), strict=True):
            if not self._converts_once:
                part = part._replace(inputs=self._policy.tensor(self._flat(rollout, rollout.source[chosen])))
            yield Batch(part, part.inputs, part.inputs, partial(self._next_inputs, rollout, chosen, None))

    def _epoch(self, samples: Samples, rollout: RolloutData, seen: Sequence[Any]) -> Iterator[Batch]:
        """With memory, minibatches are of whole sequences."""
        policy, memory = self._policy, self._policy.config.memory
        first = sequence_starts(rollout.last, memory.sequence_length if memory else 1)
        size = self._settings.batch_size or len(first)
        dealt = deal(first, size, self._rng) if memory else self._estimator.deal(rollout, size, self._rng)
        for chosen in dealt:
            index, starts = policy.tensor(chosen), first[chosen]
            part = Samples(*(column[index] for column in samples))
            if self._settings.normalize_advantages == "batch":
                part = part._replace(advantages=standardized(part.advantages, 0))
            inputs = policy.inputs([each[rollout.source[chosen]] for each in seen], starts)
            critic_inputs = self._estimator.inputs(rollout, chosen, starts, inputs)
            yield Batch(part, inputs, critic_inputs, partial(self._next_inputs, rollout, chosen, starts))

    def _next_inputs(self, rollout: RolloutData, chosen: Array, starts: Array | None) -> Inputs:
        rows = rollout.source[chosen] + 1
        return self._policy.inputs([each[rows] for each in rollout.observations], starts)
