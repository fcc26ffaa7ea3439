"""Putting together the learner that a behaviour's settings describe, or refusing one that cannot work."""

import contextlib
import logging
from pathlib import Path

import psutil

from gambol.config.behavior import BehaviorConfig
from gambol.config.learners import ActorCriticConfig, ArsConfig, DqnConfig, OffPolicyConfig, PpoConfig
from gambol.core.errors import InputError
from gambol.core.world import GoalDirected, World
from gambol.experience.hindsight import INDEX_BYTES, Hindsight
from gambol.experience.replay import Replay, row_bytes, unstacked
from gambol.learning.actor_critic import ActorCritic
from gambol.learning.ars import Ars
from gambol.learning.dqn import Dqn
from gambol.learning.learner import Learner
from gambol.learning.off_policy import Method, OffPolicy
from gambol.learning.ppo import Ppo
from gambol.learning.signals import build_signals
from gambol.networks.policy import Policy

log = logging.getLogger(__name__)

_WORTH_SAYING = 256 << 20  # Bytes of replay.


def build_learner(policy: Policy, settings: BehaviorConfig, world: World, seed: int) -> Learner:
    config, signals = settings.learner, build_signals(settings.rewards)
    assert settings.rewards.extrinsic, "require_supported comes first"
    if isinstance(config, PpoConfig):
        return Ppo(policy, config, signals, seed)
    if isinstance(config, ArsConfig):
        return Ars(policy, config, settings.rewards.extrinsic.strength, seed)
    method: Method
    if isinstance(config, DqnConfig):
        method = Dqn(policy, config, settings.rewards.extrinsic.gamma)
    else:
        assert isinstance(config, ActorCriticConfig)
        method = ActorCritic(policy, config, {name: signal.gamma for name, signal in signals.items()}, seed)
    replay = _replay(policy, config, settings.steps)
    if not config.save_replay_buffer:
        log.warning(f"Behavior {policy.name!r} has save_replay_buffer off, so a resume must gather a new replay.")
    hindsight = None
    if relabel := config.hindsight:
        if not isinstance(world, GoalDirected):
            raise InputError(
                f"Behavior {policy.name!r} has learner.hindsight, which needs a task that can judge other goals: "
                "a Gymnasium task with compute_reward, or arena/BitFlip. Remove it."
            )
        hindsight = Hindsight(replay, world.goals(), relabel.strategy, relabel.goals, online=relabel.online)
    return OffPolicy(policy, config, method, signals, replay, hindsight, seed)


def free_memory() -> int:
    """Bytes, within a container's limit if there is one."""
    free: int = psutil.virtual_memory().available
    with contextlib.suppress(OSError, ValueError):
        return min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()) - int(psutil.Process().memory_info().rss))
    return free


def _replay(policy: Policy, config: OffPolicyConfig, steps: int) -> Replay:
    rows = min(config.buffer_size, 2 * steps)  # At worst every step ends an episode, and takes two.
    each = row_bytes(unstacked(policy.view.spec, policy.view.frames)) + INDEX_BYTES * bool(config.hindsight)
    needed, free = rows * each, free_memory()
    if needed > 0.9 * free:
        raise InputError(
            f"The replay of behavior {policy.name!r} needs {needed / 1e9:,.1f} GB ({rows:,} rows of {each:,} bytes), "
            f"and {free / 1e9:,.1f} GB of memory is free. Lower learner.buffer_size to {free // 2 // each:,} or less."
        )
    if needed > _WORTH_SAYING:
        disk = ", and as much disk, plus what older checkpoints still hold" if config.save_replay_buffer else ""
        log.info(f"The replay of {policy.name} will take up to {needed / 1e9:,.1f} GB of memory{disk}.")
    return Replay(policy.view.spec, rows, policy.view.frames)
