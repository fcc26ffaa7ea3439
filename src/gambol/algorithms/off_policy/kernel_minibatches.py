"""Getting minibatches from a replay into a program of kernels. S counts the reward signals."""

from typing import NamedTuple

import numpy as np

from gambol.algorithms.off_policy.minibatches import Minibatches
from gambol.buffers.replay import TERMINATED, Replay
from gambol.core.types import Array
from gambol.kernels import minibatches as kernels
from gambol.kernels.graph import Graph, Value
from gambol.kernels.minibatches import Dealer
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
    inputs, actions = sum(sensor.size for sensor in policy.view.sensors), policy.spec.actions
    return [inputs, inputs, actions.choices, actions.continuous, actions.choices, signals, signals, actions.choices]


class PreparedSource:
    """NumPy puts the transitions together first. That serves any replay: with hindsight, stacks or several steps."""

    def __init__(self, graph: Graph, size: int, policy: Policy, signals: SignalSet, minibatches: Minibatches) -> None:
        self._size, self._minibatches = size, minibatches
        self._dealer = Dealer(graph, size)
        named = zip(KernelBatch._fields, _widths(policy, len(signals)), strict=True)
        self.batch = KernelBatch(*(self._dealer.column(name, width, size) for name, width in named))

    def load(self, serials: Array) -> None:
        """Before a run, with the transitions of all its minibatches."""
        columns = self._minibatches.columns_at(serials)
        ends = np.arange(self._size, len(serials) + 1, self._size, dtype=np.int64)
        tables = {name: column.numpy() for name, column in columns._asdict().items()}
        self._dealer.load(np.arange(len(serials), dtype=np.int64), ends, tables)

    def finish(self) -> None:
        """After it."""


class DirectSource:
    """Kernels read the replay itself. That takes a tenth of the time, and serves single steps of plain observations."""

    def __init__(self, graph: Graph, size: int, most: int, policy: Policy, signals: SignalSet, replay: Replay) -> None:
        """`most` minibatches make a run."""
        self._graph, self._size, self._policy, self._signals, self._replay = graph, size, policy, signals, replay
        self._serials = np.zeros(most * size, np.int64)
        self._dealer = Dealer(graph, size)
        self._dealer.load(self._serials, np.arange(1, most + 1, dtype=np.int64) * size, {})
        self._largest_reward = np.zeros(1)
        self._statistics = {
            index: np.ones((2, policy.view.sensors[index].size), np.float32) for index in policy.normalizers
        }
        before, after = np.zeros((2, size), np.int64)
        graph.call(kernels.locate, self._dealer.rows, replay.columns["previous"], before, after)
        branches = policy.spec.actions.branch_slices
        self.batch = KernelBatch(
            self._inputs(before),
            self._inputs(after),
            self._column("mask", before),
            self._column("continuous", after),
            kernels.one_hots(graph, self._column("discrete", after), branches, 1 / max(len(branches), 1)),
            *self._returns(after),
            self._column("mask", after),
        )

    @staticmethod
    def serves(policy: Policy, signals: SignalSet, n_steps: int) -> bool:
        plain_reward = signals.extrinsic and not signals.intrinsic and not signals.extrinsic.settings.normalize
        plain_inputs = policy.config.stack == 1 and all(each.dtype == np.float32 for each in policy.view.sensors)
        return bool(n_steps == 1 and plain_reward and plain_inputs)

    def _gather(self, name: str, rows: Array, out: Array) -> None:
        if len(out):
            table = self._replay.columns[name]
            self._graph.call(kernels.gather, table.reshape(len(table), -1), rows, out, self._size)

    def _zeros(self, features: int) -> Value:
        return self._graph.zeros(features, self._size, self._size)

    def _column(self, name: str, rows: Array) -> Value:
        value = self._zeros(self._replay.columns[name].shape[1])
        self._gather(name, rows, value.data)
        return value

    def _inputs(self, rows: Array) -> Value:
        sizes = [sensor.size for sensor in self._policy.view.sensors]
        inputs, limit = self._zeros(sum(sizes)), np.float32(self._policy.config.normalize_limit)
        for index, part in enumerate(np.split(inputs.data, np.cumsum(sizes)[:-1])):
            self._gather(f"observation{index}", rows, part)
            if index in self._statistics:
                self._graph.call(kernels.standardize, part, *self._statistics[index], limit)
        return inputs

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

    def load(self, serials: Array) -> None:
        """Before a run, with the transitions of all its minibatches."""
        self._serials[: len(serials)] = serials
        self._dealer.dealt.set(0)
        self._largest_reward[0] = self._signals.largest_reward
        for index, statistics in self._statistics.items():
            moments = self._policy.normalizers[index]
            statistics[0], statistics[1] = moments.shift, moments.spread

    def finish(self) -> None:
        """After it."""
        self._signals.largest_reward = self._largest_reward.item()
