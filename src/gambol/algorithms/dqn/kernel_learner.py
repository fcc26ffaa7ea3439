"""DQN's update as a program of kernels."""

import numpy as np

from gambol.algorithms.dqn.learner import Dqn
from gambol.algorithms.kernel_views import ops_for
from gambol.algorithms.learner import LearnerSetup
from gambol.algorithms.off_policy.kernel_driver import KernelOffPolicy
from gambol.algorithms.off_policy.kernel_minibatches import KernelBatch
from gambol.buffers.episodes import Turn
from gambol.kernels.arguments import Variable
from gambol.kernels.graph import Graph, Value
from gambol.kernels.linear import mix
from gambol.kernels.losses.dqn import greedy
from gambol.kernels.losses.regression import backup, fit, huber
from gambol.kernels.shapes import expected, kept
from gambol.layers.dense import body_layers
from gambol.networks.actor import Actor
from gambol.policy.decision import Decision
from gambol.policy.policy import Policy


class KernelDqn(KernelOffPolicy, Dqn):
    def __init__(self, setup: LearnerSetup) -> None:
        self._exploration_rate = Variable(0.0)
        super().__init__(setup, self._exploration_rate)

    def explore(self, policy: Policy, turn: Turn, progress: float, rng: np.random.Generator | None) -> Decision:
        if self._pace.warming or self.settings.longest_repeat > 1:
            return super().explore(policy, turn, progress, rng)
        self._exploration_rate.cell[0] = self._epsilon(progress)
        return self._act(policy, turn, rng)

    def _record_update(self, graph: Graph, batch: KernelBatch) -> None:
        settings = self.settings
        rated = self._record_values(self.target.network, batch.next_inputs)
        ranked = self._record_values(self.actor, batch.next_inputs) if settings.double else rated
        best = greedy(graph, ranked, batch.next_mask, self.spec.actions.branch_slices)
        targets = backup(graph, batch.returns, batch.discounts, expected(graph, rated, best))
        values = expected(graph, self._record_values(self.actor, batch.inputs, trained=True), batch.chosen)
        self._shape = (self.signal_count, self._policy.config.quantiles)
        errors = fit(graph, values, targets, self._shape, huber, 1 / (settings.batch_size * self.signal_count))
        self._measured = kept(graph, values), errors
        self._record_priorities(values, self._measured[0], targets)
        self._record_step(self.optimizer, self._rate)
        self._record_following([self.target], settings.target_every, settings.tau)

    def _record_values(self, actor: Actor, inputs: Value, *, trained: bool = False) -> Value:
        """choices * S * Q features."""
        config = self._policy.config
        ops = ops_for(self._graph, actor, trained=trained)
        output = ops.linear(body_layers(ops, inputs, len(config.hidden), config), "head")
        return output if self._mixing is None else mix(self._graph, output, self._mixing.numpy().T)

    def _measure_run(self, updates: int) -> None:
        if self._measuring:
            self._measure(*(each.numpy().reshape(-1, *self._shape) for each in self._measured))
