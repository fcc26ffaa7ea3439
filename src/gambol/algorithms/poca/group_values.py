"""POCA's critic over a rollout: the value of each agent's group, and the agent's counterfactual baseline."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gambol.algorithms.on_policy.values import Estimates, rows_at_once
from gambol.algorithms.poca.objective import baseline_entries
from gambol.algorithms.poca.settings import PocaConfig
from gambol.buffers.groups import NOBODY
from gambol.buffers.rollout import RolloutData
from gambol.buffers.sequences import deal
from gambol.core.types import Array, State
from gambol.networks.group_critic import GroupCritic, MemberSets
from gambol.networks.inputs import Inputs
from gambol.policy.actions import flat_actions, unit_actions
from gambol.policy.policy import Policy


class GroupInputs(NamedTuple):
    """The sets for B rows: their V distinct moments, and then a baseline for each row.

    Attributes:
        moments: [B] which of the V each row has.
        baselines: [B, signals] as they stood before the update.
    """

    sets: MemberSets
    moments: Tensor
    baselines: Tensor | None = None


class GroupValues:
    """An agent that leaves its group is credited with the value of those who play on."""

    grouped = True

    def __init__(self, policy: Policy, config: PocaConfig, signals: int, rng: np.random.Generator) -> None:
        self._policy, self._config = policy, config
        self.critic = GroupCritic(policy.view.sensors, policy.spec.actions, signals, policy.config, rng)

    def rewarded(self, rollout: RolloutData) -> RolloutData:
        assert rollout.groups
        return rollout._replace(reward=rollout.groups.reward) if self._config.share_rewards else rollout

    def estimate(self, rollout: RolloutData) -> Estimates:
        assert rollout.groups
        company, source = rollout.groups.company, rollout.source
        self._actions = flat_actions(unit_actions(rollout.groups.decisions, self._policy), self._policy.spec.actions)
        rows = np.union1d(source, source + 1)
        rows = rows[np.argsort(company.moments[rows], kind="stable")]
        size = max(rows_at_once(self._policy) // company.members.shape[1], 1)
        parts = []
        for chunk in np.split(rows, range(size, len(rows), size)):
            parts.append(torch.stack(self.values_and_baselines(self._inputs_for(rollout, chunk))))
        found = torch.cat(parts, 1).cpu().numpy()
        values, baselines = np.zeros((2, len(company.moments), found.shape[2]), np.float32)
        values[rows], baselines[rows] = found
        self._baselines = baselines[source]
        over = rollout.terminated & ~company.playing[company.moments[source + 1]]
        return Estimates(values[source], values[source + 1], over, self._baselines)

    def deal(self, rollout: RolloutData, size: int, rng: np.random.Generator) -> Iterator[Array]:
        """Group-mates go into the same minibatch, where they share most of the work."""
        assert rollout.groups
        moments = rollout.groups.company.moments[rollout.source]
        order = np.argsort(moments, kind="stable")
        return (order[part] for part in deal(np.diff(moments[order], prepend=-1) > 0, size, rng))

    def inputs(self, rollout: RolloutData, chosen: Array, first: Array, actors: Inputs) -> GroupInputs:
        return self._inputs_for(rollout, rollout.source[chosen])._replace(
            baselines=self._policy.tensor(self._baselines[chosen])
        )

    def _inputs_for(self, rollout: RolloutData, rows: Array) -> GroupInputs:
        assert rollout.groups
        company, tensor = rollout.groups.company, self._policy.tensor
        moments, own_moment = np.unique(company.moments[rows], return_inverse=True)
        members = company.members[moments]
        present = members != NOBODY
        used = np.unique(members[present])
        entries = np.searchsorted(used, members)
        with_actions = baseline_entries(entries[own_moment], members[own_moment], rows, len(used))
        sets = MemberSets(
            self._policy.inputs([each[used] for each in rollout.observations]),
            tensor(self._actions[used]),
            tensor(np.concatenate([entries, with_actions])),
            tensor(np.concatenate([present, present[own_moment]], dtype=np.float32)),
        )
        return GroupInputs(sets, tensor(own_moment))

    def values_and_baselines(self, inputs: GroupInputs) -> tuple[Tensor, Tensor]:
        """Both [B, signals]."""
        outputs = self.critic.forward(inputs.sets)
        return outputs[inputs.moments], outputs[-len(inputs.moments) :]

    def values(self, inputs: GroupInputs) -> Tensor:
        return self.values_and_baselines(inputs)[0]

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        """Nothing lasts from one update to the next but the critic."""
