"""Proximal policy optimisation (Schulman et al. 2017)."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gambol.algorithms import health_signals
from gambol.algorithms.compiling import Compiler
from gambol.algorithms.device_cache import resident
from gambol.algorithms.exploration import GsdeNoise
from gambol.algorithms.losses import approximate_kl, clipped_surrogate, standardized
from gambol.algorithms.on_policy.values import Samples, StateValues, ValueEstimator
from gambol.algorithms.poca.group_values import GroupValues
from gambol.buffers.episodes import Tracked, Turn
from gambol.buffers.returns import gae
from gambol.buffers.rollout import Rollout, RolloutData
from gambol.buffers.sequences import deal, sequence_starts
from gambol.config.learners import PocaConfig, PpoConfig
from gambol.core.schedules import scheduled
from gambol.core.seeds import generator
from gambol.core.types import State
from gambol.networks.actor import Heads, score
from gambol.networks.inputs import Inputs
from gambol.networks.optimizer import Optimizer, Scalar
from gambol.networks.weights import load_weights, weights_of
from gambol.policy.demonstrations import unit_actions
from gambol.policy.policy import Decision, Policy
from gambol.rewards.extrinsic import Extrinsic
from gambol.rewards.signal import RewardSignal, Transitions

_FLOATS_AT_ONCE = 1 << 22


class Terms(NamedTuple):
    """What one minibatch measured. Averaging waits until the update ends, so a device never stalls."""

    policy: Tensor
    value: Tensor
    entropy: Tensor
    log_ratio: Tensor
    baseline: Tensor | None


class Ppo:
    midway = False  # An update that is cut short is undone.

    def __init__(
        self,
        policy: Policy,
        config: PpoConfig,
        signals: Mapping[str, RewardSignal],
        seed: int,
        compiler: Compiler | None = None,
    ) -> None:
        self._policy, self._config, self._signals = policy, config, signals
        self._gammas = np.array([signal.gamma for signal in signals.values()])
        self._rng = generator(seed, policy.name, "minibatches")
        grouped, rng = isinstance(config, PocaConfig), generator(seed, policy.name, "critic")
        self._rollout = Rollout(
            policy.view.spec, policy.blank_record(), config.time_horizon, grouped=grouped, size=config.buffer_size
        )
        self.valuer: ValueEstimator = (
            GroupValues(policy, config, len(signals), rng)
            if isinstance(config, PocaConfig)
            else StateValues(policy, config, len(signals), rng)
        )
        self.critic = self.valuer.critic.to(policy.device)
        self._plain = policy.plain and not grouped  # No autograd, and every input fits in one tensor.
        # Small observations become floats once for all epochs. Others would take many times the buffer's memory.
        floats = config.buffer_size * sum(sensor.size for sensor in policy.view.sensors)
        self._converts_once = self._plain and floats <= _FLOATS_AT_ONCE
        parameters = [*policy.actor.named_parameters("actor"), *self.critic.named_parameters("critic")]
        self.optimizer = Optimizer(dict(parameters), config.optimizer, policy.name)
        self._compiled = compiler and compiler.step(self._step, self.optimizer, possible=self._plain)
        self._noise = GsdeNoise(policy.actor, config.gsde_redraw_every)
        self._largest_reward = 0.0
        # The share of each continuous dimension in the entropy.
        self._entropy_share = 1 / max(policy.spec.actions.continuous, 1) if config.entropy == "mean" else 1.0

    def observe(self, tick: Tracked) -> None:
        self._rollout.observe(tick)

    def act(self, turn: Turn, progress: float, rng: np.random.Generator | None) -> Decision:
        self.record(turn, decision := self.explore(self._policy, turn, progress, rng))
        return decision

    def explore(self, policy: Policy, turn: Turn, progress: float, rng: np.random.Generator | None) -> Decision:
        return policy.decide(turn.rows.observations, turn.rows.mask, rng, self._noise.of(turn, rng))

    def record(self, turn: Turn, decision: Decision) -> None:
        self._rollout.record(decision.record)

    @property
    def due(self) -> bool:
        return self._rollout.ready >= self._config.buffer_size

    def inherited(self) -> None:
        """Nothing here is derived from the weights."""

    def cut(self) -> None:
        self._rollout.cut()

    def learn(self, progress: float) -> tuple[int, dict[str, float]]:
        if not self.due:
            return 0, {}
        before = self._small_state()
        try:
            with (
                self._rollout.taking() as batch,
                torch.inference_mode() if self._plain else torch.no_grad(),
                self.optimizer.all_or_nothing(),
            ):
                metrics = self._update(self.valuer.rewarded(batch), progress) if len(batch.source) else {}
        except BaseException:
            self._restore_small_state(before)
            raise
        self._noise.updated()
        return int(bool(metrics)), metrics

    def _update(self, batch: RolloutData, progress: float) -> dict[str, float]:
        config = self._config
        rate = config.rate(progress)
        clip_range = scheduled(config.clip_range, config.clip_range_end, progress, config.schedule)
        entropy_weight = scheduled(config.entropy_weight, config.entropy_weight_end, progress, config.schedule)
        data = self.prepare(batch)
        masked = not batch.mask.all()
        measured = []
        for minibatch, inputs in self._minibatches(data, batch) if self._plain else self._sensed(data, batch):
            if self._compiled:
                scalars = (clip_range, entropy_weight, *self.optimizer.plan(rate))
                measured.append(Terms._make([*self._compiled(scalars, *minibatch, masked=masked), None]))
                continue
            measured.append(self.differentiate(minibatch, inputs, clip_range, entropy_weight, masked=masked))
            if config.target_kl and approximate_kl(measured[-1].log_ratio) > 1.5 * config.target_kl:
                break
            self.optimizer.step(rate, config.max_gradient_norm)
        metrics = self._metrics(data, measured, clip_range) | self._teach_signals(batch)
        metrics[health_signals.CRITIC] = health_signals.critic_scale(data.values, self._largest_reward, self._gammas)
        if batch.decisions["mean"].size and (reach := self._policy.config.action_range):
            metrics[health_signals.SATURATION] = health_signals.saturation(
                torch.from_numpy(batch.decisions["mean"]), reach
            )
        return {**metrics, "Policy/Learning Rate": rate, "Policy/Epsilon": clip_range, "Policy/Beta": entropy_weight}

    def _step(self, scalars: Sequence[Scalar], *columns: Tensor, masked: bool) -> list[Tensor]:
        """A plain network's gradient and step together, for the compiler."""
        data = Samples(*columns)
        terms = self.differentiate(data, (data.inputs, data.inputs), scalars[0], scalars[1], masked=masked)
        self.optimizer.move(scalars[2:], self._config.max_gradient_norm)
        return list(terms[:4])

    def _moves(self, batch: RolloutData) -> Transitions:
        seen = batch.observations
        return Transitions(
            seen,
            seen,
            batch.source,
            batch.source + 1,
            unit_actions(batch.decisions, self._policy),
            batch.terminated,
            batch.reward + batch.group_reward,
        )

    def _teach_signals(self, batch: RolloutData) -> dict[str, float]:
        """Those that learn take as many steps as the policy does."""
        metrics: dict[str, float] = {}
        moves, everyone = self._moves(batch), np.ones(len(batch.source), bool)
        for (name, signal), mean in zip(self._signals.items(), self._mean_rewards, strict=True):
            if not isinstance(signal, Extrinsic):
                size, epochs = self._config.batch_size or len(everyone), range(self._config.epochs)
                steps = [signal.learn(moves.select(part)) for _ in epochs for part in deal(everyone, size, self._rng)]
                metrics |= {key: float(np.mean([each[key] for each in steps])) for key in steps[0]}
                metrics[f"Policy/{name.capitalize()} Step Reward"] = float(mean)
        return metrics

    def prepare(self, batch: RolloutData) -> Samples:
        """Advantages, and the probabilities that the actions had when they were taken."""
        policy, tensor = self._policy, self._policy.tensor
        values, next_values, terminated, baselines = self.valuer.appraise(batch)
        for signal in self._signals.values():
            if isinstance(signal, Extrinsic):
                signal.review(batch)
        moves = self._moves(batch)
        rewards = np.stack([signal.rewards(moves) for signal in self._signals.values()], axis=1)
        self._mean_rewards = rewards.mean(axis=0)
        self._largest_reward = max(self._largest_reward, float(np.abs(rewards).max()))
        advantages = gae(
            rewards,
            values,
            next_values,
            terminated[:, None] & [not signal.endless for signal in self._signals.values()],
            batch.last,
            discount=self._gammas,
            trace_decay=self._config.gae_lambda,
        ).astype(np.float32)
        returns = advantages + values
        combined = tensor((advantages if baselines is None else returns - baselines).mean(axis=1, keepdims=True))
        if self._config.normalize_advantages == "buffer":
            combined = standardized(combined, 0)
        decided = {name: tensor(column) for name, column in batch.decisions.items()}
        heads, mask = Heads(decided["mean"], decided["log_std"], decided["logits"]), tensor(batch.mask)
        log_prob = score(policy.spec.actions, heads, decided["samples"], decided["chosen"], mask).log_prob
        rows = batch.source
        return Samples(
            tensor(policy.flat([each[rows] for each in batch.observations]) if self._converts_once else rows),
            decided["samples"],
            decided["chosen"],
            mask,
            log_prob,
            combined,
            tensor(returns),
            tensor(values),
        )

    def _minibatches(self, data: Samples, batch: RolloutData) -> Iterator[tuple[Samples, tuple[Inputs, Inputs]]]:
        """Whole minibatches only: a small remainder would make a noisy step."""
        total = len(data.inputs)
        size = min(self._config.batch_size or total, total)
        for _ in range(self._config.epochs):
            order = self._policy.tensor(self._rng.permutation(total)[: total - total % size])
            shuffled = Samples(*(torch.unflatten(column[order], 0, (-1, size)) for column in data))
            if self._config.normalize_advantages == "batch":
                shuffled = shuffled._replace(advantages=standardized(shuffled.advantages, 1))
            for minibatch in map(Samples, *(column.unbind() for column in shuffled)):
                if not self._converts_once:
                    rows = minibatch.inputs.numpy(force=True)
                    inputs = self._policy.flat([each[rows] for each in batch.observations])
                    minibatch = minibatch._replace(inputs=self._policy.tensor(inputs))
                yield minibatch, (minibatch.inputs, minibatch.inputs)

    def _sensed(self, data: Samples, batch: RolloutData) -> Iterator[tuple[Samples, tuple[Inputs, Any]]]:
        """Minibatches with the actor's and the critic's inputs. With memory, they are of whole sequences."""
        policy, config, memory = self._policy, self._config, self._policy.config.memory
        first = sequence_starts(batch.last, memory.sequence_length if memory else 1)
        size, seen = config.batch_size or len(first), resident(batch.observations, policy.device)
        for _ in range(config.epochs):
            for chosen in deal(first, size, self._rng) if memory else self.valuer.deal(batch, size, self._rng):
                minibatch = Samples(*(column[policy.tensor(chosen)] for column in data))
                if config.normalize_advantages == "batch":
                    minibatch = minibatch._replace(advantages=standardized(minibatch.advantages, 0))
                inputs = policy.inputs([each[batch.source[chosen]] for each in seen], first[chosen])
                yield minibatch, (inputs, self.valuer.inputs(batch, chosen, first[chosen], inputs))

    def differentiate(
        self, data: Samples, inputs: tuple[Inputs, Any], clip_range: float, entropy_weight: float, *, masked: bool
    ) -> Terms:
        """Fill `.grad` for policy loss + value_weight * value loss - entropy_weight * entropy.

        `inputs` are the actor's and the critic's.
        """
        config, actor = self._config, self._policy.actor
        features, back_through_body = actor.body.trace(inputs[0], to_input=False)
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

        value = self.valuer.differentiate(inputs[1], features, data, clip_range)
        back_through_body(for_features if value.for_features is None else for_features.add_(value.for_features))
        return Terms(policy.terms, value.value, rated.entropy, log_ratio, value.baseline)

    def _metrics(self, data: Samples, measured: list[Terms], clip_range: float) -> dict[str, float]:
        *columns, baselines = zip(*measured, strict=True)
        terms = Terms._make([*map(torch.cat, columns), None])
        entropies = terms.entropy.mean(0)
        entropies[: self._policy.spec.actions.continuous] *= self._entropy_share
        unexplained = (data.returns - data.values).var(0, correction=0) / data.returns.var(0, correction=0)
        metrics = {
            "Losses/Policy Loss": torch.stack([each.policy.mean() for each in measured]).abs().mean(),
            "Losses/Value Loss": terms.value.mean(),
            "Policy/Entropy": entropies.sum(),
            "Policy/Approximate KL": approximate_kl(terms.log_ratio),
            "Policy/Clip Fraction": (terms.log_ratio.expm1().abs() > clip_range).float().mean(),
            "Policy/Explained Variance": 1 - unexplained.mean(),
        }
        if baselines[0] is not None:
            metrics["Losses/Baseline Loss"] = torch.cat(baselines).mean()
        for name, estimate in zip(self._signals, data.values.mean(0), strict=True):
            metrics[f"Policy/{name.capitalize()} Value Estimate"] = estimate
        return {name: float(value) for name, value in metrics.items()}

    def _small_state(self) -> State:
        """What an update changes besides the optimiser and the rollout."""
        signals = {name: signal.state() for name, signal in self._signals.items()}
        return {
            "signals": signals,
            "rng": self._rng.bit_generator.state,
            "largest_reward": self._largest_reward,
            "horizon": health_signals.horizon(self._gammas),
            "valuer": self.valuer.state(),
        }

    def _restore_small_state(self, state: State) -> None:
        for name, signal in self._signals.items():
            signal.restore(state["signals"][name])
        self._rng.bit_generator.state = state["rng"]
        self.valuer.restore(state.get("valuer", self.valuer.state()))
        self._largest_reward = health_signals.carried_over(
            state.get("largest_reward", 0.0), state.get("horizon", 1.0), self._gammas
        )

    def state(self) -> State:
        networks = {"critic": weights_of(self.critic)}
        return {
            "networks": networks,
            "optimizer": self.optimizer.state(),
            "rollout": self._rollout.state(),
            "noise": self._noise.state(),
            **self._small_state(),
        }

    def restore(self, state: State) -> None:
        load_weights(self.critic, state["networks"]["critic"])
        self.optimizer.restore(state["optimizer"])
        self._rollout.restore(state["rollout"])
        self._noise.restore(state.get("noise", self._noise.state()))
        self._restore_small_state(state)
