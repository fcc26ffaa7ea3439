"""The off-policy driver for an update that is a program of kernels. One call makes every gradient step that is due."""

from abc import abstractmethod
from typing import Any

import torch
from torch import Tensor

from gambol.algorithms.kernel_views import arrays_of
from gambol.algorithms.learner import LearnerSetup
from gambol.algorithms.off_policy.driver import MEASURE_EVERY, OffPolicy
from gambol.algorithms.off_policy.kernel_minibatches import DirectSource, KernelBatch, PreparedSource
from gambol.core.types import State
from gambol.kernels import optimizers
from gambol.kernels.arguments import Variable
from gambol.kernels.graph import Graph, Value
from gambol.kernels.minibatches import count_update, every
from gambol.kernels.shapes import copy
from gambol.networks.optimizer import Optimizer, not_finite
from gambol.networks.target import Target


class KernelOffPolicy(OffPolicy):
    """Comes before the algorithm's definition among a class's bases."""

    def __init__(self, setup: LearnerSetup) -> None:
        super().__init__(setup)
        self._threads = setup.threads
        self._update_count, self._rate = Variable(0), Variable(0.0)

    @abstractmethod
    def _record_update(self, graph: Graph, batch: KernelBatch) -> None:
        """The kernels for one minibatch."""

    @abstractmethod
    def _measure_run(self, updates: range) -> None:
        """After each run, log any metrics of its last minibatch."""

    def _after_build(self) -> None:
        super()._after_build()
        self._record_program()

    def restore(self, state: State) -> None:
        super().restore(state)
        self._record_program()  # The replay has new arrays.

    def _record_program(self) -> None:
        self._graph = graph = Graph(self._threads)
        policy, size = self._policy, self.settings.batch_size
        self._source: DirectSource | PreparedSource
        if not self._hindsight and DirectSource.serves(policy, self._signals, self.settings.n_steps):
            self._source = DirectSource(graph, size, self._minibatches.together, policy, self._signals, self.replay)
        else:
            self._source = PreparedSource(graph, size, policy, self._signals, self._minibatches)
        graph.call(count_update, self._update_count.cell)
        self._record_update(graph, self._source.batch)
        graph.finish()

    def _record_step(self, optimizer: Optimizer, learning_rate: Variable) -> None:
        """As `minimize`, from the gradients that a loss has filled."""
        self._graph.backward()
        longest = self.settings.max_gradient_norm
        optimizers.step(self._graph, arrays_of(optimizer), optimizer.config, learning_rate, longest, checked=True)

    def _record_following(self, targets: list[Target[Any]], period: int, share: float) -> None:
        graph = self._graph
        with graph.when(every(graph, self._update_count, period)):
            for target in targets:
                for own, theirs in target.weight_pairs:
                    optimizers.follow(graph, own.numpy(), theirs.numpy(), share)
                for own, theirs in target.buffer_pairs:
                    graph.call(copy, theirs.numpy().reshape(-1), own.numpy().reshape(-1))

    def _begin_burst(self) -> None:
        self._rate.set(self.learning_rate)

    def _burst(self, count: int) -> dict[str, float]:
        self._begin_burst()
        for serials in self._minibatches.drawn(count, self.draw):
            before, count = self.updates, len(serials) // self.settings.batch_size
            self._source.load(serials)
            self._update_count.set(before)
            if self._graph.run(count):
                raise not_finite(self._policy.name)
            self._source.finish()
            self.updates += count
            self._gsde.updated()
            self._measuring = -before % MEASURE_EVERY < count
            self._measure_run(range(before + 1, self.updates + 1))
        return self._take_logged()


def as_tensor(value: Value, *shape: int) -> Tensor:
    """[B, *shape], for the metrics."""
    return torch.unflatten(torch.from_numpy(value.numpy()), 1, shape)
