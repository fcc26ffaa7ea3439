"""PPO's update as one program of kernels: every epoch and minibatch, usually in a single call."""

import math

import numpy as np

from gambol.algorithms.kernel_acting import KernelActing, update_normalizers_with_kernels
from gambol.algorithms.kernel_views import arrays_of, for_actor, ops_for
from gambol.algorithms.learner import LearnerSetup
from gambol.algorithms.on_policy.batch import Samples
from gambol.algorithms.on_policy.values import StateValues
from gambol.algorithms.ppo.learner import KL_MARGIN, Ppo
from gambol.algorithms.ppo.objective import LARGEST_LOG_RATIO, RateRule
from gambol.buffers.episodes import Turn
from gambol.buffers.rollout import RolloutData
from gambol.core.steps import Actions
from gambol.core.types import Array
from gambol.kernels import optimizers
from gambol.kernels.actor import heads
from gambol.kernels.arguments import Variable
from gambol.kernels.distributions import categoricals, gaussian
from gambol.kernels.graph import Graph, Value
from gambol.kernels.losses import ppo as losses
from gambol.kernels.minibatches import Dealer, one_hots
from gambol.kernels.operations import KernelOps
from gambol.kernels.shapes import concat, expected
from gambol.layers.dense import body_layers
from gambol.policy.decision import Decision
from gambol.policy.policy import Policy

_LONGEST_RUN = 2**33  # Transitions times weights: about a second, during which Python cannot hear a Ctrl-C.
_COPIES = 4  # Of a run's observations, while they are gathered and converted.


