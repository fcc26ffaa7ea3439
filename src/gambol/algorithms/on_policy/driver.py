"""The on-policy driver: gather a rollout, estimate advantages, and descend a subclass's loss on its minibatches."""

from abc import abstractmethod
from functools import partial
from typing import ClassVar, TypeAlias

import numpy as np
import torch
from torch import Tensor

from gambol.algorithms import health_signals
from gambol.algorithms.driver import Driver, parameters_of, without_repeats
from gambol.algorithms.learner import Learned, LearnerSetup
from gambol.algorithms.on_policy.batch import Batch, Samples, standardized
from gambol.algorithms.on_policy.device_table import DeviceTable, against_tensors
from gambol.algorithms.on_policy.minibatches import Minibatches
from gambol.algorithms.on_policy.values import StateValues, ValueEstimator
from gambol.buffers.episodes import Tracked, Turn
from gambol.buffers.returns import gae
from gambol.buffers.rollout import Rollout, RolloutData
from gambol.buffers.sequences import deal
from gambol.config.learners import OnPolicyConfig
from gambol.core.seeds import generator
from gambol.core.steps import Actions
from gambol.core.types import Array, State, on_host
from gambol.networks.action_distribution import ActionDistribution, TensorActions
from gambol.networks.actor import Heads
from gambol.networks.inputs import Inputs
from gambol.networks.optimizer import Optimizer, with_autograd
from gambol.networks.weights import load_weights, weights_of
from gambol.policy.actions import unit_actions
from gambol.policy.decision import Decision
from gambol.policy.policy import Policy
from gambol.rewards.signal import Transitions
from gambol.rewards.signal_set import title_of

_MEASURED_ROWS = 4096


