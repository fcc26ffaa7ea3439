"""Putting together the learner that a behaviour's settings describe, or refusing one that cannot work."""

import contextlib
import logging
from pathlib import Path

import psutil

from gambol.algorithms.ars.learner import Ars
from gambol.algorithms.bc.cloning import Cloner
from gambol.algorithms.bc.learner import Offline, Student
from gambol.algorithms.compiling import Compiler
from gambol.algorithms.dqn.learner import Dqn
from gambol.algorithms.learner import Learner
from gambol.algorithms.off_policy.driver import Method, OffPolicy
from gambol.algorithms.ppo.learner import Ppo
from gambol.algorithms.sac.learner import ActorCritic
from gambol.algorithms.threaded import Background
from gambol.buffers.demonstrations import reading
from gambol.buffers.demonstrations.data import Demonstrations
from gambol.buffers.hindsight import INDEX_BYTES, Hindsight
from gambol.buffers.replay import Replay, row_bytes, unstacked
from gambol.config.behavior import BehaviorConfig
from gambol.config.learners import ActorCriticConfig, ArsConfig, BcConfig, DqnConfig, OffPolicyConfig, PpoConfig
from gambol.config.rewards import RewardsConfig
from gambol.core.errors import InputError
from gambol.core.world import GoalDirected, Goals, World
from gambol.policy.demonstrations import as_moves, in_view, seed_replay
from gambol.policy.policy import Policy
from gambol.rewards.curiosity import Curiosity, Rnd
from gambol.rewards.extrinsic import Extrinsic
from gambol.rewards.gail import Gail
from gambol.rewards.signal import RewardSignal

log = logging.getLogger(__name__)

_REPLAY_LAG = 64  # Steps.
_WORTH_SAYING = 256 << 20  # Bytes of replay.


def demonstrations_for(policy: Policy, path: str) -> Demonstrations:
    return in_view(reading.read(path), policy)


def _signals(policy: Policy, config: RewardsConfig, seed: int) -> dict[str, RewardSignal]:
    signals: dict[str, RewardSignal] = {"extrinsic": Extrinsic(config.extrinsic)} if config.extrinsic else {}
    if config.curiosity:
        signals["curiosity"] = Curiosity(policy, config.curiosity, seed)
    if config.rnd:
        signals["rnd"] = Rnd(policy, config.rnd, seed)
    if config.gail:
        signals["gail"] = Gail(policy, config.gail, as_moves(demonstrations_for(policy, config.gail.demo_path)), seed)
    return signals


def build_cloner(policy: Policy, settings: BehaviorConfig, learner: Learner, seed: int) -> Cloner | None:
    if settings.cloning is None:
        return None
    assert isinstance(learner, Ppo | OffPolicy) and isinstance(settings.learner, PpoConfig | OffPolicyConfig)
    optimizer = learner.optimizer if isinstance(learner, Ppo) else learner.method.optimizer
    data, size = demonstrations_for(policy, settings.cloning.demo_path), settings.learner.batch_size or 128
    config = settings.cloning
    if config.samples_per_update is None and isinstance(learner, OffPolicy):  # It updates at every step.
        config = config.model_copy(update={"samples_per_update": config.batch_size or size})
    return Cloner(policy, config, data, optimizer, settings.learner.learning_rate, size, seed)


def build_background(policy: Policy, settings: BehaviorConfig, learner: Learner) -> Background | None:
    if not settings.threaded:
        return None
    assert isinstance(learner, Ppo | OffPolicy)
    usual = max(settings.learner.buffer_size // 2, 1) if isinstance(settings.learner, PpoConfig) else _REPLAY_LAG
    return Background(learner, policy, settings.policy_lag or usual)


def build_learner(policy: Policy, settings: BehaviorConfig, world: World, seed: int) -> Learner:
    config, signals = settings.learner, _signals(policy, settings.rewards, seed)
    compiler = Compiler(policy.name) if settings.compile else None
    if isinstance(config, PpoConfig):
        return Ppo(policy, config, signals, seed, compiler)
    if isinstance(config, ArsConfig):
        assert settings.rewards.extrinsic, "it can have no other signal"
        return Ars(policy, config, settings.rewards.extrinsic.strength, seed)
    if isinstance(config, BcConfig):
        if config.demo_path:
            return Offline(policy, config, demonstrations_for(policy, config.demo_path), settings.steps, seed)
        return Student(policy, config, _replay(policy, config.buffer_size), seed)
    assert isinstance(config, DqnConfig | ActorCriticConfig)
    gammas = {name: signal.gamma for name, signal in signals.items()}
    method: Method = (
        Dqn(policy, config, gammas, compiler)
        if isinstance(config, DqnConfig)
        else ActorCritic(policy, config, gammas, seed, compiler)
    )
    seeds = demonstrations_for(policy, config.demo_path) if config.demo_path else None
    # At worst every step ends an episode, and takes two rows.
    rows = min(config.buffer_size, 2 * settings.steps + (len(seeds.masks) if seeds else 0))
    goals = _goals(policy, world) if config.hindsight else None
    replay = _replay(policy, rows, goals)
    if seeds:
        seed_replay(replay, seeds)
        policy.update_normalizers(seeds.observations)
    if not config.save_replay_buffer:
        log.warning(f"Behavior {policy.name!r} has save_replay_buffer off, so a resume must gather a new replay.")
    hindsight = None
    if goals and (relabel := config.hindsight):
        hindsight = Hindsight(replay, goals, relabel.strategy, relabel.goals, online=relabel.online)
    return OffPolicy(policy, config, method, signals, replay, hindsight, seed)


def _goals(policy: Policy, world: World) -> Goals:
    if not isinstance(world, GoalDirected):
        raise InputError(
            f"Behavior {policy.name!r} has learner.hindsight, which needs a task that can judge other goals: "
            "a Gymnasium task with compute_reward, or arena/BitFlip. Remove it."
        )
    return world.goals()


def free_memory() -> int:
    """Bytes, within a container's limit if there is one."""
    free: int = psutil.virtual_memory().available
    with contextlib.suppress(OSError, ValueError):
        return min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()) - int(psutil.Process().memory_info().rss))
    return free


def _replay(policy: Policy, rows: int, goals: Goals | None = None) -> Replay:
    info_size = goals.info_size if goals else 0
    each = row_bytes(unstacked(policy.view.spec, policy.view.frames)) + (INDEX_BYTES + 4 * info_size if goals else 0)
    needed, free = rows * each, free_memory()
    if needed > 0.9 * free:
        raise InputError(
            f"The replay of behavior {policy.name!r} needs {needed / 1e9:,.1f} GB ({rows:,} rows of {each:,} bytes), "
            f"and {free / 1e9:,.1f} GB of memory is free. Lower learner.buffer_size to {free // 2 // each:,} or less."
        )
    if needed > _WORTH_SAYING:
        log.info(f"The replay of {policy.name} will take up to {needed / 1e9:,.1f} GB of memory, and of disk.")
    return Replay(policy.view.spec, rows, policy.view.frames, info_size)
