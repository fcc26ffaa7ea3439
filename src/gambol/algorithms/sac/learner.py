"""The off-policy actor-critic whose settings give SAC, TQC, TD3, DDPG, CrossQ and DroQ."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from gambol.algorithms import health_signals
from gambol.algorithms.compiling import Compiler
from gambol.algorithms.exploration import ActionNoise, GsdeNoise
from gambol.algorithms.losses import quantile_huber, squared_error, truncated_quantiles
from gambol.algorithms.off_policy.driver import Minibatch
from gambol.algorithms.sac.soft_policy import Draw, draw, expected, spread
from gambol.algorithms.sac.temperature import Temperature
from gambol.buffers.episodes import Turn
from gambol.config.learners import ActorCriticConfig
from gambol.core.schedules import scheduled
from gambol.core.seeds import generator
from gambol.core.steps import Actions
from gambol.core.types import Array, State
from gambol.networks.actor import Actor
from gambol.networks.ensemble import Ensemble
from gambol.networks.optimizer import Optimizer, Scalar, Target
from gambol.networks.weights import load_weights, weights_of
from gambol.policy.policy import Decision, Policy

_Drawn: TypeAlias = Iterator[Tensor] | None  # Noise that was drawn beforehand.
_COLUMNS = len(Minibatch._fields)
_CATCHING_UP = 1000  # Critic steps before an inherited actor follows critics that may be new to it.


class ActorCritic:
    def __init__(
        self,
        policy: Policy,
        config: ActorCriticConfig,
        gammas: dict[str, float],
        seed: int,
        compiler: Compiler | None = None,
    ) -> None:
        self._policy, self._config, self._gammas = policy, config, gammas
        name, actions = policy.name, policy.spec.actions
        self._soft = policy.config.sigma != "none"
        self._rng = generator(seed, name, "updates")
        self.critic = Ensemble(
            policy.view.sensors, actions, len(gammas), policy.config, generator(seed, name, "critic")
        )
        self.critic.to(policy.device)
        self.by_hand = self.critic.by_hand
        self.temperature = Temperature(actions, config, policy.device, name)
        self._optimizers = {
            part: Optimizer(dict(network.named_parameters()), config.optimizer, name)
            for part, network in (("actor", policy.actor), ("critic", self.critic))
        } | {"temperature": self.temperature.optimizer}
        self.optimizer = self._optimizers["actor"]
        self._critic_target = None if config.tau is None else Target(self.critic, self._optimizers["critic"])
        trailing = config.tau is not None and not self._soft
        self._actor_target = Target(policy.actor, self._optimizers["actor"]) if trailing else None
        targets = {"critic": self._critic_target, "actor": self._actor_target}
        self._targets = {part: target for part, target in targets.items() if target}
        self._gsde = GsdeNoise(policy.actor, config.gsde_redraw_every)
        self._noise = ActionNoise(actions.continuous, drifting=config.action_noise == "ou")
        self._owed_metrics, self._actor_rests = False, 0
        self._compiled_critic, self._compiled_actor = (
            compiler and compiler.step(step, self._optimizers[part], possible=self.by_hand)
            for part, step in (("critic", self._critic_step), ("actor", self._actor_step))
        )

    def explore(self, policy: Policy, turn: Turn, progress: float, rng: np.random.Generator | None) -> Decision:
        config = self._config
        decision = policy.decide(turn.rows.observations, turn.rows.mask, rng, self._gsde.of(turn, rng))
        continuous: Array = np.tanh(decision.record["samples"])
        if rng is not None and config.action_noise != "none":
            std = scheduled(config.action_noise_std, config.action_noise_std_end, progress, config.schedule)
            continuous = (continuous + self._noise.draw(turn, std, rng)).clip(-1, 1)
        return Decision(Actions(continuous, decision.actions.discrete), memory=decision.memory)

    def update(self, data: Minibatch, number: int, progress: float, largest_reward: float | None) -> dict[str, float]:
        config, rate = self._config, self._config.rate(progress)
        own, size, critic, metrics = config.critic_learning_rate, len(data.returns), self._optimizers["critic"], {}
        critic_rate = rate if own is None else own * rate / config.learning_rate if config.learning_rate else own
        if self._compiled_critic and largest_reward is None:
            noise = [self._normal(size) for _ in range(self._soft + bool(config.target_noise))]
            critic.require_finite(*self._compiled_critic(critic.plan(critic_rate), *data, *noise))
        else:
            metrics = self.differentiate_critic(data, largest_reward)
            critic.step(critic_rate, config.max_gradient_norm, checked=True)
        self._owed_metrics |= largest_reward is not None
        if not number % config.policy_delay and number > self._actor_rests:
            if self._compiled_actor and not self._owed_metrics:
                noise = [self._normal(size) for _ in range(self._soft)]
                entropy, squared_norm = self._compiled_actor(self.optimizer.plan(rate), *data, *noise)
                self.optimizer.require_finite(squared_norm)
            else:
                entropy, measured = self.differentiate_actor(data, measure=self._owed_metrics)
                metrics |= {**measured, "Policy/Learning Rate": rate} if measured else {}
                self.optimizer.step(rate, config.max_gradient_norm, checked=True)
            self._owed_metrics = False
            if self._soft:
                self.temperature.adapt(entropy, data.mask, rate)
        if config.tau is not None and not number % config.target_every:
            for target in self._targets.values():
                target.follow(config.tau)
        self._gsde.updated()
        return metrics

    def _critic_step(self, plan: Sequence[Scalar], *tensors: Tensor) -> list[Tensor]:
        """For the compiler, from a minibatch's columns and then its noise."""
        self.differentiate_critic(Minibatch(*tensors[:_COLUMNS]), None, iter(tensors[_COLUMNS:]))
        return [self._optimizers["critic"].measured_move(plan, self._config.max_gradient_norm)]

    def _actor_step(self, plan: Sequence[Scalar], *tensors: Tensor) -> list[Tensor]:
        entropy, _ = self.differentiate_actor(Minibatch(*tensors[:_COLUMNS]), iter(tensors[_COLUMNS:]), measure=False)
        return [entropy, self.optimizer.measured_move(plan, self._config.max_gradient_norm)]

    def _normal(self, rows: int, drawn: _Drawn = None) -> Tensor:
        if drawn:
            return next(drawn)
        return self._policy.tensor(self._rng.standard_normal((rows, self._policy.spec.actions.continuous), np.float32))

    def _next_action(self, data: Minibatch, drawn: _Drawn) -> Draw:
        config = self._config
        actor: Actor = self._actor_target.network if self._actor_target else self._policy.actor
        noise = self._normal(len(data.returns), drawn) if self._soft else None
        action = draw(actor.actions, actor.forward(data.next_inputs), data.next_mask, noise)
        if config.target_noise:
            limit = config.target_noise_limit
            smoothing = self._normal(len(data.returns), drawn).mul(config.target_noise).clamp_(-limit, limit)
            action.continuous.add_(smoothing).clamp_(-1, 1)
        return action

    def differentiate_critic(
        self, data: Minibatch, largest_reward: float | None, drawn: _Drawn = None
    ) -> dict[str, float]:
        """Fill the critics' `.grad` for the error of their one-step (or n-step) estimates."""
        size, following = len(data.returns), self._next_action(data, drawn)
        now, through_front = self.critic.trace_join(data.inputs, data.continuous)
        later = (self._critic_target.network if self._critic_target else self.critic).join(
            data.next_inputs, following.continuous
        )
        if self._critic_target:
            next_values = self._critic_target.network.forward(later, self._rng)
            values, backward = self.critic.trace(now, self._rng, learning=True)
        else:  # One batch of both, so that batch statistics describe both.
            both, backward = self.critic.trace(torch.cat([now, later]), self._rng, learning=True)
            values, next_values = both[:, :size], both[:, size:]
        values, next_values = expected(values, data.chosen), expected(next_values, following.shares)
        distributional = values.shape[-1] > 1
        future = (
            truncated_quantiles(next_values, self._config.dropped_quantiles) if distributional else next_values.amin(0)
        )
        bonus = following.entropy.mv(self.temperature.weights()).view(-1, 1, 1) if self._soft else values.new_zeros(())
        targets = torch.addcmul(data.returns, data.discounts, future + bonus)
        measure = largest_reward is not None
        loss = quantile_huber(values, targets, with_terms=measure) if distributional else squared_error(values, targets)
        gradient = spread(loss.gradient.div_(values[0].numel()), data.chosen)
        through_front(
            backward(gradient if self._critic_target else torch.cat([gradient, torch.zeros_like(gradient)], 1))
        )
        if largest_reward is None:
            return {}
        metrics = {"Losses/Value Loss": float(loss.terms.mean())}
        metrics |= {f"Losses/Q{index} Loss": float(each.mean()) for index, each in enumerate(loss.terms, 1)}
        for signal, value in zip(self._gammas, values.mean((0, 1, 3)), strict=True):
            metrics[f"Policy/{signal.capitalize()} Value"] = float(value)
        # Entropy is paid like a reward, and the critic remembers what it was worth at first.
        initial, worth = self._config.initial_temperature, float(bonus.abs().mean())
        worth = max(worth, initial * self._policy.spec.actions.continuous) * self._soft
        metrics[health_signals.CRITIC] = health_signals.critic_scale(
            values, largest_reward + worth, np.array([*self._gammas.values()])
        )
        if self._soft:
            metrics[health_signals.TEMPERATURE] = health_signals.temperature_scale(
                float(self.temperature.values().max()), initial, largest_reward
            )
        return metrics

    def differentiate_actor(
        self, data: Minibatch, drawn: _Drawn = None, *, measure: bool
    ) -> tuple[Tensor, dict[str, float]]:
        """Fill the actor's `.grad` for -(value + weighted entropy) + output penalty. Returns the [B, K] entropies."""
        config, actor, size = self._config, self._policy.actor, len(data.returns)
        features, through_body = actor.body.trace(data.inputs, to_input=False)
        heads, through_heads = actor.trace_heads(features, through_noise=True)
        action = draw(actor.actions, heads, data.mask, self._normal(size, drawn) if self._soft else None)
        values, through_critic = self.critic.trace(
            self.critic.join(data.inputs, action.continuous), self._rng, first_only=config.actor_value == "first"
        )
        estimates = expected(values, action.shares)
        if config.actor_value == "min" and len(estimates) > 1:
            means = estimates.mean(-1, keepdim=True)
            trust = (means == means.amin(0)).float()
            trust = trust.div_(trust.sum(0)).expand_as(estimates)
        else:
            trust = torch.full_like(estimates, 1 / len(estimates))
        for_estimates = trust * (-1 / estimates[0].numel())
        for_continuous, for_shares = action.continuous, action.shares
        if n := actor.actions.continuous:
            for_continuous = through_critic(spread(for_estimates, action.shares))[:, -n:]
        if actor.actions.branches:
            for_shares = (values * for_estimates.unsqueeze(-2)).sum((0, 2, 4))
        weights = self.temperature.weights()
        gradients = action.backward(for_continuous, for_shares, weights / -size)
        if n and config.output_penalty:
            gradients.mean.add_(heads.mean, alpha=2 * config.output_penalty / heads.mean.numel())
        through_body(through_heads(gradients))
        if not measure:
            return action.entropy, {}
        metrics = {"Losses/Policy Loss": (estimates * for_estimates).sum()}
        if self._soft:
            metrics["Losses/Policy Loss"] -= action.entropy.mv(weights).mean()
            metrics["Policy/Entropy"] = action.entropy.sum(1).mean()
            parts = self.temperature.values().split_with_sizes([min(n, 1), len(actor.actions.branches)])
            for kind, part in zip(("Continuous", "Discrete"), parts, strict=True):
                metrics |= {f"Policy/{kind} Entropy Coeff": part.mean()} if len(part) else {}
        saturation = {health_signals.SATURATION: health_signals.saturation(heads.mean, 1.0)} if n else {}
        return action.entropy, {name: float(value) for name, value in metrics.items()} | saturation

    def inherited(self) -> None:
        self._actor_rests = _CATCHING_UP
        self._copy_to_targets()

    def _copy_to_targets(self) -> None:
        for target in self._targets.values():
            target.follow(1.0)

    def state(self) -> State:
        return {
            "networks": {"critic": weights_of(self.critic), "temperature": weights_of(self.temperature)},
            "targets": {part: weights_of(target.network) for part, target in self._targets.items()},
            "optimizers": {part: optimizer.state() for part, optimizer in self._optimizers.items()},
            "noise": {"gsde": self._gsde.state(), "drift": self._noise.drift.values},
            "update_rng": self._rng.bit_generator.state,
            "actor_rests": self._actor_rests,
            "owed_metrics": self._owed_metrics,
        }

    def restore(self, state: State) -> None:
        load_weights(self.critic, state["networks"]["critic"])
        load_weights(self.temperature, state["networks"]["temperature"])
        self._copy_to_targets()  # For targets that a resume has only now switched on.
        for part in self._targets.keys() & state["targets"].keys():
            load_weights(self._targets[part].network, state["targets"][part])
        for part, optimizer in self._optimizers.items():
            optimizer.restore(state["optimizers"][part])
        self._gsde.restore(state["noise"]["gsde"])
        self._noise.drift.values, self._owed_metrics = state["noise"]["drift"], state["owed_metrics"]
        self._actor_rests = state["actor_rests"]
        self._rng.bit_generator.state = state["update_rng"]
