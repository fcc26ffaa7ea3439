"""Hindsight experience replay (Andrychowicz et al. 2017): what an agent achieved, replayed as if it were the goal."""

import logging

import numpy as np

from gambol.buffers.episodes import GOING, TERMINATED
from gambol.buffers.replay import NONE, Replay, ReplayRows, sensor_column
from gambol.core.types import Array, State
from gambol.core.world import Goals

log = logging.getLogger(__name__)

INDEX_BYTES = 28  # For each row of the replay.
_PATIENCE = 2000  # Draws in a row with nothing to relabel, before a warning.
_FURTHER_TRIES = (4, 16)  # Draws for each relabelled transition that is still missing.


def _fixed_draws(keys: Array) -> Array:
    """Numbers in [0, 1) that depend on nothing but their keys, by SplitMix64's mixing."""
    bits = (keys.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return (bits >> np.uint64(11)) / 2.0**53


class Hindsight:
    """Relabels transitions as they are drawn. Unfinished and partly overwritten episodes are not relabelled.

    Offline relabelling gives each transition `copies` fixed goals. They are worked out again from its serial
    number rather than stored, so it takes no more memory than online relabelling.

    Attributes:
        share: how much of the last draw was relabelled.
    """

    def __init__(self, replay: Replay, goals: Goals, strategy: str, copies: int, *, online: bool) -> None:
        self._replay = replay
        self.goals = goals
        self._strategy = strategy
        self._copies = copies
        self._online = online
        self._achieved = sensor_column(goals.achieved)
        self._desired = sensor_column(goals.desired)
        # Whether real episodes have been seen to end on reaching their goal, and to go on after it.
        self._ended = self._went_on = False
        self._warned: set[str] = set()
        self.share = 0.0
        self._empty_draws = 0
        self._clear_index()

    def _clear_index(self) -> None:
        capacity = self._replay.capacity
        # Finished episodes' rows, laid end to end. Twice the rows, since those of one episode may outlast another's.
        self._order = np.zeros(2 * capacity, np.int64)
        self._written = 0
        self._start = np.zeros(capacity, np.int64)  # For each row, its episode's place in that order.
        self._length = np.zeros(capacity, np.int32)  # And its number of steps, or 0 until it has finished.
        self._indexed = self._replay.oldest

    def _index(self) -> None:
        """Index the episodes that have ended since the last call."""
        replay = self._replay
        fresh = np.arange(max(self._indexed, replay.oldest), replay.total)
        self._indexed = replay.total
        self._length[fresh % replay.capacity] = 0
        last = fresh[replay.column("ending", fresh) != GOING]
        if not len(last):
            return
        lengths = replay.column("age", last).astype(np.int64)
        ends = np.cumsum(lengths + 1)
        members = np.full(ends[-1], NONE)
        rows = last
        places = ends - 1
        while len(rows):
            members[places] = rows
            previous = replay.column("previous", rows)
            stored = previous >= replay.oldest
            rows = previous[stored]
            places = places[stored] - 1
        whole = members[ends - 1 - lengths] != NONE
        members = members[np.repeat(whole, lengths + 1)]
        lengths = lengths[whole]
        self._order[(self._written + np.arange(len(members))) % len(self._order)] = members
        starts = self._written + np.cumsum(lengths + 1) - lengths - 1
        self._start[members % replay.capacity] = np.repeat(starts, lengths + 1)
        self._length[members % replay.capacity] = np.repeat(lengths, lengths + 1)
        self._written += len(members)

    def gather(self, serials: Array, steps: int, rng: np.random.Generator) -> ReplayRows:
        """Stretches of `steps` from the rows that were drawn, most of which are replaced by relabelled ones."""
        self._index()
        replay = self._replay
        wanted = rng.integers(self._copies + 1, size=len(serials)).nonzero()[0]
        found, goals = self._find(serials[wanted], rng)
        chosen = wanted[: len(found)]
        serials = serials.copy()
        serials[chosen] = found
        path = replay.follow(serials, steps)
        self.share = len(chosen) / len(serials)
        self._empty_draws = 0 if len(chosen) else self._empty_draws + 1
        if self._empty_draws == _PATIENCE:
            self._warn(
                "Hindsight has found nothing to relabel. It needs episodes that end, fit whole in learner.buffer_size, "
                "and change achieved_goal. Give the task a time limit, or raise the buffer's size."
            )
        if not len(chosen):
            return replay.gather(path)
        rewards = replay.column("reward", path)
        terminated = replay.column("ending", path) == TERMINATED
        rewards[chosen], terminated[chosen] = self._rejudge(path[chosen], goals, rewards[chosen], terminated[chosen])
        transitions = replay.gather(path, rewards, terminated)
        for observations in (transitions.observations, transitions.next_observations):
            observations[self.goals.desired][chosen] = goals
        return transitions

    @property
    def _reaching_ends(self) -> bool:
        return (self._ended or self.goals.reaching_ends) and not self._went_on

    def _find(self, serials: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Up to `len(serials)` transitions and a new goal for each. `serials` are tried first, then random ones."""
        wanted = len(serials)
        found, goals = self._relabel(serials, rng)
        for tries in _FURTHER_TRIES:
            if len(found) < wanted:
                drawn = self._replay.draw(rng, (wanted - len(found)) * tries)
                more, more_goals = self._relabel(drawn, rng)
                found = np.concatenate([found, more])
                goals = np.concatenate([goals, more_goals])
        return found[:wanted], goals[:wanted]

    def _relabel(self, serials: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Those of the transitions that can take a new goal, and those goals."""
        replay = self._replay
        start = self._start[serials % replay.capacity]
        length = self._length[serials % replay.capacity]
        whole = (length > 0) & (start >= self._written - len(self._order))
        whole &= self._order[start % len(self._order)] >= replay.oldest
        serials, start, length = serials[whole], start[whole], length[whole]
        draws = rng.random(len(serials))
        if not self._online:
            draws = _fixed_draws(serials * self._copies + (draws * self._copies).astype(np.int64))
        earliest = {"future": replay.column("age", serials), "final": length, "episode": 1}[self._strategy]
        age = earliest + (draws * (length + 1 - earliest)).astype(np.int64)
        goals = replay.column(self._achieved, self._order[(start + age) % len(self._order)])
        if self._reaching_ends and len(serials):
            # With a goal that was met before the step, the episode would have been over. Where the agent seldom
            # moves anything that is nearly every goal, and they would crowd out the useful ones.
            before = replay.column(self._achieved, replay.column("previous", serials))
            open_goal = ~self._judge(before, goals, serials)[1]
            return serials[open_goal], goals[open_goal]
        return serials, goals

    def _judge(self, achieved: Array, desired: Array, serials: Array) -> tuple[Array, Array]:
        if not self.goals.info_size:
            return self.goals.judge(achieved, desired)
        return self.goals.judge(achieved, desired, self._replay.column("goal_info", serials))

    def _rejudge(self, path: Array, goals: Array, rewards: Array, terminated: Array) -> tuple[Array, Array]:
        """[B, N] rewards and ends along `path`, had the goals been these [B, n]."""
        rows = path.ravel()
        achieved = self._replay.column(self._achieved, rows)
        real_goals = self._replay.column(self._desired, self._replay.column("previous", rows))
        both_goals = np.concatenate([real_goals, np.repeat(goals, path.shape[1], 0)])
        judged = self._judge(np.concatenate([achieved, achieved]), both_goals, np.tile(rows, 2))
        real_rewards, new_rewards = judged[0].reshape(2, *path.shape)
        really_reached, reached = judged[1].reshape(2, *path.shape)
        if np.count_nonzero(np.abs(real_rewards - rewards) > 1e-3 * (1 + np.abs(rewards))) > rewards.size / 2:
            self._warn(
                "The rewards that agents received differ from the task's compute_reward, so relabelled steps are "
                "paid by another rule than real ones. Move any reward shaping into compute_reward."
            )
        self._ended |= bool((really_reached & terminated).any())
        self._went_on |= bool((really_reached & ~terminated).any())
        if not (self._ended or self._went_on) and terminated.any() and len(np.unique(real_rewards)) > 16:
            self._warn(
                "This task's reward is dense, so Gambol cannot tell from it when a goal is reached, and ends are not "
                "relabelled. If reaching the goal ends an episode, add compute_terminated(achieved, desired, info)."
            )
        if not self._reaching_ends:
            return new_rewards, terminated
        return new_rewards, reached | (terminated & ~really_reached)  # An end with another cause stands.

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            log.warning(message)

    def state(self) -> State:
        return {"ended": self._ended, "went_on": self._went_on}

    def restore(self, state: State) -> None:
        """After the replay has been restored."""
        self._ended = state["ended"]
        self._went_on = state["went_on"]
        self._clear_index()
