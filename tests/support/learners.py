"""Learners and reward signals by themselves, with no run around them."""

import numpy as np

from gambol.algorithms.building import build_learner
from gambol.algorithms.learner import LearnerSetup
from gambol.buffers.episodes import EpisodeTracker
from gambol.config.layers import setting_layer, stack
from gambol.config.rewards import REWARD_SIGNALS
from gambol.config.schema import Config
from gambol.core.specs import ActionSpec, BehaviorSpec, SensorSpec
from gambol.core.steps import Rows, Steps
from gambol.policy.agent_memory import AgentMemory
from gambol.policy.policy import Policy
from gambol.rewards.signal import SignalSetup


def spec_of(continuous, branches=()):
    return BehaviorSpec((SensorSpec("x", (4,)),), ActionSpec.unit(continuous, branches))


def behavior_of(algo, settings):
    """`settings` has dotted keys."""
    layers = [setting_layer(key, value, "test") for key, value in {"algo": algo, **dict(settings)}.items()]
    return Config.model_validate(stack(layers).data).behavior("p")


def build(algo, spec, settings=(), *, name="p", threads=1):
    """A policy and its learner."""
    behavior = behavior_of(algo, settings)
    value_sets = len(behavior.rewards.signals) if behavior.learner.policy_holds_values else 1
    policy = Policy(name, spec, behavior.network, signals=value_sets)
    return policy, build_learner(LearnerSetup(policy, behavior, None, 0, threads))[0]


def build_signal(name, policy, **settings):
    kind = REWARD_SIGNALS.find(name)
    return kind.create(SignalSetup(name, kind.Settings(**settings), policy, 0))


def train_on_noise(policy, learner, ticks, *, spread=1, reward_scale=1):
    """Two groups of three agents, with random observations, masks, rewards and ends. Returns each update's metrics."""
    rng, acting, ids = np.random.default_rng(1), np.random.default_rng(2), np.arange(6)
    tracker, memory, actions, measured = EpisodeTracker(), AgentMemory(policy.view), policy.spec.actions, []

    def rows():
        mask = rng.random((6, actions.choices)) < 0.7
        for choices in actions.branch_slices:
            mask[ids, rng.integers(choices.start, choices.stop, 6)] = True
        seen, (own, shared) = rng.standard_normal((6, 4), np.float32), rng.standard_normal((2, 6), np.float32)
        seen, own, shared = seen * spread, own * reward_scale, shared * reward_scale
        parts = np.split(seen, np.cumsum([sensor.size for sensor in policy.spec.sensors])[:-1], axis=1)
        return Rows(ids, tuple(parts), own, rng.random(6) < 0.3, mask, group=ids // 3 + 1, group_reward=shared)

    for number in range(ticks):
        tick = memory.see_tick(tracker.observe(Steps(rows().select(rng.random(6) < 0.2), rows())))
        learner.observe(tick)
        measured.append(learner.learn(number / ticks)[1])
        decision = learner.act(tick.turn, number / ticks, acting)
        memory.remember(tick.slots, tick.deciding.observations, decision.actions, decision.memory)
    return [each for each in measured if each]
