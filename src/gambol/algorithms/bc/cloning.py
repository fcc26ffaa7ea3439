"""Behavioural cloning: the loss, passes over demonstrations, and cloning beside another learner."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gambol.algorithms.bc.objective import cloning_loss
from gambol.buffers.demonstrations.data import Demonstrations
from gambol.buffers.sequences import deal, sequence_starts
from gambol.config.rewards import CloningConfig
from gambol.core.seeds import generator
from gambol.core.steps import Actions
from gambol.core.types import Array, State
from gambol.layers.operations import FORBIDDEN
from gambol.networks.inputs import SensorInputs
from gambol.networks.optimizer import Optimizer, with_autograd
from gambol.policy.policy import Policy


class Examples(NamedTuple):
    """B steps to imitate. `first` is [B] bool, those that start a sequence. Continuous actions lie between -1 and 1."""

    observations: Sequence[Array]
    first: Array
    mask: Array
    actions: Actions


def imitation_loss(policy: Policy, examples: Examples, rng: np.random.Generator | None) -> tuple[Tensor, Tensor]:
    """The objective, for a sampled action or, without `rng`, for the mean.

    Also returns [B] bool: the policy's likeliest choices are all the demonstrated ones.
    """
    spec = policy.spec.actions
    taken = examples.actions
    heads = policy.actor.forward(policy.inputs(examples.observations, examples.first))
    sample = heads.mean
    if spec.continuous and rng is not None and policy.config.sigma != "none":
        sample = sample + heads.log_std.exp() * policy.tensor(rng.standard_normal(sample.shape, np.float32))
    if policy.config.squash:
        sample = sample.tanh()
    # In the policy's own scale, which for ML-Agents' PPO is three times Unity's.
    unit = policy.view.unit_scale
    wanted = (taken.continuous * unit.scale + unit.offset - policy.scale.offset) / policy.scale.divisor
    chosen = policy.tensor(taken.discrete.astype(np.int64))
    mask = policy.tensor(examples.mask)
    agrees = torch.ones(len(sample), dtype=torch.bool, device=policy.device)
    branches = []
    for choices, own in zip(spec.branch_slices, chosen.T, strict=True):
        allowed = mask[:, choices].scatter(1, own[:, None], True)  # A person at the keyboard is not held to the mask.
        branches.append(torch.where(allowed, heads.logits[:, choices], FORBIDDEN))
        agrees &= branches[-1].argmax(1) == own
    return cloning_loss(sample, policy.tensor(wanted), branches, chosen), agrees


def one_pass(policy: Policy, data: Demonstrations, size: int, rng: np.random.Generator) -> Iterator[Examples]:
    """Minibatches of demonstrations in the policy's view. Sequences start from the current policy's LSTM states."""
    observations = data.observations
    memory = policy.config.memory
    if memory:
        observations = (*observations[:-1], _memories(policy, data))
    first = sequence_starts(data.last, memory.sequence_length if memory else 1)
    for steps in deal(first, size, rng):
        rows = data.rows[steps]
        yield Examples(
            [each[rows] for each in observations],
            first[steps],
            data.masks[rows],
            Actions(*(each[steps] for each in data.actions)),
        )


@torch.no_grad()
def _memories(policy: Policy, data: Demonstrations) -> Array:
    actor = policy.actor
    parts = []
    for start in range(0, len(data.masks), 256):
        inputs = policy.inputs([each[start : start + 256] for each in data.observations])
        if isinstance(inputs, SensorInputs):
            parts.append(actor.before_memory(inputs))
    features = torch.cat(parts)
    starts = np.cumsum(data.lengths + 1) - data.lengths - 1
    initial = features.new_zeros(len(data), policy.view.carried["memory"].size)
    return actor.scan(features, starts, initial)[0].numpy(force=True)


class Cloner:
    """Trains a learner's actor on demonstrations, before it starts and after its updates, with a separate Adam."""

    def __init__(
        self,
        policy: Policy,
        config: CloningConfig,
        data: Demonstrations,
        optimizer: Optimizer,
        rate: float,
        size: int,
        seed: int,
    ) -> None:
        self._policy = policy
        self._config = config
        self._data = data
        self._optimizer = optimizer.sibling()
        self._rate = rate * config.strength
        self._size = config.batch_size or size
        self._rng = generator(seed, policy.name, "cloning")

    def pretrain(self) -> None:
        if self._config.pretrain_epochs:
            self._policy.update_normalizers(self._data.observations)
            self._train(self._config.pretrain_epochs, self._rate, 0)

    def learn(self, step: int) -> dict[str, float]:
        config = self._config
        rate = self._rate
        if config.steps:
            rate *= max(1 - step / config.steps, 0)
        if not rate:
            return {}
        return {"Losses/Pretraining Loss": self._train(config.epochs or 3, rate, config.samples_per_update or 0)}

    @with_autograd()
    def _train(self, epochs: int, rate: float, most: int) -> float:
        """`most` limits the examples in each epoch, unless it is 0."""
        size = min(self._size, most or self._size)
        losses = []
        for _epoch in range(epochs):
            for count, examples in enumerate(one_pass(self._policy, self._data, size, self._rng), 1):
                loss, _ = imitation_loss(self._policy, examples, self._rng)
                self._optimizer.descend(loss, rate)
                losses.append(loss.detach())
                if most and count * self._size >= most:
                    break
        return float(torch.stack(losses).mean())

    def state(self) -> State:
        return {"optimizer": self._optimizer.state(), "rng": self._rng.bit_generator.state}

    def restore(self, state: State) -> None:
        self._optimizer.restore(state["optimizer"])
        self._rng.bit_generator.state = state["rng"]
