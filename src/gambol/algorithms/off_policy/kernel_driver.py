"""The off-policy driver for an update that is a program of kernels. One call makes every gradient step that is due."""

from abc import abstractmethod
from typing import Any

import numpy as np
import torch

from gambol.algorithms.kernel_acting import KernelActing, update_normalizers_with_kernels
from gambol.algorithms.kernel_views import arrays_of
from gambol.algorithms.learner import LearnerSetup
from gambol.algorithms.losses import mean_errors
from gambol.algorithms.off_policy.driver import MEASURE_EVERY, OffPolicy
from gambol.algorithms.off_policy.kernel_minibatches import DirectSource, KernelBatch, PreparedSource
from gambol.buffers.episodes import Turn
from gambol.buffers.priorities import Priorities
from gambol.core.steps import Actions
from gambol.core.types import Array, State
from gambol.kernels import optimizers
from gambol.kernels.arguments import Variable
from gambol.kernels.graph import Graph, Value
from gambol.kernels.losses.regression import weigh_columns
from gambol.kernels.minibatches import count_update, every
from gambol.kernels.shapes import copy, kept
from gambol.networks.optimizer import Optimizer, not_finite
from gambol.networks.target import Target
from gambol.policy.decision import Decision
from gambol.policy.policy import Policy


class KernelOffPolicy(OffPolicy):
    """Comes before the algorithm's definition among a class's bases."""

    def __init__(self, setup: LearnerSetup, exploration_rate: Variable | None = None) -> None:
        """With an `exploration_rate`, acting is epsilon-greedy."""
        super().__init__(setup)
        self._threads, self._is_recorded = setup.threads, False
        self._update_count, self._rate = Variable(0), Variable(0.0)
        self._acting = KernelActing(exploration_rate)
        update_normalizers_with_kernels(self._policy)

    @abstractmethod
    def _record_update(self, graph: Graph, batch: KernelBatch) -> None:
        """The kernels for one minibatch."""

    @abstractmethod
    def _measure_run(self, updates: int) -> None:
        """After each run of so many updates, log any metrics of its last minibatch."""

    def restore(self, state: State) -> None:
        super().restore(state)
        self._is_recorded = False  # The replay has new arrays.

    def _record_program(self) -> None:
        self._graph = graph = Graph(self._threads)
        policy, size = self._policy, self.settings.batch_size
        self._source: DirectSource | PreparedSource
        if DirectSource.serves(policy, self._signals, self.settings):
            self._source = DirectSource(graph, size, policy, self._signals, self._minibatches)
        else:
            self._source = PreparedSource(graph, size, policy, self._signals, self._minibatches, self._draw)
        self._importance_weights = np.ones(size, np.float32)
        graph.call(count_update, self._update_count.cell)
        self._record_update(graph, self._source.batch)
        graph.finish()
        self._is_recorded = True

    def _draw(self, count: int) -> Array:
        self._serials = self.draw(count)
        if self._priorities and len(self._serials):
            self._importance_weights[:] = self._importance(self._serials)
        return self._serials

    def _record_priorities(self, fitted: Value, values: Value, targets: Value) -> None:
        """Weigh the gradient that a loss has just given `fitted`, and keep what the errors are worked out from."""
        if self._priorities:
            self._graph.call(weigh_columns, fitted.gradients[-1], self._importance_weights)
            self._compared = values, kept(self._graph, targets)

    def _update_priorities(self, priorities: Priorities) -> None:
        size, signals = len(self._serials), self.signal_count
        values, targets = (torch.from_numpy(each.numpy()) for each in self._compared)
        by_critic = values.reshape(size, -1, signals, self._policy.config.quantiles).transpose(0, 1)
        priorities.update(self._serials, mean_errors(by_critic, targets.reshape(size, signals, -1)).numpy())

    def _record_step(self, optimizer: Optimizer, learning_rate: Variable) -> None:
        """As `minimize`, from the gradients that a loss has filled."""
        self._graph.backward()
        longest = self.settings.max_gradient_norm
        optimizers.step(self._graph, arrays_of(optimizer), optimizer.config, learning_rate, longest, checked=True)
        if self.settings.unit_weights:
            for weight in optimizer.matrices_before_norms:
                self._graph.call(optimizers.to_unit_rows, weight.data.numpy())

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
        if not self._is_recorded:
            self._record_program()
        self._begin_burst()
        together = self._minibatches.together
        for done in range(0, count, together):
            before, drawn = self.updates, self._source.load(min(together, count - done))
            if not drawn:
                break
            self._update_count.cell[0] = before
            if self._graph.run(drawn):
                raise not_finite(self._policy.name)
            self._source.finish()
            if self._priorities:
                self._update_priorities(self._priorities)
            self._pace.updates += drawn
            self._gsde.updated()
            self._measuring = -before % MEASURE_EVERY < drawn
            self._measure_run(drawn)
        return self._take_logged() if self._logged else {}

    def _act(self, policy: Policy, turn: Turn, rng: np.random.Generator | None) -> Decision:
        """As `explore`, for a policy that adds no noise of its own."""
        acted = self._acting.act(policy, turn.rows, rng)
        return Decision(Actions(acted.scaled.copy(), acted.chosen.copy()), {"unit": acted.unit.copy()})
