"""Acting in training as one program of kernels. For a few agents, NumPy's cost per call is most of a tick."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gambol.algorithms.kernel_views import for_actor, gather_inputs, ops_for
from gambol.core.steps import Rows
from gambol.core.types import Array
from gambol.kernels import acting
from gambol.kernels.actor import Heads, heads
from gambol.kernels.arguments import Variable
from gambol.kernels.graph import Graph, Value
from gambol.kernels.linear import mix
from gambol.kernels.minibatches import gather
from gambol.kernels.program import Program
from gambol.layers.dense import body_layers
from gambol.policy.normalizer import Moments
from gambol.policy.policy import Policy

_FEWEST_ROWS = 8
_MOMENTS_ROWS, _MOMENTS_VALUES = 1024, 2**20  # Past both, NumPy's cost for each call and each row no longer matters.


class Acted(NamedTuple):
    """A row for each agent. `samples` to `logits` are those of `Decision.record`.

    Attributes:
        scaled: [B, n] the continuous actions in the task's units.
        unit: [B, n] the same before they are scaled, but after any tanh.
        memory: [B, size] the LSTM's next state.
    """

    scaled: Array
    unit: Array
    samples: Array
    chosen: Array
    mean: Array
    log_std: Array
    logits: Array
    memory: Array


class _ActingProgram:
    """For up to `most` agents. `epsilon` makes it epsilon-greedy, and otherwise any `rng` samples."""

    def __init__(self, policy: Policy, rng: np.random.Generator | None, epsilon: Variable | None, most: int) -> None:
        actions, memory = policy.spec.actions, policy.config.memory
        self.most, self._policy = most, policy
        self._graph, self._size = Graph(), Variable(0)
        self._observations = [np.zeros((most, *sensor.shape), sensor.dtype) for sensor in policy.view.sensors]
        if memory:
            self._observations.append(np.zeros((most, memory.size), np.float32))
        self._mask, self._is_masked = np.ones((most, actions.choices), bool), False
        n = actions.continuous
        self._acted = Acted(
            **{name: np.zeros((most, n), np.float32) for name in ("scaled", "unit", "samples", "mean", "log_std")},
            chosen=np.zeros((most, len(actions.branches)), np.int64),
            logits=np.zeros((most, actions.choices), np.float32),
            memory=np.zeros((most, memory.size if memory else 0), np.float32),
        )
        self._views: dict[int, tuple[list[Array], Acted]] = {}
        outputs = self._record_network()
        if n:
            self._record_continuous(outputs, rng)
        if actions.branches:
            self._record_discrete(outputs.logits, rng, epsilon)
        self._graph.finish()

    def _record_network(self) -> Heads:
        policy, graph, config = self._policy, self._graph, self._policy.config
        agents, ops = np.arange(self.most, dtype=np.int64), ops_for(graph, policy.actor)
        inputs = gather_inputs(graph, policy, self._observations, agents, self._size)
        features = for_actor(graph, policy, inputs)
        if not config.remembers_first:
            features = body_layers(ops, features, len(config.hidden), config)
        if config.memory:
            memory = graph.zeros(config.memory.size, self._size, self.most)
            graph.call(gather, self._observations[-1], agents, memory.data, self._size)
            features, memory = ops.lstm(features, memory, "lstm")
            self._to_rows(memory, self._acted.memory)
        if config.remembers_first:
            features = body_layers(ops, features, len(config.hidden), config)
        outputs = heads(ops, features, policy.actor.widths, config)
        fold = policy.actor.fold
        return outputs if fold is None else outputs._replace(logits=mix(graph, outputs.logits, fold.numpy().T))

    def _to_rows(self, value: Value, out: Array) -> None:
        self._graph.call(acting.to_rows, value.data, out, self._size)

    def _record_continuous(self, outputs: Heads, rng: np.random.Generator | None) -> None:
        graph, acted, size = self._graph, self._acted, self._size
        self._to_rows(outputs.mean, acted.mean)
        self._to_rows(outputs.mean, acted.samples)
        if len(outputs.log_std):
            self._to_rows(outputs.log_std, acted.log_std)
            if rng is not None:
                graph.call(acting.add_gaussian_noise, rng, acted.log_std, acted.samples, size)
        squash, scale = self._policy.config.squash, np.stack(self._policy.scale)
        graph.call(acting.to_task_units, acted.samples, squash, scale, acted.unit, acted.scaled, size)

    def _record_discrete(self, logits: Value, rng: np.random.Generator | None, epsilon: Variable | None) -> None:
        graph, acted, size = self._graph, self._acted, self._size
        scores = np.zeros_like(acted.logits)
        self._to_rows(logits, acted.logits)
        self._to_rows(logits, scores)
        if rng is not None and epsilon is not None:
            graph.call(acting.explore_uniformly, rng, epsilon, np.zeros(self.most, bool), scores, size)
        elif rng is not None:
            graph.call(acting.add_gumbel_noise, rng, scores, size)
        ends = np.cumsum(self._policy.spec.actions.branches, dtype=np.int64)
        graph.call(acting.choose_best, scores, self._mask, ends, acted.chosen, size)

    def run(self, rows: Rows) -> Acted:
        count = len(rows.ids)
        if count not in self._views:
            self._views[count] = (
                [each[:count] for each in self._observations],
                Acted(*(each[:count] for each in self._acted)),
            )
        observations, acted = self._views[count]
        for index, own in enumerate(observations):
            own[...] = rows.observations[index]
        if rows.mask is not None:
            self._mask[:count] = rows.mask
            self._is_masked = True
        elif self._is_masked:
            self._mask.fill(True)
            self._is_masked = False
        self._size.cell[0] = count
        self._graph.run()
        return acted


class KernelActing:
    """For a behaviour's policy, and for its frozen copy if it is threaded."""

    def __init__(self, epsilon: Variable | None = None) -> None:
        self._epsilon = epsilon
        self._programs: dict[tuple[Policy, np.random.Generator | None], _ActingProgram] = {}

    def act(self, policy: Policy, rows: Rows, rng: np.random.Generator | None) -> Acted:
        """The arrays are overwritten by the next call."""
        program = self._programs.get((policy, rng))
        if program is None or program.most < len(rows.ids):
            most = max(len(rows.ids), 2 * program.most if program else _FEWEST_ROWS)
            program = self._programs[policy, rng] = _ActingProgram(policy, rng, self._epsilon, most)
        return program.run(rows)


