"""The actor-critic's gradients in closed form."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from gambol.algorithms import fast_losses
from gambol.algorithms.compiling import Compiler
from gambol.algorithms.learner import LearnerSetup
from gambol.algorithms.off_policy.batch import Columns, ReplayBatch
from gambol.algorithms.sac import objective
from gambol.algorithms.sac.fast_policy import Draw, draw, spread
from gambol.algorithms.sac.learner import ActorCritic
from gambol.networks.optimizer import Scalar

_COLUMNS = len(Columns._fields)


class FastActorCritic(ActorCritic):
    _by_hand = True

    def __init__(self, setup: LearnerSetup) -> None:
        super().__init__(setup)
        self._needs_autograd = not self.critic.by_hand
        self._compiled_critic = self._compiled_actor = None
        if setup.behavior.compile:
            compiler, possible = Compiler(self._policy.name), self.critic.by_hand
            self._compiled_critic = compiler.step(self._critic_step, self._critic_optimizer, possible=possible)
            self._compiled_actor = compiler.step(self._actor_step, self.optimizer, possible=possible)

    def _noises(self, batch: ReplayBatch, count: int) -> list[Tensor]:
        return [self._normal(len(batch)) for _ in range(count)]

    def _train_critic(self, batch: ReplayBatch) -> None:
        optimizer, rate = self._critic_optimizer, self.critic_learning_rate
        noises = self._noises(batch, self._soft + bool(self.settings.target_noise))
        if self._compiled_critic and not self._measuring:
            optimizer.require_finite(*self._compiled_critic(optimizer.plan(rate), *batch.columns, *noises))
        else:
            self._critic_gradient(batch.columns, iter(noises), measure=self._measuring)
            optimizer.step(rate, self.settings.max_gradient_norm, checked=True)

    def _train_actor(self, batch: ReplayBatch) -> None:
        optimizer, rate = self.optimizer, self.learning_rate
        noises = self._noises(batch, self._soft)
        if self._compiled_actor and not self._owes_actor_metrics:
            self._entropy, squared_norm = self._compiled_actor(optimizer.plan(rate), *batch.columns, *noises)
            optimizer.require_finite(squared_norm)
        else:
            self._entropy = self._actor_gradient(batch.columns, iter(noises), measure=self._owes_actor_metrics)
            optimizer.step(rate, self.settings.max_gradient_norm, checked=True)

    def _train_temperature(self, surplus: Tensor) -> None:
        assert self.temperature.log.grad is not None, "an optimiser holds it"
        self.temperature.log.grad.copy_(surplus)
        self.temperature.optimizer.step(self.learning_rate, checked=True)

    def _critic_step(self, plan: Sequence[Scalar], *tensors: Tensor) -> list[Tensor]:
        """For the compiler, from a minibatch's columns and then its noise."""
        self._critic_gradient(Columns(*tensors[:_COLUMNS]), iter(tensors[_COLUMNS:]), measure=False)
        return [self._critic_optimizer.measured_move(plan, self.settings.max_gradient_norm)]

    def _actor_step(self, plan: Sequence[Scalar], *tensors: Tensor) -> list[Tensor]:
        entropy = self._actor_gradient(Columns(*tensors[:_COLUMNS]), iter(tensors[_COLUMNS:]), measure=False)
        return [entropy, self.optimizer.measured_move(plan, self.settings.max_gradient_norm)]

    def _next_action(self, data: Columns, noises: Iterator[Tensor]) -> Draw:
        settings = self.settings
        actor = self.actor_target.network if self.actor_target else self.actor
        noise = next(noises) if self._soft else None
        action = draw(actor.actions, actor.forward(data.next_inputs), data.next_mask, noise)
        if not settings.target_noise:
            return action
        smoothed = objective.smoothed(
            action.continuous, next(noises), settings.target_noise, settings.target_noise_limit
        )
        return action._replace(continuous=smoothed)

    def _critic_gradient(self, data: Columns, noises: Iterator[Tensor], *, measure: bool) -> None:
        """Fill the critics' `.grad` for `critic_loss`."""
        size, following = len(data.returns), self._next_action(data, noises)
        now, through_front = self.critic.trace_join(data.inputs, data.continuous)
        if self.critic_target:
            target = self.critic_target.network
            next_values = target.forward(target.join(data.next_inputs, following.continuous), self.rng)
            values, backward = self.critic.trace(now, self.rng, learning=True)
        else:
            later = self.critic.join(data.next_inputs, following.continuous)
            both, backward = self.critic.trace(torch.cat([now, later]), self.rng, learning=True)
            values, next_values = both[:, :size], both[:, size:]
        values = objective.expected(values, data.chosen)
        next_values = objective.expected(next_values, following.shares)
        bonus = following.entropy.mv(self.temperature.weights()).view(-1, 1, 1) if self._soft else values.new_zeros(())
        dropped = self.settings.dropped_quantiles
        targets = objective.critic_targets(data.returns, data.discounts, next_values, bonus, dropped)
        if values.shape[-1] > 1:
            loss = fast_losses.quantile_huber(values, targets, with_terms=measure)
        else:
            loss = fast_losses.squared_error(values, targets)
        gradient = spread(loss.gradient.div_(values[0].numel()), data.chosen)
        if not self.critic_target:
            gradient = torch.cat([gradient, torch.zeros_like(gradient)], 1)
        through_front(backward(gradient))
        if measure:
            self._measure_critic(values, loss.terms, bonus)

    def _critic_weights(self, estimates: Tensor) -> Tensor:
        """[N, B, S, Q] each critic's part in the value that the actor climbs."""
        if self.settings.actor_value != "min" or len(estimates) == 1:
            return torch.full_like(estimates, 1 / len(estimates))
        means = estimates.mean(-1, keepdim=True)
        is_lowest = (means == means.amin(0)).float()
        return is_lowest.div_(is_lowest.sum(0)).expand_as(estimates)

    def _actor_gradient(self, data: Columns, noises: Iterator[Tensor], *, measure: bool) -> Tensor:
        """Fill the actor's `.grad` for `actor_loss`, and return the [B, K] entropies."""
        settings, actor, n = self.settings, self.actor, self.spec.actions.continuous
        features, through_body = actor.body.trace(data.inputs, to_input=False)
        heads, through_heads = actor.trace_heads(features, through_noise=True)
        action = draw(actor.actions, heads, data.mask, next(noises) if self._soft else None)
        joined = self.critic.join(data.inputs, action.continuous)
        values, through_critic = self.critic.trace(joined, self.rng, first_only=settings.actor_value == "first")
        estimates = objective.expected(values, action.shares)
        for_estimates = self._critic_weights(estimates) * (-1 / estimates[0].numel())
        for_continuous, for_shares = action.continuous, action.shares
        if n:
            for_continuous = through_critic(spread(for_estimates, action.shares))[:, -n:]
        if actor.actions.branches:
            for_shares = (values * for_estimates.unsqueeze(-2)).sum((0, 2, 4))
        weights = self.temperature.weights()
        gradients = action.backward(for_continuous, for_shares, weights / -len(data.returns))
        if n and settings.output_penalty:
            gradients.mean.add_(heads.mean, alpha=2 * settings.output_penalty / heads.mean.numel())
        through_body(through_heads(gradients))
        if measure:
            loss = (estimates * for_estimates).sum()
            if self._soft:
                loss -= action.entropy.mv(weights).mean()
            self._entropy = action.entropy
            self._measure_actor(loss, heads.mean)
        return action.entropy
