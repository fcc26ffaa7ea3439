"""What makes PPO into MA-POCA (Cohen et al. 2022): returns that belong to a group, and a baseline for each member.

An agent that leaves is credited with the value of those who play on. Its advantage is the group's return, less what
the group could expect knowing every action but its own.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gambol.algorithms.losses import value_loss
from gambol.algorithms.on_policy.values import Estimates, Samples, ValueTerms, rows_at_once
from gambol.buffers.groups import NOBODY
from gambol.buffers.rollout import RolloutData
from gambol.buffers.sequences import deal
from gambol.config.learners import PocaConfig
from gambol.core.types import Array, State
from gambol.networks.autograd import traced
from gambol.networks.group_critic import GroupCritic, MemberSets
from gambol.networks.inputs import Inputs
from gambol.policy.demonstrations import flat_actions, unit_actions
from gambol.policy.policy import Policy


class Asked(NamedTuple):
    """The sets for B rows: their V distinct moments, and then a baseline for each row.

    Attributes:
        moments: [B] which of the V each row has.
        baselines: [B, signals] as they stood before the update.
    """

    sets: MemberSets
    moments: Tensor
    baselines: Tensor | None = None


class GroupValues:
    def __init__(self, policy: Policy, config: PocaConfig, signals: int, rng: np.random.Generator) -> None:
        self._policy, self._config = policy, config
        self.critic = GroupCritic(policy.view.sensors, policy.spec.actions, signals, policy.config, rng)

    def rewarded(self, batch: RolloutData) -> RolloutData:
        assert batch.groups
        return batch._replace(reward=batch.groups.reward) if self._config.share_rewards else batch

    def appraise(self, batch: RolloutData) -> Estimates:
        assert batch.groups
        company, source = batch.groups.company, batch.source
        self._actions = flat_actions(unit_actions(batch.groups.decisions, self._policy), self._policy.spec.actions)
        rows = np.union1d(source, source + 1)
        rows = rows[np.argsort(company.moments[rows], kind="stable")]
        size = max(rows_at_once(self._policy) // company.members.shape[1], 1)
        parts = []
        for chunk in np.split(rows, range(size, len(rows), size)):
            asked = self._ask(batch, chunk)
            parts.append(torch.stack(self._split(self.critic.forward(asked.sets), asked)))
        found = torch.cat(parts, 1).cpu().numpy()
        values, baselines = np.zeros((2, len(company.moments), found.shape[2]), np.float32)
        values[rows], baselines[rows] = found
        self._baselines = baselines[source]
        over = batch.terminated & ~company.playing[company.moments[source + 1]]
        return Estimates(values[source], values[source + 1], over, self._baselines)

    def deal(self, batch: RolloutData, size: int, rng: np.random.Generator) -> Iterator[Array]:
        """Group-mates go into the same minibatch, where they share most of the work."""
        assert batch.groups
        moments = batch.groups.company.moments[batch.source]
        order = np.argsort(moments, kind="stable")
        return (order[part] for part in deal(np.diff(moments[order], prepend=-1) > 0, size, rng))

    def inputs(self, batch: RolloutData, chosen: Array, first: Array, actors: Inputs) -> Asked:
        return self._ask(batch, batch.source[chosen])._replace(baselines=self._policy.tensor(self._baselines[chosen]))

    def _ask(self, batch: RolloutData, rows: Array) -> Asked:
        assert batch.groups
        company, tensor = batch.groups.company, self._policy.tensor
        moments, own_moment = np.unique(company.moments[rows], return_inverse=True)
        members = company.members[moments]
        present = members != NOBODY
        used = np.unique(members[present])
        entries = np.searchsorted(used, members)
        with_actions = entries[own_moment] + len(used) * (members[own_moment] != rows[:, None])
        sets = MemberSets(
            self._policy.inputs([each[used] for each in batch.observations]),
            tensor(self._actions[used]),
            tensor(np.concatenate([entries, with_actions])),
            tensor(np.concatenate([present, present[own_moment]], dtype=np.float32)),
        )
        return Asked(sets, tensor(own_moment))

    @staticmethod
    def _split(outputs: Tensor, asked: Asked) -> tuple[Tensor, Tensor]:
        return outputs[asked.moments], outputs[-len(asked.moments) :]

    def differentiate(self, asked: Asked, features: Tensor, data: Samples, clip_range: float) -> ValueTerms:
        config = self._config
        assert asked.baselines is not None
        parameters = [each for each in self.critic.parameters() if each.requires_grad]
        outputs, backward = traced(lambda _: self.critic.forward(asked.sets), features, parameters, to_input=False)
        values, baselines = self._split(outputs, asked)
        value = value_loss(values, data.returns, data.values, config.value_clip_range)
        baseline = value_loss(baselines, data.returns, asked.baselines, clip_range if config.clip_baseline else None)
        gradient = torch.zeros_like(outputs).index_add_(0, asked.moments, value.gradient)
        gradient[-len(values) :] = baseline.gradient * config.baseline_weight
        backward(gradient.mul_(config.value_weight / values.numel()))
        return ValueTerms(value.terms, baseline.terms, None)

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        """Nothing lasts from one update to the next but the critic."""
