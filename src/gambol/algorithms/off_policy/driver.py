"""The off-policy driver: explore, keep a replay, and hand its minibatches to a subclass as updates fall due."""

import logging
from abc import abstractmethod
from typing import Any, ClassVar, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

from gambol.algorithms.device_cache import mirror_images
from gambol.algorithms.driver import Driver, parameters_of, without_repeats
from gambol.algorithms.exploration import RepeatedActions
from gambol.algorithms.learner import Learned, LearnerSetup
from gambol.algorithms.off_policy.batch import ReplayBatch
from gambol.algorithms.off_policy.minibatches import Minibatches, as_transitions
from gambol.algorithms.off_policy.optimizers import Optimizers
from gambol.algorithms.off_policy.pace import Pace
from gambol.algorithms.off_policy.replay_setup import replay_for
from gambol.buffers.episodes import Tracked, Turn
from gambol.buffers.priorities import Priorities
from gambol.config.learners import OffPolicyConfig
from gambol.core.checks import find_forbidden
from gambol.core.errors import InputError
from gambol.core.imports import blaming_users_code
from gambol.core.steps import Actions
from gambol.core.types import Array, State
from gambol.networks.action_distribution import SquashedDistribution
from gambol.networks.actor import Actor
from gambol.networks.inputs import Inputs
from gambol.networks.optimizer import not_finite
from gambol.networks.target import Network, Target
from gambol.networks.weights import to_arrays
from gambol.policy.actions import random_actions
from gambol.policy.decision import Decision
from gambol.policy.policy import Policy
from gambol.rewards.signal_set import title_of

log = logging.getLogger(__name__)

MEASURE_EVERY = 50  # Updates. Reading a metric stalls a device, and costs as much as a small layer.
_USUAL_LAG = 64  # Steps.


