"""Demonstrations as a network sees them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from gambol.buffers.demonstrations.data import Demonstrations
from gambol.buffers.episodes import EpisodeTracker
from gambol.buffers.replay import Replay
from gambol.core.specs import ActionSpec
from gambol.core.steps import Actions
from gambol.core.types import Array
from gambol.policy.agent_memory import AgentMemory
from gambol.policy.policy import Policy
from gambol.rewards.signal import Transitions


def in_view(demonstrations: Demonstrations, policy: Policy) -> Demonstrations:
    """With the view's observations, whose memory is zero, and with continuous actions between -1 and 1."""
    data, view = demonstrations.fitted(policy.spec, f"behavior {policy.name!r}"), policy.view
    observations = data.observations
    if view.changes:
        observations = tuple(np.zeros((len(data.masks), *each.shape), each.dtype) for each in view.spec.sensors)
        agent_memory, starts = AgentMemory(view), np.cumsum(data.lengths + 1) - data.lengths - 1
        for age, (steps, actions) in enumerate(data.play()):
            for rows in (steps.ended, steps.deciding):
                seen = agent_memory.see(rows.observations, rows.ids, np.full(len(rows), age))
                for whole, part in zip(observations, seen, strict=True):
                    whole[starts[rows.ids] + age] = part
            agent_memory.remember(steps.deciding.ids, seen, actions, seen[-1])
    return replace(data, spec=view.spec, observations=observations, actions=in_unit_range(data.actions, policy))


def in_unit_range(actions: Actions, policy: Policy) -> Actions:
    scale = policy.view.unit_scale
    return Actions((actions.continuous.clip(scale.low, scale.high) - scale.offset) / scale.divisor, actions.discrete)


def as_moves(data: Demonstrations) -> Transitions:
    ended = data.last & data.terminated[data.episodes]
    return Transitions(
        data.observations, data.observations, data.rows, data.rows + 1, data.actions, ended, data.rewards
    )


def seed_replay(replay: Replay, data: Demonstrations) -> None:
    tracker = EpisodeTracker()
    for episodes in np.array_split(np.arange(len(data)), -(-len(data) // 16)):  # Few at once, as a small replay needs.
        for steps, actions in data.select(episodes).play():
            replay.observe(tick := tracker.observe(steps))
            replay.record(tick.slots, actions)


def unit_actions(decisions: Mapping[str, Array], policy: Policy) -> Actions:
    """What the world received for these recorded decisions, with continuous values between -1 and 1."""
    received = Actions(policy.scale.apply(policy.squashed(decisions["samples"])), decisions["chosen"])
    return in_unit_range(received, policy)


def flat_actions(actions: Actions, spec: ActionSpec) -> Array:
    """[B, n + choices], with each choice as a one-hot."""
    chosen = [each[:, None] == np.arange(size) for each, size in zip(actions.discrete.T, spec.branches, strict=True)]
    return np.concatenate([actions.continuous, *chosen], axis=1, dtype=np.float32)
