"""Converting demonstrations to a policy's network inputs and action range."""

from dataclasses import replace

import numpy as np

from gambol.buffers.demonstrations import reading
from gambol.buffers.demonstrations.data import Demonstrations
from gambol.policy.agent_memory import AgentMemory
from gambol.policy.policy import Policy


def in_view(demonstrations: Demonstrations, policy: Policy) -> Demonstrations:
    """With the view's observations, whose memory is zero, and with continuous actions between -1 and 1."""
    data = demonstrations.fitted(policy.spec, f"behavior {policy.name!r}")
    view = policy.view
    observations = data.observations
    if view.changes:
        observations = tuple(np.zeros((len(data.masks), *each.shape), each.dtype) for each in view.spec.sensors)
        agent_memory = AgentMemory(view)
        starts = np.cumsum(data.lengths + 1) - data.lengths - 1
        for age, (steps, actions) in enumerate(data.play()):
            for rows in (steps.ended, steps.deciding):
                seen = agent_memory.see(rows.observations, rows.ids, np.full(len(rows), age))
                for whole, part in zip(observations, seen, strict=True):
                    whole[starts[rows.ids] + age] = part
            agent_memory.remember(steps.deciding.ids, seen, actions, seen[-1])
    return replace(data, spec=view.spec, observations=observations, actions=policy.in_unit_range(data.actions))


def demonstrations_for(policy: Policy, path: str) -> Demonstrations:
    return in_view(reading.read(path), policy)
