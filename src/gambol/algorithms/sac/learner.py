"""The actor-critic whose settings give SAC, TQC, TD3, DDPG, CrossQ and DroQ, as autograd differentiates it.

This is the definition, which `kernel_learner` is held to. The letters in shapes are those of `objective`.
"""

from statistics import fmean
from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor

from gambol.algorithms import health_signals
from gambol.algorithms.exploration import ActionNoise, PinkNoise
from gambol.algorithms.learner import LearnerSetup
from gambol.algorithms.losses import mean_errors
from gambol.algorithms.off_policy.batch import ReplayBatch
from gambol.algorithms.off_policy.driver import OffPolicy
from gambol.algorithms.sac import SAC, objective
from gambol.algorithms.sac.settings import ActorCriticConfig
from gambol.algorithms.sac.temperature import Temperature
from gambol.buffers.episodes import Turn
from gambol.core.schedules import scheduled
from gambol.core.seeds import generator
from gambol.core.steps import Actions
from gambol.core.types import Array, State
from gambol.networks.action_distribution import SquashedDistribution
from gambol.networks.ensemble import Ensemble
from gambol.networks.weights import load_weights, weights_of
from gambol.policy.decision import Decision
from gambol.policy.policy import Policy

_CATCHING_UP = 1000  # Critic steps before an inherited actor follows critics that may be new to it.

_TARGET_SPREAD = 0.75  # In bins.


class SoftAction(NamedTuple):
    """What a policy does in B states.

    Attributes:
        continuous: [B, n] a sample, between -1 and 1.
        shares: [B, choices] each choice's probability, over the number of branches.
        entropy: [B, K], estimated from the sample for the continuous part. It is 0 for a policy that never samples.
    """

    continuous: Tensor
    shares: Tensor
    entropy: Tensor


