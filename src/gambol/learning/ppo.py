"""Proximal policy optimisation (Schulman et al. 2017)."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gambol.config.learners import PpoConfig
from gambol.core.schedules import scheduled
from gambol.core.seeds import generator
from gambol.core.steps import Actions
from gambol.core.types import State
from gambol.experience.episodes import Tracked, Turn
from gambol.experience.rollout import Batch, Rollout
from gambol.learning import vitals
from gambol.learning.exploration import GsdeNoise
from gambol.learning.losses import approximate_kl, clipped_surrogate, standardized, value_loss
from gambol.learning.optimizer import Optimizer
from gambol.learning.returns import gae
from gambol.learning.signals import RewardSignal
from gambol.networks.actor import Heads, score
from gambol.networks.critic import Critic
from gambol.networks.policy import Policy
from gambol.networks.weights import load_weights, weights_of


class Samples(NamedTuple):
    """Transitions ready for gradient steps. Every tensor has a row for each."""

    inputs: Tensor
    samples: Tensor
    chosen: Tensor
    mask: Tensor
    log_prob: Tensor
    advantages: Tensor
    returns: Tensor
    values: Tensor


class Terms(NamedTuple):
    """What one minibatch measured. Averaging waits until the update ends, so a device never stalls."""

    policy: Tensor
    value: Tensor
    entropy: Tensor
    log_ratio: Tensor


class Ppo:
    midway = False  # An update that is cut short is undone.

    def __init__(self, policy: Policy, config: PpoConfig, signals: Mapping[str, RewardSignal], seed: int) -> None:
        self._policy, self._config, self._signals = policy, config, signals
        self._gammas = np.array([signal.gamma for signal in signals.values()])
        self._rng = generator(seed, policy.name, "minibatches")
        self._rollout = Rollout(policy.spec, policy.blank_record(), config.time_horizon)
        self.critic = Critic(policy.input_size, len(signals), policy.config, generator(seed, policy.name, "critic"))
        self.critic.to(policy.device)
        parameters = [*policy.actor.named_parameters("actor"), *self.critic.named_parameters("critic")]
        self._optimizer = Optimizer(dict(parameters), config.optimizer, policy.name)
        self._noise = GsdeNoise(policy.actor, config.gsde_redraw_every)
        self._largest_reward = 0.0
        # The share of each continuous dimension in the entropy.
        self._entropy_share = 1 / max(policy.spec.actions.continuous, 1) if config.entropy == "mean" else 1.0

    def observe(self, tick: Tracked) -> None:
        self._rollout.observe(tick)

    def act(self, turn: Turn, progress: float, rng: np.random.Generator | None) -> Actions:
        decision = self._policy.decide(turn.rows.observations, turn.rows.mask, rng, self._noise.of(turn, rng))
        self._rollout.record(decision.record)
        return decision.actions

    def inherited(self) -> None:
        """Nothing here is derived from the weights."""

    def cut(self) -> None:
        self._rollout.cut()

    def learn(self, progress: float) -> tuple[int, dict[str, float]]:
        if self._rollout.ready < self._config.buffer_size:
            return 0, {}
        before = self._small_state()
        try:
            with (
                self._rollout.taking() as batch,
                torch.inference_mode(),
                self._optimizer.all_or_nothing(),
            ):
                metrics = self._update(batch, progress) if len(batch.source) else {}
        except BaseException:
            self._restore_small_state(before)
            raise
        self._noise.updated()
        return int(bool(metrics)), metrics

    def _update(self, batch: Batch, progress: float) -> dict[str, float]:
        config = self._config
        rate = config.rate(progress)
        clip_range = scheduled(config.clip_range, config.clip_range_end, progress, config.schedule)
        entropy_weight = scheduled(config.entropy_weight, config.entropy_weight_end, progress, config.schedule)
        data = self.prepare(batch)
        masked = not batch.mask.all()
        measured = []
        for minibatch in self._minibatches(data):
            measured.append(self.differentiate(minibatch, clip_range, entropy_weight, masked=masked))
            if config.target_kl and approximate_kl(measured[-1].log_ratio) > 1.5 * config.target_kl:
                break
            self._optimizer.step(rate, config.max_gradient_norm)
        metrics = self._metrics(data, measured, clip_range)
        metrics[vitals.CRITIC] = vitals.critic_scale(data.values, self._largest_reward, self._gammas)
        if batch.decisions["mean"].size and (reach := self._policy.config.action_range):
            metrics[vitals.SATURATION] = vitals.saturation(torch.from_numpy(batch.decisions["mean"]), reach)
        return {**metrics, "Policy/Learning Rate": rate, "Policy/Epsilon": clip_range, "Policy/Beta": entropy_weight}

    def values(self, inputs: Tensor) -> Tensor:
        """[B, signals]."""
        return self.critic.forward(self._policy.actor.body.forward(inputs) if self.critic.shared else inputs)

    def prepare(self, batch: Batch) -> Samples:
        """Work out advantages, and the probabilities that the actions had when they were taken."""
        policy, tensor = self._policy, self._policy.tensor
        inputs = tensor(policy.inputs(batch.observations))
        every_value = torch.cat([self.values(chunk) for chunk in torch.split(inputs, 2048)]).cpu().numpy()
        values = every_value[batch.source]
        rewards = np.stack([signal.rewards(batch) for signal in self._signals.values()], axis=1)
        self._largest_reward = max(self._largest_reward, float(np.abs(rewards).max()))
        advantages = gae(
            rewards,
            values,
            every_value[batch.source + 1],
            batch.terminated,
            batch.last,
            discount=self._gammas,
            trace_decay=self._config.gae_lambda,
        ).astype(np.float32)
        combined = tensor(advantages.mean(axis=1, keepdims=True))
        if self._config.normalize_advantages == "buffer":
            combined = standardized(combined, 0)
        decided = {name: tensor(column) for name, column in batch.decisions.items()}
        heads, mask = Heads(decided["mean"], decided["log_std"], decided["logits"]), tensor(batch.mask)
        log_prob = score(policy.spec.actions, heads, decided["samples"], decided["chosen"], mask).log_prob
        return Samples(
            inputs[tensor(batch.source)],
            decided["samples"],
            decided["chosen"],
            mask,
            log_prob,
            combined,
            tensor(advantages + values),
            tensor(values),
        )

    def _minibatches(self, data: Samples) -> Iterator[Samples]:
        """Whole minibatches only: a small remainder would make a noisy step."""
        total = len(data.inputs)
        size = min(self._config.batch_size or total, total)
        for _ in range(self._config.epochs):
            order = self._policy.tensor(self._rng.permutation(total)[: total - total % size])
            shuffled = Samples(*(torch.unflatten(column[order], 0, (-1, size)) for column in data))
            if self._config.normalize_advantages == "batch":
                shuffled = shuffled._replace(advantages=standardized(shuffled.advantages, 1))
            yield from map(Samples, *(column.unbind() for column in shuffled))

    def differentiate(self, data: Samples, clip_range: float, entropy_weight: float, *, masked: bool) -> Terms:
        """Fill `.grad` for policy loss + value_weight * value loss - entropy_weight * entropy."""
        config, actor, critic = self._config, self._policy.actor, self.critic
        features, back_through_body = actor.body.trace(data.inputs, to_input=False)
        heads, back_through_heads = actor.trace_heads(features)
        rated = score(actor.actions, heads, data.samples, data.chosen, data.mask if masked else None)
        log_ratio = rated.log_prob - data.log_prob
        if config.ratio == "joint" and log_ratio.shape[1] > 1:
            log_ratio = log_ratio.sum(1, keepdim=True)
        policy = clipped_surrogate(log_ratio, data.advantages, clip_range)
        bonus = -entropy_weight / log_ratio.shape[0]
        for_features = back_through_heads(
            rated.backward(policy.gradient.div_(log_ratio.numel()), bonus * self._entropy_share, bonus)
        )

        hidden, back_through_critic = critic.body.trace(features if critic.shared else data.inputs, to_input=False)
        values, back_through_values = critic.head.trace(hidden)
        value = value_loss(values, data.returns, data.values, config.value_clip_range)
        for_hidden = back_through_values(value.gradient.mul_(config.value_weight / values.numel()))
        back_through_critic(for_hidden)
        back_through_body(for_features.add_(for_hidden) if critic.shared else for_features)
        return Terms(policy.terms, value.terms, rated.entropy, log_ratio)

    def _metrics(self, data: Samples, measured: list[Terms], clip_range: float) -> dict[str, float]:
        terms = Terms(*map(torch.stack, zip(*measured, strict=True)))
        entropies = terms.entropy.mean((0, 1))
        entropies[: self._policy.spec.actions.continuous] *= self._entropy_share
        unexplained = (data.returns - data.values).var(0, correction=0) / data.returns.var(0, correction=0)
        metrics = {
            "Losses/Policy Loss": terms.policy.mean((1, 2)).abs().mean(),
            "Losses/Value Loss": terms.value.mean(),
            "Policy/Entropy": entropies.sum(),
            "Policy/Approximate KL": approximate_kl(terms.log_ratio),
            "Policy/Clip Fraction": (terms.log_ratio.expm1().abs() > clip_range).float().mean(),
            "Policy/Explained Variance": 1 - unexplained.mean(),
        }
        for name, estimate in zip(self._signals, data.values.mean(0), strict=True):
            metrics[f"Policy/{name.capitalize()} Value Estimate"] = estimate
        return {name: float(value) for name, value in metrics.items()}

    def _small_state(self) -> State:
        """What an update changes besides the optimiser and the rollout."""
        signals = {name: signal.state() for name, signal in self._signals.items()}
        return {"signals": signals, "rng": self._rng.bit_generator.state, "largest_reward": self._largest_reward}

    def _restore_small_state(self, state: State) -> None:
        for name, signal in self._signals.items():
            signal.restore(state["signals"][name])
        self._rng.bit_generator.state = state["rng"]
        self._largest_reward = state.get("largest_reward", 0.0)

    def state(self) -> State:
        networks = {"critic": weights_of(self.critic)}
        return {
            "networks": networks,
            "optimizer": self._optimizer.state(),
            "rollout": self._rollout.state(),
            "noise": self._noise.state(),
            **self._small_state(),
        }

    def restore(self, state: State) -> None:
        load_weights(self.critic, state["networks"]["critic"])
        self._optimizer.restore(state["optimizer"])
        self._rollout.restore(state["rollout"])
        self._noise.restore(state.get("noise", self._noise.state()))
        self._restore_small_state(state)
