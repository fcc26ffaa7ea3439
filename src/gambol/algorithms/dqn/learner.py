"""DQN, as autograd differentiates it. This is the definition, which `kernel_learner` is held to.

The policy's logits are its values.
"""

from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from gambol.algorithms.dqn import DQN
from gambol.algorithms.dqn.objective import best_values, td_errors
from gambol.algorithms.dqn.settings import DqnConfig
from gambol.algorithms.learner import LearnerSetup
from gambol.algorithms.losses import mean_errors
from gambol.algorithms.off_policy.batch import Columns, ReplayBatch
from gambol.algorithms.off_policy.driver import OffPolicy
from gambol.buffers.episodes import Turn
from gambol.core.schedules import scheduled
from gambol.core.steps import Actions
from gambol.core.types import Array, State
from gambol.layers.actor_head import value_mixing
from gambol.layers.operations import FORBIDDEN
from gambol.networks.actor import Actor
from gambol.networks.distributions import choose
from gambol.networks.inputs import Inputs
from gambol.policy.decision import Decision
from gambol.policy.policy import Policy


class Dqn(OffPolicy):
    """Deep Q-learning (Mnih et al. 2015) with its double, dueling and quantile forms, as an `OffPolicy` to subclass.

    The actor's outputs are the Q-values. To add a term, override `loss` and add to `super().loss(batch)`. To change the
    backup, write `loss` afresh. To train a network of your own, extend `update` to `minimize` its loss.

    Attributes:
        target: the target network, which `update` moves. Call it as you would `actor`, or give it to `distribution`.
    """

    settings: DqnConfig
    Settings: TypeAlias = DqnConfig
    overridable = (*OffPolicy.overridable, "loss")
    defaults = dict(DQN.defaults)
    actions = "discrete"
    _with_kernels = "gambol.algorithms.dqn.kernel_learner:KernelDqn"
    _losses = ("loss",)
    _side_effects = ("_as_arrays", "_measure")

    def __init__(self, setup: LearnerSetup) -> None:
        super().__init__(setup)
        self.target = self.target_of(self.actor)
        self._mixing = None
        self._has_measured = False
        if self._policy.config.dueling:
            self._mixing = self._policy.tensor(value_mixing(self.spec.actions, dueling=True))

    def update(self, batch: ReplayBatch) -> None:
        """Take a step down `loss`, and move the target network once in every `learner.target_every` updates.

        Args:
            batch: the minibatch.
        """
        self._has_measured = False
        self.minimize(self.loss(batch), self.actor)
        if self._measuring and not self._has_measured:  # A loss that is written afresh needs the health guard too.
            with torch.no_grad():
                values = self._taken(self.q_values(self.actor, batch.inputs), batch.columns)
            self._measure_values(*self._as_arrays(values))
        if self.updates % self.settings.target_every == 0:
            self.target.follow(self.settings.tau)

    def loss(self, batch: ReplayBatch) -> Tensor:
        """Compute the Huber loss of the TD errors or, with `network.quantiles`, the quantile loss.

        Args:
            batch: the minibatch.

        Returns:
            A scalar tensor, whose step trains only the actor.
        """
        with torch.no_grad():
            targets = self._targets_for(batch.columns)
        values = self._taken(self.q_values(self.actor, batch.inputs), batch.columns)
        errors = td_errors(values, targets)
        if self._measuring:
            self._measure(*self._as_arrays(values, errors))
        if batch.weights is not None:
            self.report_errors(mean_errors(values[None], targets))
            errors = errors * batch.weights[:, None, None]
        return errors.sum(2).mean()

    def q_values(self, actor: Actor, inputs: Inputs) -> Tensor:
        """[B, choices, S * Q]."""
        return self._by_choice(actor.head_of(actor.features_of(inputs)))

    def _by_choice(self, output: Tensor) -> Tensor:
        values = output.view(len(output), -1, self.signal_count * self._policy.config.quantiles)
        return values if self._mixing is None else self._mixing.t() @ values

    def _taken(self, values: Tensor, data: Columns) -> Tensor:
        """[B, S, Q] those of the actions that were taken."""
        return (values * data.chosen.unsqueeze(2)).sum(1).view(len(values), self.signal_count, -1)

    def _targets_for(self, data: Columns) -> Tensor:
        """[B, S, Q] the rewards, plus the discounted worth of the best allowed action in the next state."""
        rated = self.q_values(self.target.network, data.next_inputs)
        ranked = self.q_values(self.actor, data.next_inputs) if self.settings.double else rated
        future = best_values(rated, ranked, data.next_mask, self.spec.actions.branch_slices)
        return torch.addcmul(data.returns, data.discounts, future.view(len(future), self.signal_count, -1))

    def _measure(self, values: Array, errors: Array) -> None:
        self.log("Losses/Value Loss", errors.mean())
        self._measure_values(values)

    def _measure_values(self, values: Array) -> None:
        self._has_measured = True
        for title, value in zip(self._signals.titles, values.mean((0, 2)), strict=True):
            self.log(f"Policy/{title} Value", value)
        self.log("Policy/Learning Rate", self.learning_rate)
        self.log("Policy/Exploration Rate", self._epsilon(self.progress))
        self._check_values(values, self._signals.largest_reward)

    def _epsilon(self, progress: float) -> float:
        settings = self.settings
        share = progress / settings.epsilon_share if settings.epsilon_share else 1.0
        return scheduled(settings.epsilon, settings.epsilon_end, share, "linear")

    def _decide(self, policy: Policy, turn: Turn, progress: float, rng: np.random.Generator | None) -> Decision:
        outputs = policy.outputs(turn.rows.observations)
        values = outputs.logits
        if rng is not None and self.settings.longest_repeat == 1:
            exploring = (rng.random(len(values)) < self._epsilon(progress)).nonzero()[0]
            if len(exploring):
                values[exploring] = rng.random(values[exploring].shape)
        if turn.rows.mask is not None:
            values = np.where(turn.rows.mask, values, FORBIDDEN)
        chosen = choose(self.spec.actions, values, None)
        if rng is not None and self.settings.longest_repeat > 1:
            repeating, random = self._repeated.draw(turn, self._epsilon(progress), rng)
            chosen[repeating] = random.discrete[repeating]
        return Decision(Actions(outputs.mean, chosen), memory=outputs.memory)

    def _algorithm_state(self) -> State:
        return super()._algorithm_state() | {"target": self.target.state()}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.target.restore(state["target"])
