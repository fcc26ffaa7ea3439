"""The actor-critic's update as a program of kernels. The letters in shapes are those of `objective`."""

from typing import NamedTuple

import numpy as np

from gambol.algorithms.kernel_views import arrays_of, for_actor, ops_for
from gambol.algorithms.learner import LearnerSetup
from gambol.algorithms.off_policy.kernel_driver import KernelOffPolicy
from gambol.algorithms.off_policy.kernel_minibatches import KernelBatch
from gambol.algorithms.sac.learner import ActorCritic
from gambol.buffers.episodes import Turn
from gambol.kernels import optimizers
from gambol.kernels.activations import activate
from gambol.kernels.actor import heads
from gambol.kernels.arguments import Variable
from gambol.kernels.distributions import categoricals, normal, squashed_sample
from gambol.kernels.graph import Graph, Value
from gambol.kernels.losses import sac as losses
from gambol.kernels.losses.bins import bin_means, fit_bins
from gambol.kernels.losses.regression import backup, fit, half_squared
from gambol.kernels.minibatches import every
from gambol.kernels.shapes import concat, expected, kept, one_batch, two_batches
from gambol.layers.dense import body_layers
from gambol.layers.q_network import q_network
from gambol.networks.actor import Actor
from gambol.networks.ensemble import Ensemble
from gambol.policy.decision import Decision
from gambol.policy.policy import Policy


class SoftAction(NamedTuple):
    """As the definition's, with the Gaussians' `mean`, and the entropy's `bonus` at the present temperatures."""

    mean: Value
    continuous: Value
    shares: Value
    entropy: Value
    bonus: Value


