"""Making a replay that fits in memory, with any demonstrations and hindsight."""

import contextlib
import logging
from pathlib import Path

import numpy as np
import psutil

from gambol.algorithms.learner import LearnerSetup
from gambol.buffers.demonstrations.data import Demonstrations
from gambol.buffers.episodes import EpisodeTracker
from gambol.buffers.hindsight import INDEX_BYTES, Hindsight
from gambol.buffers.replay import Replay, row_bytes, unstacked
from gambol.config.learners import OffPolicyConfig
from gambol.core.errors import InputError
from gambol.core.world import GoalDirected, Goals, World
from gambol.policy.demonstrations import demonstrations_for
from gambol.policy.policy import Policy

log = logging.getLogger(__name__)

_WORTH_SAYING = 256 << 20  # Bytes of replay.


def replay_for(setup: LearnerSetup, settings: OffPolicyConfig) -> tuple[Replay, Hindsight | None]:
    policy = setup.policy
    demonstrations = demonstrations_for(policy, settings.demo_path) if settings.demo_path else None
    most_rows = 2 * setup.behavior.steps  # At worst every step ends an episode, and takes two rows.
    if demonstrations:
        most_rows += len(demonstrations.masks)
    goals = _goals(policy, setup.world) if settings.hindsight else None
    replay = make_replay(policy, min(settings.buffer_size, most_rows), goals)
    if demonstrations:
        seed_replay(replay, demonstrations)
        policy.update_normalizers(demonstrations.observations)
    if not settings.save_replay_buffer:
        log.warning(f"Behavior {policy.name!r} has save_replay_buffer off, so a resume must gather a new replay.")
    relabel = settings.hindsight
    if not goals or not relabel:
        return replay, None
    return replay, Hindsight(replay, goals, relabel.strategy, relabel.goals, online=relabel.online)


def seed_replay(replay: Replay, data: Demonstrations) -> None:
    tracker = EpisodeTracker()
    for episodes in np.array_split(np.arange(len(data)), -(-len(data) // 16)):  # Few at once, as a small replay needs.
        for steps, actions in data.select(episodes).play():
            replay.observe(tick := tracker.observe(steps))
            replay.record(tick.slots, actions)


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


def make_replay(policy: Policy, rows: int, goals: Goals | None = None) -> Replay:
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