class OnPolicy(Driver):
    """The base class of on-policy algorithms. Subclass it, and write `loss`.

    Gambol gathers `learner.buffer_size` transitions, estimates their advantages, and takes a step down `loss` for each
    minibatch of each epoch. One optimiser trains the actor, the critic and any networks that `build` makes.

    In shapes, B is the rows of a minibatch, S the reward signals, n the continuous actions, and choices the sum of the
    discrete branches' sizes.

    Attributes:
        Settings: the class of the `learner` section. Nest a subclass of it in yours to add settings.
        defaults: a class attribute: your `network` and `learner` defaults, nested as in a config.
        actions: a class attribute: `"any"`, `"continuous"` or `"discrete"`. Other behaviours are refused.
        settings: the `learner` section, as configured.
        spec: the behaviour's sensors and actions. `spec.actions` has `continuous` (n), `branches` and `choices`.
        actor: the policy's network, and all that is exported. `actor(batch.inputs)` gives `mean`, `log_std` and
            `logits`, with no mask.
        signal_count: S, which is 1 unless the config adds reward signals.
        progress: the share of training that is done, from 0 to 1.
        rng: a NumPy generator, which checkpoints keep.
    """

    Settings: TypeAlias = OnPolicyConfig
    overridable: ClassVar[tuple[str, ...]] = ("build", "loss", "should_stop")
    _needs_arrays: ClassVar[bool] = False

    def __init__(self, setup: LearnerSetup) -> None:
        super().__init__(setup)
        policy, settings = self._policy, self.settings
        self._estimator = self._make_estimator(generator(setup.seed, policy.name, "critic"))
        self.critic = self._estimator.critic.to(policy.device)
        self.takes_tensors = not (self._needs_arrays or self._estimator.grouped or against_tensors(setup))
        self._rollout = Rollout(
            policy.view.spec,
            policy.sampler.blank_record(),
            settings.time_horizon,
            grouped=self._estimator.grouped,
            size=settings.buffer_size,
            make_table=partial(DeviceTable, device=policy.device) if self.takes_tensors else None,
        )
        self._minibatches = Minibatches(policy, settings, self._estimator, self._minibatch_rng)

    def _make_estimator(self, rng: np.random.Generator) -> ValueEstimator:
        return StateValues(self._policy, self.signal_count, rng)

    def _after_build(self) -> None:
        parameters = parameters_of(self.actor, "actor") | parameters_of(self.critic, "critic") | self._own_parameters()
        self.optimizer = Optimizer(without_repeats(parameters), self.settings.optimizer, self._policy.name)
        self._given.add("optimizer")

    @abstractmethod
    def loss(self, batch: Batch) -> Tensor:
        """Compute the loss of one minibatch, for the actor and the critic together.

        Args:
            batch: the minibatch.

        Returns:
            A scalar tensor that carries a gradient. Gambol takes the step.
        """

    def should_stop(self) -> bool:
        """Say whether to end the update early, as PPO does at `target_kl`. It is asked after each `loss`.

        Returns:
            True to skip the step for that loss, and the rest of the update. By default, False.
        """
        return False

    def distribution(self, inputs: Inputs, mask: Tensor) -> ActionDistribution:
        """Give the policy's present distribution over actions, which carries gradients to the actor.

        Args:
            inputs: a batch's `inputs` or `next_inputs`.
            mask: [B, choices] bool, True where a choice is allowed.

        Returns:
            A Gaussian for each continuous action and a categorical for each branch. It has `log_prob(actions)` and
                `entropy()`, both [B], the Gaussians' [B, n] `mean` and `log_std`, and [B, choices] `logits`,
                `probabilities` and `log_probabilities`.
        """
        return ActionDistribution(self.spec.actions, self.actor.forward(inputs, through_noise=False), mask)

    def values(self, batch: Batch) -> Tensor:
        """Give the critic's present estimates, which carry gradients to it.

        Args:
            batch: the minibatch whose observations are to be valued.

        Returns:
            [B, S], to be fitted to `batch.returns`.
        """
        return self._estimator.values(batch.critic_inputs)

    def observe(self, tick: Tracked) -> None:
        self._rollout.observe(tick)
        self._signals.observe(tick)

    def explore(self, policy: Policy, turn: Turn, progress: float, rng: np.random.Generator | None) -> Decision:
        return self._sample(policy, turn, rng)

    def record(self, turn: Turn, decision: Decision) -> None:
        self._rollout.record(decision.record)

    def cut(self) -> None:
        self._rollout.cut()

    @property
    def due(self) -> bool:
        return bool(self._rollout.ready >= self.settings.buffer_size)

    @property
    def usual_lag(self) -> int:
        return max(int(self.settings.buffer_size) // 2, 1)

    def learn(self, progress: float) -> Learned:
        """An update that is cut short is undone."""
        if not self.due:
            return 0, {}
        self.progress = progress
        before, rate = self._small_state(), self.rate_schedule.state()
        try:
            with self._rollout.taking() as rollout, torch.no_grad(), self.optimizer.all_or_nothing():
                metrics = self._update(self._estimator.rewarded(rollout)) if len(rollout.source) else {}
        except BaseException:
            self._restore_small_state(before)
            self.rate_schedule.restore(rate)
            raise
        self._gsde.updated()
        return int(bool(metrics)), metrics

    def _update(self, rollout: RolloutData) -> dict[str, float]:
        rollout = self._minibatches.converted(rollout)
        transitions = self._as_transitions(rollout)
        rewards = self._rewards(rollout, transitions)
        samples = self._samples(rollout, rewards)
        self._logged = {}
        metrics = self._descend(samples, rollout)
        metrics |= self._measure(samples, rollout) | self._train_signals(transitions, rewards)
        return metrics | self._take_logged()

    def _descend(self, samples: Samples, rollout: RolloutData) -> dict[str, float]:
        """Every gradient step of an update. It gives any metrics that it does not log."""
        with self._own_code():
            for batch in self._minibatches.of(samples, rollout):
                self._differentiate(batch)
                if self.should_stop():
                    break
                self.optimizer.step(self.learning_rate, self.settings.max_gradient_norm)
        return {}

    @with_autograd()
    def _differentiate(self, batch: Batch) -> None:
        loss = self.loss(batch)
        self.optimizer.differentiate(loss)
        self.log("Losses/Total Loss", loss)

    def _as_transitions(self, rollout: RolloutData) -> Transitions:
        seen, rows = rollout.observations, rollout.source
        if not self._signals.intrinsic:  # The extrinsic signal reads no actions.
            actions = Actions(rollout.decisions["samples"], rollout.decisions["chosen"])
        else:
            actions = unit_actions(rollout.decisions, self._policy)
        return Transitions(
            seen, seen, rows, rows + 1, actions, rollout.terminated, rollout.reward + rollout.group_reward
        )

    def _rewards(self, rollout: RolloutData, transitions: Transitions) -> Array:
        """[T, S]."""
        if self._signals.extrinsic:
            self._signals.extrinsic.review(rollout)
        rewards = np.stack([signal.paid(transitions) for signal in self._signals.by_name.values()], axis=1)
        self._signals.note_rewards(rewards)
        return rewards

    def _samples(self, rollout: RolloutData, rewards: Array) -> Samples:
        """With advantages, and the probabilities that the actions had when they were taken."""
        tensor = self._policy.tensor
        values, next_values, terminated, baselines = self._estimator.estimate(rollout)
        advantages = gae(
            rewards,
            values,
            next_values,
            terminated[:, None] & self._signals.episodic,
            rollout.last,
            discount=self._signals.gammas,
            trace_decay=self.settings.gae_lambda,
        ).astype(np.float32)
        returns = advantages + values
        if baselines is not None:
            advantages = returns - baselines
        combined = tensor(advantages.mean(axis=1, keepdims=True))
        if self.settings.normalize_advantages == "buffer":
            combined = standardized(combined, 0)
        decided = {name: tensor(column) for name, column in rollout.decisions.items()}
        heads, mask = Heads(decided["mean"], decided["log_std"], decided["logits"]), tensor(rollout.mask)
        taken = TensorActions(decided["samples"], decided["chosen"])
        log_prob = ActionDistribution(self.spec.actions, heads, mask).log_probs(taken)
        inputs = self._minibatches.inputs_column(rollout)
        return Samples(
            inputs, decided["samples"], decided["chosen"], mask, log_prob, combined, tensor(returns), tensor(values)
        )

    def _train_signals(self, transitions: Transitions, rewards: Array) -> dict[str, float]:
        """They take as many steps as the policy does."""
        metrics: dict[str, float] = {}
        mean_rewards = dict(zip(self._signals.by_name, rewards.mean(axis=0), strict=True))
        everyone = np.ones(len(transitions), bool)
        size = self.settings.batch_size or len(transitions)
        for name, signal in self._signals.intrinsic.items():
            measured: dict[str, list[float]] = {}
            for _ in range(self.settings.epochs):
                for part in deal(everyone, size, self._minibatch_rng):
                    for key, value in signal.train(transitions.select(part)).items():
                        measured.setdefault(key, []).append(value)
            metrics |= {key: float(np.mean(values)) for key, values in measured.items()}
            metrics[f"Policy/{title_of(name)} Step Reward"] = float(mean_rewards[name])
        return metrics

    def _measure(self, samples: Samples, rollout: RolloutData) -> dict[str, float]:
        errors = samples.returns - samples.values
        unexplained = errors.var(0, correction=0) / samples.returns.var(0, correction=0)
        self.check_values(samples.values)
        metrics = {
            "Policy/Learning Rate": self.learning_rate,
            "Policy/Explained Variance": float(1 - unexplained.mean()),
        }
        for title, estimate in zip(self._signals.titles, samples.values.mean(0), strict=True):
            metrics[f"Policy/{title} Value Estimate"] = float(estimate)
        means, action_range = rollout.decisions["mean"], self._policy.config.action_range
        if means.shape[1] and action_range:
            if self.takes_tensors:
                means = on_host(means[:: max(len(means) // _MEASURED_ROWS, 1)])
            metrics[health_signals.SATURATION] = health_signals.saturation(means, action_range)
        return metrics

    def _small_state(self) -> State:
        return super()._small_state() | {"estimator": self._estimator.state()}

    def _restore_small_state(self, state: State) -> None:
        super()._restore_small_state(state)
        if state["estimator"]:
            self._estimator.restore(state["estimator"])

    def _algorithm_state(self) -> State:
        return super()._algorithm_state() | {
            "networks": {"critic": weights_of(self.critic)},
            "rollout": self._rollout.state(),
        }

    def restore(self, state: State) -> None:
        super().restore(state)
        load_weights(self.critic, state["networks"]["critic"])
        self._rollout.restore(state["rollout"])
