"""Getting minibatches from a replay into a program of kernels. S counts the reward signals."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gambol.algorithms.kernel_views import gather_inputs
from gambol.algorithms.off_policy.minibatches import Minibatches
from gambol.buffers.episodes import TERMINATED
from gambol.buffers.replay import sensor_column
from gambol.config.learners import OffPolicyConfig
from gambol.core.types import Array
from gambol.kernels import minibatches as kernels
from gambol.kernels.graph import Graph, Value
from gambol.kernels.minibatches import Dealer
from gambol.kernels.program import Program
from gambol.policy.policy import Policy
from gambol.rewards.signal_set import SignalSet


class KernelBatch(NamedTuple):
    """The same as `Columns`, with a column for each transition."""

    inputs: Value
    next_inputs: Value
    mask: Value
    continuous: Value
    chosen: Value
    returns: Value
    discounts: Value
    next_mask: Value


def _widths(policy: Policy, signals: int) -> list[int]:
    inputs, actions = policy.view.size, policy.spec.actions
    return [inputs, inputs, actions.choices, actions.continuous, actions.choices, signals, signals, actions.choices]


class PreparedSource:
    """NumPy puts the transitions together first. That serves any replay: with hindsight, stacks or several steps."""

    def __init__(
        self,
        graph: Graph,
        size: int,
        policy: Policy,
        signals: SignalSet,
        minibatches: Minibatches,
        draw: Callable[[int], Array],
    ) -> None:
        self._size, self._minibatches, self._draw = size, minibatches, draw
        self._dealer = Dealer(graph, size)
        named = zip(KernelBatch._fields, _widths(policy, len(signals)), strict=True)
        self.batch = KernelBatch(*(self._dealer.column(name, width, size) for name, width in named))

    def load(self, count: int) -> int:
        """Draw this many minibatches for the next run, and say how many there are. An empty replay has none."""
        serials = self._draw(count * self._size)
        if len(serials):
            tables = {name: column.numpy() for name, column in self._minibatches.columns_at(serials)._asdict().items()}
            order = np.arange(len(serials), dtype=np.int64)
            self._dealer.load(order, order[:: self._size] + self._size, tables)
        return len(serials) // self._size

    def finish(self) -> None:
        """After that run."""


class DirectSource:
    """Kernels read the replay itself, with no NumPy calls. That serves single steps with plain rewards."""

    def __init__(self, graph: Graph, size: int, policy: Policy, signals: SignalSet, minibatches: Minibatches) -> None:
        self._graph, self._size, self._signals, self._minibatches = graph, size, signals, minibatches
        self._replay = replay = minibatches.replay
        self._serials = np.zeros(minibatches.together * size, np.int64)
        self._dealer = Dealer(graph, size)
        self._dealer.load(self._serials, np.arange(1, minibatches.together + 1, dtype=np.int64) * size, {})
        self._largest_reward = np.zeros(1)
        self._bounds = np.zeros(3, np.int64)
        self._drawing = Program()
        links = replay.columns["previous"], replay.columns["age"]
        self._drawing.call(kernels.draw_serials, minibatches.rng, *links, self._bounds, self._serials)
        self._drawing.finish()
        before, after = np.zeros((2, size), np.int64)
        graph.call(kernels.locate, self._dealer.rows, replay.columns["previous"], before, after)
        observations = [replay.columns[sensor_column(index)] for index in range(len(policy.view.sensors))]
        branches = policy.spec.actions.branch_slices
        self.batch = KernelBatch(
            gather_inputs(graph, policy, observations, before, size),
            gather_inputs(graph, policy, observations, after, size),
            self._column("mask", before),
            self._column("continuous", after),
            kernels.one_hots(graph, self._column("discrete", after), branches, 1 / max(len(branches), 1)),
            *self._returns(after),
            self._column("mask", after),
        )

    @staticmethod
    def serves(policy: Policy, signals: SignalSet, settings: OffPolicyConfig) -> bool:
        plain_reward = signals.extrinsic and not signals.intrinsic and not signals.extrinsic.settings.normalize
        is_uniform = not (settings.hindsight or settings.prioritized)
        return bool(plain_reward) and settings.n_steps == policy.config.stack == 1 and is_uniform

    def _zeros(self, features: int) -> Value:
        return self._graph.zeros(features, self._size, self._size)

    def _column(self, name: str, rows: Array) -> Value:
        table = self._replay.columns[name]
        value = self._zeros(table.shape[1])
        if len(value):
            self._graph.call(kernels.gather, table, rows, value.data, self._size)
        return value

    def _returns(self, rows: Array) -> tuple[Value, Value]:
        assert self._signals.extrinsic
        settings, columns = self._signals.extrinsic.settings, self._replay.columns
        terminal = TERMINATED if self._signals.episodic[0] else -1
        given = (
            columns["reward"],
            columns["ending"],
            rows,
            terminal,
            np.float32(settings.strength),
            np.float32(settings.gamma),
        )
        returns, discounts = self._zeros(1), self._zeros(1)
        self._graph.call(kernels.one_step_returns, *given, returns.data[0], discounts.data[0], self._largest_reward)
        return returns, discounts

    def load(self, count: int) -> int:
        """As `PreparedSource.load`."""
        replay, bounds = self._replay, self._bounds
        bounds[0], bounds[1], bounds[2] = replay.oldest, replay.total, count * self._size
        if self._drawing.run():
            serials = replay.draw_from_all(self._minibatches.rng, count * self._size)
            self._serials[: len(serials)] = serials
            count = len(serials) // self._size
        self._dealer.dealt.cell[0] = 0
        self._largest_reward[0] = self._signals.largest_reward
        return count

    def finish(self) -> None:
        self._signals.largest_reward = self._largest_reward.item()
