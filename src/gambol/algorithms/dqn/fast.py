"""DQN's gradient in closed form."""

from collections.abc import Sequence

from torch import Tensor

from gambol.algorithms import fast_losses
from gambol.algorithms.compiling import Compiler
from gambol.algorithms.dqn.learner import Dqn
from gambol.algorithms.learner import LearnerSetup
from gambol.algorithms.off_policy.batch import Columns, ReplayBatch
from gambol.networks.optimizer import Scalar


class FastDqn(Dqn):
    _by_hand = True

    def __init__(self, setup: LearnerSetup) -> None:
        super().__init__(setup)
        self._needs_autograd = not self._policy.plain
        self._compiled = None
        if setup.behavior.compile:
            self._compiled = Compiler(self._policy.name).step(self._step, self.optimizer, possible=self._policy.plain)

    def _train(self, batch: ReplayBatch) -> None:
        if self._compiled and not self._measuring:
            self.optimizer.require_finite(*self._compiled(self.optimizer.plan(self.learning_rate), *batch.columns))
            return
        values, errors = self._gradient(batch.columns, with_errors=self._measuring)
        self.optimizer.step(self.learning_rate, self.settings.max_gradient_norm, checked=True)
        if self._measuring:
            self._measure(values, errors)

    def _step(self, plan: Sequence[Scalar], *columns: Tensor) -> list[Tensor]:
        """The gradient and step together, for the compiler."""
        self._gradient(Columns(*columns), with_errors=False)
        return [self.optimizer.measured_move(plan, self.settings.max_gradient_norm)]

    def _gradient(self, data: Columns, *, with_errors: bool) -> tuple[Tensor, Tensor]:
        """Fill `.grad` for `Dqn.loss`. Returns the values of the actions taken, and their errors."""
        targets = self._targets_for(data)
        features, through_body = self.actor.body.trace(data.inputs, to_input=False)
        output, through_head = self.actor.head.trace(features)
        values = self._taken(self._by_choice(output), data)
        if values.shape[2] > 1:
            loss = fast_losses.quantile_huber(values, targets, with_terms=with_errors)
        else:
            loss = fast_losses.huber(values, targets)
        size = len(values)
        gradient = loss.gradient.div_(size * self.signal_count).view(size, 1, -1) * data.chosen.unsqueeze(2)
        if self._mixing is not None:
            gradient = self._mixing @ gradient
        through_body(through_head(gradient.flatten(1)))
        return values, loss.terms