class KernelActorCritic(KernelOffPolicy, ActorCritic):
    def __init__(self, setup: LearnerSetup) -> None:
        super().__init__(setup)
        self._critic_rate = Variable(0.0) if self.settings.critic_learning_rate else self._rate
        self._rests = Variable(0)
        self._shape = (self.signal_count, self._policy.config.quantiles)
        self._temperatures = self.temperature.values().numpy()
        self._learns_temperature = self._soft and self.settings.learn_temperature

    def explore(self, policy: Policy, turn: Turn, progress: float, rng: np.random.Generator | None) -> Decision:
        has_own_noise = (
            self._gsde.in_use or self.settings.action_noise != "none" or self.settings.sample_noise != "white"
        )
        if self._pace.warming or has_own_noise:
            return super().explore(policy, turn, progress, rng)
        return self._act(policy, turn, rng)

    def _record_update(self, graph: Graph, batch: KernelBatch) -> None:
        settings = self.settings
        if self._learns_temperature:
            graph.call(losses.exponentiate, self.temperature.log.data.numpy(), self._temperatures)
        self._record_critic_loss(graph, batch)
        self._record_step(self._critic_optimizer, self._critic_rate)
        with graph.when(every(graph, self._update_count, settings.policy_delay, self._rests)):
            entropy = self._record_actor_loss(graph, batch)
            self._record_step(self.optimizer, self._rate)
            if self._learns_temperature:
                self._record_temperature_step(graph, entropy, batch.mask)
        if settings.tau is not None:
            self._record_following(list(self._named_targets.values()), settings.target_every, settings.tau)

    def _record_critic_loss(self, graph: Graph, batch: KernelBatch) -> None:
        settings, (signals, quantiles) = self.settings, self._shape
        actor = self.actor_target.network if self.actor_target else self.actor
        action = self._record_action(actor, batch.next_inputs, batch.next_mask)
        if settings.target_noise:
            noise = normal(graph, self.rng, action.continuous)
            limits = np.float32(settings.target_noise), np.float32(settings.target_noise_limit)
            graph.call(losses.smooth, action.continuous.data.ravel(), noise.data.ravel(), *limits)
        now = concat(graph, [batch.inputs, batch.continuous])
        later = concat(graph, [batch.next_inputs, action.continuous])
        values, next_values = self._record_now_and_next(graph, now, later)
        groups = self._policy.config.critics * signals
        values = expected(graph, values, batch.chosen, groups)
        next_values = expected(graph, self._record_values(next_values), action.shares, groups)
        future = losses.lowest(graph, next_values, self._shape, settings.dropped_quantiles)
        targets = backup(graph, batch.returns, batch.discounts, future, action.bonus)
        share = 1 / (settings.batch_size * signals * quantiles)
        if self._centres is None:
            errors = fit(graph, values, targets, self._shape, half_squared, share)
        else:
            errors = fit_bins(graph, values, targets, self._centres.numpy(), self._target_spread, share)
        self._critic_measures = kept(graph, self._record_values(values.detached())), errors, kept(graph, action.bonus)
        self._record_priorities(values, self._critic_measures[0], targets)

    def _record_now_and_next(self, graph: Graph, now: Value, later: Value) -> tuple[Value, Value]:
        """As `_values_now_and_next`."""
        target = self.critic_target
        if target and self._policy.config.critic_form != "batch_norm":
            next_values = self._record_critics(target.network, later)
            return self._record_critics(self.critic, now, trained=True, learning=True), next_values
        both = one_batch(graph, now, later)
        slow = target and two_batches(graph, self._record_critics(target.network, both, learning=True), now)
        own = two_batches(graph, self._record_critics(self.critic, both, trained=True, learning=True), now)
        return own[0], (slow or own)[1]

    def _record_values(self, outputs: Value) -> Value:
        """As `_as_values`."""
        return outputs if self._centres is None else bin_means(self._graph, outputs, self._centres.numpy())

    def _record_actor_loss(self, graph: Graph, batch: KernelBatch) -> Value:
        """Gives the K entropies."""
        settings = self.settings
        action = self._record_action(self.actor, batch.inputs, batch.mask, trained=True)
        critics = 1 if settings.actor_value == "first" else self._policy.config.critics
        values = self._record_critics(self.critic, concat(graph, [batch.inputs, action.continuous]), count=critics)
        values = expected(graph, self._record_values(values), action.shares, critics * self.signal_count)
        loss = losses.policy_loss(graph, values, action.bonus, self._shape, takes_lowest=settings.actor_value == "min")
        if settings.output_penalty:
            slope = np.float32(2 * settings.output_penalty / (settings.batch_size * len(action.mean)))
            graph.call(losses.scale_by, action.mean.data.ravel(), slope, graph.new_gradient(action.mean).ravel())
        self._actor_measures = [kept(graph, each) for each in (loss, action.mean, action.entropy)]
        return action.entropy

    def _record_temperature_step(self, graph: Graph, entropy: Value, mask: Value) -> None:
        actions, size, optimizer = self.spec.actions, entropy.size, self.temperature.optimizer
        gradient = optimizer.gradient.numpy()
        if actions.continuous:
            graph.call(losses.entropy_surplus, entropy.data[0], self.temperature.target, gradient, size)
        share = float(self.settings.discrete_entropy)
        for part, choices in enumerate(actions.branch_slices, bool(actions.continuous)):
            graph.call(losses.branch_surplus, entropy.data[part], mask.data[choices], share, gradient[part:], size)
        optimizers.step(graph, arrays_of(optimizer), optimizer.config, self._rate, checked=True)

    def _record_action(self, actor: Actor, inputs: Value, mask: Value, *, trained: bool = False) -> SoftAction:
        graph, config = self._graph, self._policy.config
        ops = ops_for(graph, actor, trained=trained)
        features = body_layers(ops, for_actor(graph, self._policy, inputs), len(config.hidden), config)
        mean, log_std, logits = heads(ops, features, actor.widths, config)
        if not self._soft:
            nothing = graph.zeros(1, inputs.size, self.settings.batch_size)
            return SoftAction(mean, activate(graph, mean, "tanh"), logits, nothing, nothing)
        continuous, entropies = mean, []
        if len(mean):
            continuous, entropy = squashed_sample(graph, mean, log_std, normal(graph, self.rng, mean))
            entropies.append(entropy)
        branches = categoricals(graph, logits, mask, self.spec.actions.branches)
        shares = concat(graph, [each.shares for each in branches]) if branches else logits
        entropy = concat(graph, entropies + [each.entropy for each in branches])
        bonus = losses.entropy_bonus(graph, entropy, self._temperatures, self.temperature.shares.numpy())
        return SoftAction(mean, continuous, shares, entropy, bonus)

    def _record_critics(
        self, ensemble: Ensemble, x: Value, *, trained: bool = False, learning: bool = False, count: int | None = None
    ) -> Value:
        """N * S * choices * Q features."""
        config = self._policy.config
        ops = ops_for(self._graph, ensemble, self.rng, trained=trained, learning=learning)
        return ops.concat([q_network(ops, x, f"q{index}", config) for index in range(count or config.critics)])

    def _begin_burst(self) -> None:
        super()._begin_burst()
        self._rests.cell[0] = self._actor_rests
        if self._critic_rate is not self._rate:
            self._critic_rate.set(self.critic_learning_rate)

    def _measure_run(self, updates: int) -> None:
        if self._measuring:
            *by_critic, bonus = (each.numpy() for each in self._critic_measures)
            values, errors = (each.reshape(len(each), -1, *self._shape).swapaxes(0, 1) for each in by_critic)
            self._measure_critic(values, errors, bonus, self._temperatures)
            self._owes_actor_metrics = True
        if self._owes_actor_metrics and any(self._trains_actor_at(self.updates - each) for each in range(updates)):
            loss, means, entropy = (each.numpy() for each in self._actor_measures)
            self._measure_actor(loss, means, entropy, self._temperatures)
            self._owes_actor_metrics = False