class OffPolicy(Driver):
    """The base class of algorithms that learn from a replay. Subclass it, and write `build` and `update`.

    Gambol keeps the replay, and calls `update` with a minibatch once for every `learner.steps_per_update` steps.
    Continuous actions lie between -1 and 1 here, and Gambol scales them for the task.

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
        replay: what minibatches are drawn from. `replay.serials()` gives its transitions' numbers, oldest first.
    """

    Settings: TypeAlias = OffPolicyConfig
    overridable: ClassVar[tuple[str, ...]] = ("build", "update", "add_noise", "draw")

    def __init__(self, setup: LearnerSetup) -> None:
        super().__init__(setup)
        policy = self._policy
        self.replay, self._hindsight = replay_for(setup, self.settings)
        self._minibatches = Minibatches(
            policy, self.settings, self._signals, self.replay, self._hindsight, self._minibatch_rng
        )
        self._draws_its_own = type(self).draw is not OffPolicy.draw
        prioritized = self.settings.prioritized
        if prioritized and self._draws_its_own:
            raise InputError(f"{self._label} has a `draw` of its own, so remove learner.prioritized.")
        self._priorities = Priorities(self.replay, prioritized.alpha) if prioritized else None
        self._errors: Tensor | None = None
        if self._draws_its_own or prioritized:  # Each update may change what the next should draw.
            self._minibatches.together = 1
        works_in_numpy = policy.config.memory or policy.config.stack > 1 or self._hindsight or self._signals.intrinsic
        if not works_in_numpy:
            mirror_images(self.replay, policy)
        # On a GPU, gradients are checked there, and the result is read along with the metrics.
        self._unread = None if policy.device.type == "cpu" else torch.zeros((), device=policy.device)
        self._optimizers = Optimizers(self.settings.optimizer, policy.name)
        self.optimizer = self._optimizers.add(self.actor)
        self._targets: list[Target[Any]] = []
        self._pace = Pace(self.settings, setup.behavior.steps)
        self._repeated = RepeatedActions(self.spec.actions, self.settings.longest_repeat)
        self._measuring = False

    def _after_build(self) -> None:
        self._optimizers.trainable = without_repeats(parameters_of(self.actor, "actor") | self._own_parameters())

    @property
    def updates(self) -> int:
        """How many updates there have been, the one in hand included."""
        return self._pace.updates

    @abstractmethod
    def update(self, batch: ReplayBatch) -> None:
        """Learn from one minibatch, by calling `minimize` for each loss. It must return nothing.

        Args:
            batch: the minibatch.
        """

    def add_noise(self, actions: Actions, mask: Array, progress: float, rng: np.random.Generator) -> Actions:
        """Change the actions that the policy has sampled in training. Override it to explore in your own way.

        It is not called for the warm-up's uniform actions, nor in evaluation. Here B counts the agents that are
        deciding, and the arrays are NumPy's.

        Args:
            actions: `continuous` [B, n], between -1 and 1, and `discrete` [B, branches].
            mask: [B, choices] bool, True where a choice is allowed.
            progress: the share of training that is done, from 0 to 1.
            rng: the generator to draw from, so that a run repeats exactly.

        Returns:
            Actions of the same shapes, whose choices the mask allows. Gambol clips the continuous ones.
        """
        return actions

    def draw(self, count: int) -> Array:
        """Choose the transitions of a minibatch. By default they are uniform, or follow `learner.prioritized`.

        Args:
            count: how many to choose. With `network.memory`, each selects the whole sequence that holds it.

        Returns:
            [count] integers from `self.replay.serials()`, which may repeat. No two transitions in the replay share
                a `serial % self.settings.buffer_size`.
        """
        source = self.replay if self._priorities is None else self._priorities
        return source.draw(self._minibatch_rng, count)

    def report_errors(self, errors: Tensor) -> None:
        """Set the priorities of the minibatch in hand. Under `learner.prioritized`, each `update` must call this.

        Args:
            errors: [B] each transition's TD error. Signs do not matter.
        """
        self._errors = errors.detach()

    def _importance(self, serials: Array) -> Array:
        assert self._priorities
        prioritized = self.settings.prioritized
        return self._priorities.weights(serials, self.scheduled(prioritized.beta, prioritized.beta_end))

    def minimize(self, loss: Tensor, *weights: Any, learning_rate: float | None = None) -> None:
        """Take one gradient step down a loss, on these weights alone.

        Each set of weights has its own optimiser, as `learner.optimizer` describes, and sets may overlap.

        Args:
            loss: a scalar tensor that carries a gradient.
            *weights: `self.actor`, and modules, parameters or lists of them that `build` set as attributes.
            learning_rate: for this step. By default, `self.learning_rate`.
        """
        rate = self.learning_rate if learning_rate is None else learning_rate
        optimizer = self._optimizers.for_weights(weights)
        optimizer.unread = self._unread
        optimizer.descend(loss, rate, self.settings.max_gradient_norm)
        if self.settings.unit_weights:  # They would grow, and a step would then turn them less and less.
            for weight in optimizer.matrices_before_norms:
                weight.data.copy_(nn.functional.normalize(weight.data))

    def target_of(self, network: Network) -> Target[Network]:
        """Make a target network: a copy that trails another. Call this in `build`.

        Args:
            network: `self.actor`, or a module of your own.

        Returns:
            The target. Call it as you would the network, for outputs with no gradient. Its `follow(tau)` moves its
                weights that share of the way to the network's.
        """
        self._move_to_device(network)
        target = Target(network, self._optimizers.added_for(network))
        self._targets.append(target)
        return target

    def distribution(self, inputs: Inputs, mask: Tensor, actor: Target[Actor] | None = None) -> SquashedDistribution:
        """Give the policy's present distribution over actions, with continuous ones passed through tanh.

        Args:
            inputs: a batch's `inputs` or `next_inputs`.
            mask: [B, choices] bool, True where a choice is allowed.
            actor: a target of the actor, to ask in its place. The result then carries no gradient.

        Returns:
            What `OnPolicy.distribution` gives, with two more methods. `mode()` is the [B, n] deterministic action.
                `rsample()` gives a [B, n] action that carries gradients, and its [B] log-probability. `entropy()` is
                that before tanh.
        """
        heads = actor(inputs) if actor else self.actor.forward(inputs)
        return SquashedDistribution(self.spec.actions, heads, mask)

    def random_actions(self, mask: Array, rng: np.random.Generator) -> Actions:
        """Draw uniformly random actions, for `add_noise`.

        Args:
            mask: [B, choices] bool, True where a choice is allowed.
            rng: the generator to draw from.

        Returns:
            NumPy arrays: `continuous` [B, n] between -1 and 1, and `discrete` [B, branches] among the allowed choices.
        """
        return random_actions(self.spec.actions, len(mask), mask, rng)

    def observe(self, tick: Tracked) -> None:
        self.replay.observe(tick)
        if self._signals.extrinsic:
            self._signals.extrinsic.watch(tick)
        self._signals.observe(tick)
        self._pace.episode_ended |= tick.ended is not None

    def explore(self, policy: Policy, turn: Turn, progress: float, rng: np.random.Generator | None) -> Decision:
        rows, pace = turn.rows, self._pace
        if pace.warming and self.settings.warmup_actions == "uniform" and rng is not None and not pace.trained:
            actions = self._warmup_actions(turn, rng)
            memory = policy.outputs(rows.observations).memory if policy.config.memory else None
        else:
            actions, _, memory = self._decide(policy, turn, progress, rng)
            if self._is_plug_in and rng is not None:
                actions = self._with_own_noise(actions, rows.mask, progress, rng)
        unit = actions.continuous
        scaled = policy.scale.apply(unit) if unit.size else unit
        return Decision(Actions(scaled, actions.discrete), {"unit": unit}, memory)

    def _warmup_actions(self, turn: Turn, rng: np.random.Generator) -> Actions:
        if self.settings.longest_repeat > 1:
            return self._repeated.draw(turn, 1.0, rng)[1]
        return random_actions(self.spec.actions, len(turn.rows), turn.rows.mask, rng)

    def _decide(self, policy: Policy, turn: Turn, progress: float, rng: np.random.Generator | None) -> Decision:
        """Continuous values lie between -1 and 1."""
        decision = self._sample(policy, turn, rng)
        return Decision(Actions(np.tanh(decision.record["samples"]), decision.actions.discrete), memory=decision.memory)

    def _with_own_noise(
        self, actions: Actions, mask: Array | None, progress: float, rng: np.random.Generator
    ) -> Actions:
        spec = self.spec.actions
        if mask is None:
            mask = np.ones((len(actions.continuous), spec.choices), bool)
        with blaming_users_code(self._label):
            continuous, discrete = self.add_noise(actions, mask, progress, rng)
            if continuous.shape != actions.continuous.shape or discrete.shape != actions.discrete.shape:
                raise ValueError("add_noise must give actions of the shapes that it was given")
            if find_forbidden(spec, discrete, mask):
                raise ValueError("add_noise made a choice that the mask does not allow")
        return Actions(continuous.clip(-1, 1).astype(np.float32), discrete.astype(np.int64))

    def record(self, turn: Turn, decision: Decision) -> None:
        self.replay.record(turn.slots, Actions(decision.record["unit"], decision.actions.discrete))
        if self._hindsight:
            goals = self._hindsight.goals
            if moments := self._policy.normalizers.get(goals.desired):
                moments.update(turn.rows.observations[goals.achieved])  # They will be goals too.
        self._pace.count_steps(len(turn.rows))

    @property
    def due(self) -> bool:
        return self._pace.due

    @property
    def usual_lag(self) -> int:
        return _USUAL_LAG

    def learn(self, progress: float) -> Learned:
        count = self._pace.take_burst()
        if not count:
            return 0, {}
        self.progress, before = progress, self.updates
        self.midway = True
        metrics = self._burst(count)
        if self._signals.intrinsic:
            metrics |= self._train_signals()
        self.midway = False
        if self._hindsight and metrics:
            metrics["Policy/Relabelled Share"] = self._hindsight.share
        return self.updates - before, metrics

    def _burst(self, count: int) -> dict[str, float]:
        draw = self._own_draw if self._draws_its_own else self.draw
        with self._own_code(), torch.no_grad():
            for batch in self._minibatches.of(count, draw):
                self._measuring = self.updates % MEASURE_EVERY == 0
                self._pace.updates += 1
                self._apply(batch)
                self._gsde.updated()
                if self._measuring:
                    self._require_finite_gradients()
        return self._take_logged()

    def _require_finite_gradients(self) -> None:
        if self._unread is not None and not self._unread.isfinite():
            raise not_finite(self._policy.name)

    def _apply(self, batch: ReplayBatch) -> None:
        if self._priorities:
            batch.weights, self._errors = self._policy.tensor(self._importance(batch.serials)), None
        with torch.enable_grad():
            if self.update(batch) is not None:
                raise ValueError("update must take its own steps, by calling self.minimize, and return nothing")
        if self._priorities:
            if self._errors is None or self._errors.shape != (len(batch),):
                raise ValueError("under learner.prioritized, update must give self.report_errors one for each row")
            self._require_finite_gradients()  # A NaN among the priorities could never be drawn past.
            self._priorities.update(batch.serials, self._errors.numpy(force=True))
        if self._measuring and self._is_plug_in:
            self.log("Policy/Learning Rate", self.learning_rate)

    def _as_arrays(self, *tensors: Tensor) -> list[Array]:
        """For the metrics."""
        return to_arrays(*tensors)

    def _own_draw(self, count: int) -> Array:
        if not len(self.replay.draw(self._minibatch_rng, 1)):  # It holds no transition yet.
            return np.zeros(0, np.int64)
        serials = np.asarray(self.draw(count))
        if serials.shape != (count,) or not self.replay.holds(serials):
            raise ValueError(f"draw must give {count} of the numbers in self.replay.serials()")
        return serials

    def _train_signals(self) -> dict[str, float]:
        metrics: dict[str, float] = {}
        while self._pace.signal_credit >= 1:
            serials = self.replay.draw(self._minibatch_rng, self.settings.batch_size)
            if not len(serials):
                break
            self._pace.signal_credit -= 1
            transitions = as_transitions(self.replay.gather(serials[:, None]))
            for name, signal in self._signals.intrinsic.items():
                metrics |= signal.train(transitions)
                metrics[f"Policy/{title_of(name)} Step Reward"] = self._minibatches.mean_rewards[name]
        return metrics

    def inherited(self) -> None:
        for target in self._targets:
            target.follow(1.0)
        steps = self._pace.refill_for_inherited()
        log.info(f"The replay of {self._policy.name} is empty, so it gathers {steps:,} steps before it learns.")

    def _algorithm_state(self) -> State:
        self._require_finite_gradients()
        return super()._algorithm_state() | {
            "own_optimizers": self._optimizers.state(),
            "replay": self.replay.state() if self.settings.save_replay_buffer else None,
            "hindsight": self._hindsight.state() if self._hindsight else None,
            "priorities": self._priorities.state() if self._priorities and self.settings.save_replay_buffer else None,
            **self._pace.state(),
            "repeated": self._repeated.state(),
        }

    def restore(self, state: State) -> None:
        super().restore(state)
        self._optimizers.restore(state["own_optimizers"])
        self._pace.restore(state)
        self._repeated.restore(state.get("repeated", self._repeated.state()))
        if state["replay"]:
            self.replay.restore(state["replay"])
        elif self._pace.steps:
            name, steps = self._policy.name, self._pace.refill_after_resume()
            log.warning(f"The replay of {name} was not saved. It gathers {steps:,} steps before learning again.")
        if self._priorities:
            self._priorities.restore(state.get("priorities"))
        if self._hindsight:
            self._hindsight.restore(state["hindsight"] or self._hindsight.state())