class ActorCritic(OffPolicy):
    """Soft actor-critic (Haarnoja et al. 2018), as an `OffPolicy` to subclass.

    Its settings also make it TQC, TD3, DDPG, CrossQ or DroQ. To add a term, override `critic_loss` or `actor_loss` and
    add to what `super()` gives. To train a network of your own, extend `update` to `minimize` its loss.
    """

    settings: ActorCriticConfig
    Settings: TypeAlias = ActorCriticConfig
    overridable = (*OffPolicy.overridable, "critic_loss", "actor_loss")
    defaults = dict(SAC.defaults)
    _with_kernels = "gambol.algorithms.sac.kernel_learner:KernelActorCritic"
    _losses = ("critic_loss", "actor_loss")
    _side_effects = ("_normal", "_as_arrays", "_measure_critic", "_measure_actor")

    def __init__(self, setup: LearnerSetup) -> None:
        super().__init__(setup)
        policy, settings, actions = self._policy, self.settings, self.spec.actions
        self._soft = policy.config.sigma != "none"
        rng = generator(setup.seed, policy.name, "critic")
        self.critic = Ensemble(policy.view.sensors, actions, self.signal_count, policy.config, rng).to(policy.device)
        self.temperature = Temperature(actions, settings, policy.device, policy.name)
        self.temperature.optimizer.unread = self._unread
        self._critic_optimizer = self._optimizers.add(self.critic)
        has_targets = settings.tau is not None
        self.critic_target = self.target_of(self.critic) if has_targets else None
        self.actor_target = self.target_of(self.actor) if has_targets and not self._soft else None
        named = {"critic": self.critic_target, "actor": self.actor_target}
        self._named_targets = {name: target for name, target in named.items() if target}
        self._noise = ActionNoise(actions.continuous, drifting=settings.action_noise == "ou")
        self._pink = PinkNoise(actions.continuous)
        self._centres, self._target_spread = None, 0.0
        if policy.config.bins > 1:
            reward = setup.behavior.rewards.extrinsic
            assert reward and reward.return_limit
            limit = reward.return_limit * (abs(reward.strength) or 1)
            self._centres = torch.linspace(-limit, limit, policy.config.bins, device=policy.device)
            self._target_spread = _TARGET_SPREAD * 2 * limit / (policy.config.bins - 1)
        self._entropy = torch.zeros(0)  # [B, K], at the actor's latest step.
        self._owes_actor_metrics, self._actor_rests = False, 0

    def update(self, batch: ReplayBatch) -> None:
        """Take a step for the critics and, when they are due, for the actor, the temperature and the targets.

        Args:
            batch: the minibatch.
        """
        settings = self.settings
        self.minimize(self.critic_loss(batch), self.critic, learning_rate=self.critic_learning_rate)
        self._owes_actor_metrics |= self._measuring
        if self._trains_actor_at(self.updates):
            self.minimize(self.actor_loss(batch), self.actor)
            self._owes_actor_metrics = False
            if self._soft and settings.learn_temperature:
                surplus = self.temperature.surplus(self._entropy, batch.mask)
                loss = objective.temperature_loss(self.temperature.log, surplus)
                self.temperature.optimizer.descend(loss, self.learning_rate)
        if settings.tau is not None and self.updates % settings.target_every == 0:
            for target in self._named_targets.values():
                target.follow(settings.tau)

    @property
    def critic_learning_rate(self) -> float:
        """Its own follows the same schedule as the actor's."""
        own, start = self.settings.critic_learning_rate, self.settings.learning_rate
        if own is None:
            return self.learning_rate
        return own * self.learning_rate / start if start else own

    def _trains_actor_at(self, update: int) -> bool:
        return update % self.settings.policy_delay == 0 and update > self._actor_rests

    def critic_loss(self, batch: ReplayBatch) -> Tensor:
        """Compute the critics' loss against the soft Bellman backup. Its step trains only the critics.

        Args:
            batch: the minibatch.

        Returns:
            A scalar tensor: the sum of each critic's mean error.
        """
        settings, data = self.settings, batch.columns
        with torch.no_grad():
            action = self._soft_action(self.distribution(batch.next_inputs, batch.next_mask, self.actor_target))
            next_action = action.continuous
            if settings.target_noise:
                noise = self._normal(len(batch))
                next_action = objective.smoothed(next_action, noise, settings.target_noise, settings.target_noise_limit)
        values, next_values = self._values_now_and_next(batch, next_action)
        values = objective.expected(values, data.chosen)
        next_values = objective.expected(self._as_values(next_values), action.shares)
        bonus = (action.entropy @ self.temperature.weights()).view(-1, 1, 1)
        targets = objective.critic_targets(data.returns, data.discounts, next_values, bonus, settings.dropped_quantiles)
        if self._centres is None:
            errors = objective.critic_errors(values, targets)
        else:
            errors = objective.bin_errors(values, targets, self._centres, self._target_spread)
        if self._measuring:
            self._measure_critic(*self._as_arrays(self._as_values(values), errors, bonus, self.temperature.values()))
        if batch.weights is not None:
            self.report_errors(mean_errors(self._as_values(values), targets))
            errors = errors * batch.weights[:, None, None]
        return errors.sum(0).mean()

    def _as_values(self, outputs: Tensor) -> Tensor:
        """A critic's outputs, with any bins' logits turned into the one value that they expect."""
        return outputs if self._centres is None else objective.bin_means(outputs, self._centres)

    def actor_loss(self, batch: ReplayBatch) -> Tensor:
        """Compute the actor's loss: minus the critics' value of its action, and minus the entropy bonus.

        It is called once in every `learner.policy_delay` updates, and its step trains only the actor.

        Args:
            batch: the minibatch.

        Returns:
            A scalar tensor.
        """
        settings = self.settings
        distribution = self.distribution(batch.inputs, batch.mask)
        action = self._soft_action(distribution)
        joined = self.critic.join(batch.inputs, action.continuous)
        values = self._as_values(self.critic.forward(joined, self.rng, first_only=settings.actor_value == "first"))
        bonus = action.entropy @ self.temperature.weights()
        loss = objective.policy_loss(objective.expected(values, action.shares), bonus, settings.actor_value)
        self._entropy = action.entropy.detach()
        if self._owes_actor_metrics:
            self._measure_actor(*self._as_arrays(loss, distribution.mean, self._entropy, self.temperature.values()))
        if settings.output_penalty:
            loss = loss + settings.output_penalty * distribution.mean.square().mean()
        return loss

    def _soft_action(self, distribution: SquashedDistribution) -> SoftAction:
        actions, size = self.spec.actions, len(distribution.mean)
        shares = distribution.probabilities / max(len(actions.branches), 1)
        if not self._soft:
            return SoftAction(distribution.mode(), shares, shares.new_zeros(size, 1))
        continuous, log_prob = distribution.rsample(self._normal(size))
        entropies = [-log_prob[:, None]] if actions.continuous else []
        return SoftAction(continuous, shares, torch.cat([*entropies, distribution.branch_entropies()], 1))

    def _values_now_and_next(self, batch: ReplayBatch, next_action: Tensor) -> tuple[Tensor, Tensor]:
        """Both [N, B, S, choices, Q]. Only the first carries a gradient."""
        now = self.critic.join(batch.inputs, batch.columns.continuous)
        if self.critic_target:
            target = self.critic_target.network
            later = target.join(batch.next_inputs, next_action)
            if self._policy.config.critic_form != "batch_norm":
                next_values = target.forward(later, self.rng)
                return self.critic.forward(now, self.rng, learning=True), next_values
            targets_own = torch.cat([target.join(batch.inputs, batch.columns.continuous), later])
            slow = target.forward(targets_own, self.rng, learning=True)
        # One batch holds both, so that its statistics describe both (Bhatt et al. 2024). CrossQ has no targets.
        later = self.critic.join(batch.next_inputs, next_action).detach()
        both = self.critic.forward(torch.cat([now, later]), self.rng, learning=True)
        return both[:, : len(batch)], (slow if self.critic_target else both)[:, len(batch) :].detach()

    def _normal(self, rows: int) -> Tensor:
        return self._policy.tensor(self.rng.standard_normal((rows, self.spec.actions.continuous), np.float32))

    def _measure_critic(self, values: Array, errors: Array, bonus: Array, temperatures: Array) -> None:
        signals, initial = self._signals, self.settings.initial_temperature
        losses = errors.mean((1, 2, 3)).tolist()
        self.log("Losses/Value Loss", fmean(losses))
        for number, each in enumerate(losses, 1):
            self.log(f"Losses/Q{number} Loss", each)
        for title, value in zip(signals.titles, values.mean((0, 1, 3)), strict=True):
            self.log(f"Policy/{title} Value", value)
        largest = signals.largest_reward
        if self._soft:
            hottest = float(temperatures.max())
            self.log(health_signals.TEMPERATURE, health_signals.temperature_scale(hottest, initial, largest))
            # Entropy is paid like a reward, and the critic remembers what it was worth at first.
            largest += max(float(np.abs(bonus).mean()), initial * self.spec.actions.continuous)
        self._check_values(values, largest)

    def _measure_actor(self, loss: Array, means: Array, entropy: Array, temperatures: Array) -> None:
        actions = self.spec.actions
        self.log("Losses/Policy Loss", loss.mean())
        self.log("Policy/Learning Rate", self.learning_rate)
        if actions.continuous:
            self.log(health_signals.SATURATION, health_signals.saturation(means, 1.0))
        if not self._soft:
            return
        self.log("Policy/Entropy", entropy.sum() / len(entropy))
        parts = np.split(temperatures, [min(actions.continuous, 1)])
        for kind, part in zip(("Continuous", "Discrete"), parts, strict=True):
            if len(part):
                self.log(f"Policy/{kind} Entropy Coeff", part.mean())

    def _sample(self, policy: Policy, turn: Turn, rng: np.random.Generator | None) -> Decision:
        decision = super()._sample(policy, turn, rng)
        if rng is None or self.settings.sample_noise == "white":
            return decision
        record = decision.record
        samples = record["mean"] + np.exp(record["log_std"]) * self._pink.draw(turn, rng)
        return decision._replace(record={**record, "samples": samples})

    def _decide(self, policy: Policy, turn: Turn, progress: float, rng: np.random.Generator | None) -> Decision:
        settings = self.settings
        decision = super()._decide(policy, turn, progress, rng)
        if rng is None or settings.action_noise == "none":
            return decision
        std = scheduled(settings.action_noise_std, settings.action_noise_std_end, progress, settings.schedule)
        continuous = (decision.actions.continuous + self._noise.draw(turn, std, rng)).clip(-1, 1)
        return decision._replace(actions=Actions(continuous, decision.actions.discrete))

    def inherited(self) -> None:
        super().inherited()
        self._actor_rests = _CATCHING_UP

    def _algorithm_state(self) -> State:
        return super()._algorithm_state() | {
            "networks": {"critic": weights_of(self.critic), "temperature": weights_of(self.temperature)},
            "targets": {name: target.state() for name, target in self._named_targets.items()},
            "optimizers": {"critic": self._critic_optimizer.state(), "temperature": self.temperature.optimizer.state()},
            "drift": self._noise.drift.values,
            "pink": self._pink.parts.values,
            "actor_rests": self._actor_rests,
            "owed_metrics": self._owes_actor_metrics,
        }

    def restore(self, state: State) -> None:
        super().restore(state)
        load_weights(self.critic, state["networks"]["critic"])
        load_weights(self.temperature, state["networks"]["temperature"])
        for name, target in self._named_targets.items():
            if name in state["targets"]:
                target.restore(state["targets"][name])
            else:  # A resume has only now switched it on.
                target.follow(1.0)
        self._critic_optimizer.restore(state["optimizers"]["critic"])
        self.temperature.optimizer.restore(state["optimizers"]["temperature"])
        self._noise.drift.values = state["drift"]
        self._pink.parts.values = state.get("pink", self._pink.parts.values)
        self._actor_rests, self._owes_actor_metrics = state["actor_rests"], state["owed_metrics"]
