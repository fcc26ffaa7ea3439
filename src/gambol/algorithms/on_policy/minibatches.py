"""Dealing a rollout into minibatches, epoch after epoch."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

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
        rows_at_once: how many observations may be held as floats.
        fits_at_once: that is enough for the whole buffer.
        converts_once: both hold, so `Samples.inputs` are the inputs themselves.
    """

    def __init__(
        self, policy: Policy, settings: OnPolicyConfig, estimator: ValueEstimator, rng: np.random.Generator
    ) -> None:
        self._policy, self._settings, self._estimator, self._rng = policy, settings, estimator, rng
        self.plain = policy.plain and not estimator.grouped
        # Small observations become floats once for all epochs. Others would take many times the buffer's memory.
        self.rows_at_once = _FLOATS_AT_ONCE // policy.view.size
        self.fits_at_once = settings.buffer_size <= self.rows_at_once
        self.converts_once = self.plain and self.fits_at_once

    def converted(self, rollout: RolloutData) -> RolloutData:
        """With its `inputs`, if it `converts_once`."""
        if not self.converts_once:
            return rollout
        return rollout._replace(inputs=self._policy.inputs([each[:] for each in rollout.observations]))

    def inputs_column(self, rollout: RolloutData) -> Tensor:
        """For `Samples.inputs`."""
        source = self._policy.tensor(rollout.source)
        return source if rollout.inputs is None else torch.index_select(rollout.inputs, 0, source)

    def flat(self, rollout: RolloutData, rows: Array) -> Array:
        """[rows, the sensors' total size]."""
        return self._policy.flat([each[rows] for each in rollout.observations])

    def sequence_starts(self, rollout: RolloutData) -> Array:
        """[T] bool. Without memory, each transition is a sequence."""
        memory = self._policy.config.memory
        return sequence_starts(rollout.last, memory.sequence_length if memory else 1)

    def dealt(self, rollout: RolloutData) -> list[Array]:
        """The transitions of each minibatch, for all epochs. With memory, they are whole sequences."""
        total = len(rollout.source)
        size = min(self._settings.batch_size or total, total)
        dealt: list[Array] = []
        for _ in range(self._settings.epochs):
            if self.plain:  # Whole minibatches only: a small remainder would make a noisy step.
                dealt.extend(self._rng.permutation(total)[: total - total % size].reshape(-1, size))
            elif self._policy.config.memory:
                dealt.extend(deal(self.sequence_starts(rollout), size, self._rng))
            else:
                dealt.extend(self._estimator.deal(rollout, size, self._rng))
        return dealt

    def of(self, samples: Samples, rollout: RolloutData) -> Iterator[Batch]:
        return self._batches(samples, rollout, self.dealt(rollout))

    def whole(self, samples: Samples, rollout: RolloutData, every: int = 1) -> Batch:
        """One batch, of one transition in `every`."""
        return next(self._batches(samples, rollout, [np.arange(0, len(rollout.source), every)]))

    def _batches(self, samples: Samples, rollout: RolloutData, dealt: list[Array]) -> Iterator[Batch]:
        policy, first = self._policy, self.sequence_starts(rollout)
        seen = rollout.observations if policy.plain else resident(rollout.observations, policy.device)
        for chosen in dealt:
            index, starts = policy.tensor(chosen), first[chosen]
            part = Samples(*(column[index] for column in samples))
            if self._settings.normalize_advantages == "batch":
                part = part._replace(advantages=standardized(part.advantages, 0))
            inputs: Inputs = part.inputs
            if not self.converts_once:
                inputs = policy.inputs([each[rollout.source[chosen]] for each in seen], starts)
            critic_inputs = self._estimator.inputs(rollout, chosen, starts, inputs)
            yield Batch(part, inputs, critic_inputs, partial(self._next_inputs, rollout, chosen, starts))

    def _next_inputs(self, rollout: RolloutData, chosen: Array, starts: Array) -> Inputs:
        rows = rollout.source[chosen] + 1
        return self._policy.inputs([each[rows] for each in rollout.observations], starts)