def update_normalizers_with_kernels(policy: Policy) -> None:
    """From now on."""
    if policy.normalizers:
        policy.update_normalizers = _KernelMoments(policy.normalizers).update


class _KernelMoments:
    def __init__(self, normalizers: dict[int, Moments]) -> None:
        self._normalizers = normalizers
        widest = max(len(each.mean) for each in normalizers.values())
        self._most = max(_MOMENTS_ROWS, _MOMENTS_VALUES // max(widest, 1))
        self._rows = {index: np.zeros((self._most, len(each.mean)), np.float32) for index, each in normalizers.items()}
        self._counts = {index: Variable(0) for index in normalizers}
        self._size = Variable(0)

    @cached_property
    def _program(self) -> Program:
        program = Program()
        for index, moments in self._normalizers.items():
            arrays = moments.mean, moments.squares, moments.shift, moments.spread
            given = self._rows[index], self._counts[index], moments.least_variance
            program.call(acting.update_moments, *given, *arrays, self._size)
        program.finish()
        return program

    def update(self, observations: Sequence[Array]) -> None:
        size = len(observations[0])
        if not 0 < size <= self._most:
            for index, moments in self._normalizers.items():
                moments.update(observations[index])
            return
        for index, moments in self._normalizers.items():
            self._rows[index][:size] = observations[index]
            moments.count += size
            self._counts[index].cell[0] = moments.count
        self._size.cell[0] = size
        self._program.run()