class KernelPpo(Ppo):
    _needs_arrays = True

    def __init__(self, setup: LearnerSetup) -> None:
        super().__init__(setup)
        self._threads = setup.threads
        self._most = 0  # The transitions in a minibatch that the program has room for.
        self._acting = KernelActing()
        update_normalizers_with_kernels(self._policy)
        self._rate, self._clip_range, self._entropy_weight = Variable(0.0), Variable(0.0), Variable(0.0)
        self._history = Variable(np.zeros((1, losses.TERMS)))

    def explore(self, policy: Policy, turn: Turn, progress: float, rng: np.random.Generator | None) -> Decision:
        if self._gsde.in_use:
            return super().explore(policy, turn, progress, rng)
        acted = self._acting.act(policy, turn.rows, rng)
        record = {"chosen": acted.chosen.copy(), "logits": acted.logits.copy()}
        record |= {"samples": acted.samples.copy(), "mean": acted.mean.copy(), "log_std": acted.log_std.copy()}
        memory = acted.memory.copy() if acted.memory.size else None
        return Decision(Actions(acted.scaled.copy(), record["chosen"]), record, memory)

    def _record_program(self) -> None:
        settings, config = self.settings, self._policy.config
        self._graph = graph = Graph(self._threads)
        self._dealer = dealer = Dealer(graph, self._most)
        inputs = dealer.column("inputs", self._policy.view.size)
        first = dealer.column("first", 1 if config.memory else 0)

        def features_of(ops: KernelOps, x: Value, depth: int, memory: str) -> Value:
            if not config.remembers_first:
                x = body_layers(ops, x, depth, config)
            if config.memory:
                x = ops.lstm_over_sequences(x, dealer.column(memory, config.memory.size), first, "lstm")
            return body_layers(ops, x, depth, config) if config.remembers_first else x

        actor, critic = (ops_for(graph, each, trained=True) for each in (self.actor, self.critic))
        terms = np.zeros(losses.TERMS)
        features = features_of(actor, for_actor(graph, self._policy, inputs), len(config.hidden), "memory")
        self._record_policy_loss(actor, features, terms)
        if not config.shared_critic:
            graph.backward()  # While the actor's values are still in the cache.
            features = features_of(critic, inputs, len(config.critic_widths), "critic_memory")
        self._record_value_loss(critic.linear(features, "head"), terms)
        if settings.adaptive_kl:
            graph.call(losses.adapt_rate, terms, float(settings.adaptive_kl), *RateRule(), self._rate.cell)
        kl_limit = KL_MARGIN * (settings.target_kl or math.inf)
        graph.call(losses.keep_terms, terms, self._history, dealer.dealt, kl_limit)
        graph.backward()
        optimizers.step(graph, arrays_of(self.optimizer), settings.optimizer, self._rate, settings.max_gradient_norm)
        graph.finish()

    def _record_distribution(self, actor: KernelOps, features: Value) -> tuple[Value, Value]:
        """The log-probability of each factor of the action that was taken, and each factor's entropy."""
        graph, dealer, actions = self._graph, self._dealer, self.spec.actions
        mean, log_std, logits = heads(actor, features, self.actor.widths, self._policy.config, through_noise=False)
        factors = []
        if actions.continuous:
            factors.append(gaussian(graph, mean, log_std, dealer.column("samples", actions.continuous)))
        taken = one_hots(graph, dealer.column("chosen", len(actions.branches)), actions.branch_slices, 1.0)
        branches = categoricals(graph, logits, dealer.column("mask", actions.choices), actions.branches)
        for branch, choices in zip(branches, actions.branch_slices, strict=True):
            factors.append((expected(graph, branch.log_probs, taken.detached(choices)), branch.entropy))
        log_probs, entropies = zip(*factors, strict=True)
        return concat(graph, log_probs), concat(graph, entropies)

    def _record_policy_loss(self, actor: KernelOps, features: Value, terms: Array) -> None:
        graph, dealer, settings = self._graph, self._dealer, self.settings
        log_probs, entropies = self._record_distribution(actor, features)
        advantages = dealer.column("advantages", 1).data[0]
        if settings.normalize_advantages == "batch":
            graph.call(losses.standardize_advantages, advantages, dealer.size)
        old = dealer.column("log_prob", len(log_probs))
        joined = len(log_probs) if settings.ratio == "joint" else 1
        given = log_probs.data, old.data, advantages, joined, self._clip_range, LARGEST_LOG_RATIO
        graph.call(losses.clipped_surrogate, *given, graph.new_gradient(log_probs), terms, dealer.size)
        shares = np.ones(len(entropies))
        shares[: self.spec.actions.continuous] = self._entropy_share
        gradient = graph.new_gradient(entropies)
        graph.call(losses.entropy_bonus, entropies.data, shares, self._entropy_weight, gradient, terms, dealer.size)

    def _record_value_loss(self, values: Value, terms: Array) -> None:
        graph, dealer, settings = self._graph, self._dealer, self.settings
        returns, old = (dealer.column(name, self.signal_count).data for name in ("returns", "values"))
        given = values.data, returns, old, float(settings.value_clip_range or math.inf), float(settings.value_weight)
        graph.call(losses.value_error, *given, graph.new_gradient(values), terms, dealer.size)

    def _descend(self, samples: Samples, rollout: RolloutData) -> dict[str, float]:
        dealt = self._minibatches.dealt(rollout)
        sizes = np.array([len(each) for each in dealt], np.int64)
        if sizes.max() > self._most:
            self._most = int(sizes.max())
            self._record_program()
        self._rate.set(self.learning_rate)
        self._clip_range.set(self.clip_range)
        self._entropy_weight.set(self.entropy_weight)
        tables, history = self._tables(samples, rollout), []
        at_once = self._minibatches_in_a_run()
        for start in range(0, len(dealt), at_once):
            group = dealt[start : start + at_once]
            terms = np.zeros((len(group), losses.TERMS))
            self._history.set(terms)
            self._load(group, tables, rollout)
            stopped = self._graph.run(len(group))
            self._dealer.unload()
            history.append(terms[: self._dealer.dealt.cell[0]])
            if stopped:
                break
        if self.settings.adaptive_kl:
            self.rate_schedule.chosen = float(self._rate.cell[0])
        return self._metrics_of(np.concatenate(history), sizes)

    def _minibatches_in_a_run(self) -> int:
        """Usually more than an update has."""
        transitions = _LONGEST_RUN // len(self.optimizer.weights)
        if not self._minibatches.fits_at_once:
            transitions = min(transitions, self._minibatches.rows_at_once // _COPIES)
        return max(transitions // self._most, 1)

    def _load(self, dealt: list[Array], tables: dict[str, Array], rollout: RolloutData) -> None:
        order, rows = np.concatenate(dealt, dtype=np.int64), rollout.source
        if not self._minibatches.fits_at_once:
            tables = {name: table[order] for name, table in tables.items()}
            order, rows = np.arange(len(order), dtype=np.int64), rows[order]
        ends = np.cumsum([len(each) for each in dealt], dtype=np.int64)
        if not self._minibatches.converts_once:
            tables = tables | {"inputs": self._minibatches.flat(rollout, rows)}
        self._dealer.load(order, ends, tables)

    def _tables(self, samples: Samples, rollout: RolloutData) -> dict[str, Array]:
        tables = {name: column.numpy() for name, column in samples._asdict().items()}
        if self._policy.config.memory:
            assert isinstance(self._estimator, StateValues)
            tables["first"] = self._minibatches.sequence_starts(rollout)
            tables["memory"] = rollout.observations[-1][rollout.source]
            tables["critic_memory"] = self._estimator.memories(rollout)
        return tables

    def _metrics_of(self, history: Array, sizes: Array) -> dict[str, float]:
        policy, kl, clipped, value, entropy = history.T
        total = policy + self.settings.value_weight * value - self.entropy_weight * entropy
        shares = sizes[: len(history)] / sizes[: len(history)].sum()
        return {
            "Losses/Total Loss": float(total.mean()),
            "Losses/Policy Loss": float(np.abs(policy).mean()),
            "Losses/Value Loss": float(shares @ value),
            "Policy/Entropy": float(shares @ entropy),
            "Policy/Approximate KL": float(shares @ kl),
            "Policy/Clip Fraction": float(shares @ clipped),
        }
