import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gambol.buffers.episodes import EpisodeTracker
from gambol.buffers.hindsight import Hindsight
from gambol.buffers.replay import Replay
from gambol.buffers.returns import n_step_returns
from gambol.core.steps import Actions, Rows, Steps
from gambol.envs.arenas import make_arena

from support.crowd import SPEC, Crowd


def fill(replay, world, name, ticks, act):
    tracker, tick = EpisodeTracker(), world.reset(world.seed)
    for _ in range(ticks):
        actions = {}
        if name in tick:
            tracked = tracker.observe(tick[name])
            replay.observe(tracked)
            assert len(set(tracked.slots)) == len(tracked.slots)
            if len(tracked.deciding):
                actions[name] = act(tracked.deciding)
                replay.record(tracked.slots, actions[name])
        truth = list(getattr(world, "truth", {}).get(name, ()))
        tick = world.step(actions)
    return truth


@given(seed=st.integers(0, 10_000), size=st.sampled_from([30, 101, 10_000]))
def test_exactly_the_true_transitions_among_the_newest_rows_are_drawn(seed, size):
    world, replay, rng = Crowd(), Replay(SPEC, size), np.random.default_rng(seed)
    world.seed = seed

    def act(rows):
        return Actions(rng.integers(99, size=(len(rows), 1)).astype(np.float32), np.zeros((len(rows), 1), np.int64))

    truth = fill(replay, world, "a", 40, act)
    drawn = replay.gather(replay.follow(replay.draw(rng, 5000), 1))
    columns = (drawn.observations[0], drawn.actions.continuous, drawn.rewards, drawn.next_observations[0])
    found = set(zip(*(column[:, 0].tolist() for column in columns), drawn.terminated.tolist(), strict=True))
    held = replay.column("observation0", np.arange(replay.oldest, replay.total))[:, 0].tolist()
    assert len(replay) == min(size, replay.total)
    assert found == {each for each in truth if each[0] in held}


def test_n_steps_stop_at_an_end_and_bootstrap_past_a_time_limit():
    replay, tracker, nobody = Replay(SPEC, 100), EpisodeTracker(), Rows.empty(SPEC)

    def rows(time, **more):  # Agent 0 will terminate, and agent 1 will run out of time. Each is paid the time.
        return Rows(np.arange(2), (np.float32([[time, 0], [time, 1]]),), np.full(2, time, np.float32), **more)

    for steps in [
        *(Steps(nobody, rows(time)) for time in range(4)),
        Steps(rows(4, truncated=np.array([False, True])), nobody),
    ]:
        replay.observe(tracker.observe(steps))
    drawn = replay.gather(replay.follow(np.array([2, 6, 7]), 3))  # From time 0, and from time 2 for each agent.
    returns, discounts = n_step_returns(
        drawn.rewards[..., None], drawn.steps, drawn.terminated, 0.5 ** np.arange(4)[:, None]
    )
    assert drawn.next_observations[0].tolist() == [[3, 0], [4, 0], [4, 1]]
    assert returns.ravel().tolist() == [1 + 2 / 2 + 3 / 4, 3 + 4 / 2, 3 + 4 / 2]
    assert discounts.ravel().tolist() == [1 / 8, 0, 1 / 4]


def relabelled(strategy, *, steps=1, online=True, size=10_000, count=20_000):
    """Each agent flips its bits in order, so the distance between two of its states is the steps between them."""
    world, rng = make_arena("arena/BitFlip", 3, {"bits": 24}), np.random.default_rng(0)
    world.seed, replay = 0, Replay(world.specs["BitFlip"], size)
    fill(replay, world, "BitFlip", 80, lambda rows: Actions(np.zeros((3, 0), np.float32), world._age[:, None].copy()))
    drawn = Hindsight(replay, world.goals(), strategy, 4, online=online).gather(replay.draw(rng, count), steps, rng)
    (bits, goal), age = drawn.observations, drawn.actions.discrete[:, 0]
    start = np.where(np.arange(24) < age[:, None], 1 - bits, bits)
    flipped = (goal != start).sum(axis=1)
    new = ((goal != start) == (np.arange(24) < flipped[:, None])).all(axis=1)
    return drawn, new, age[new], flipped[new]


@pytest.mark.parametrize("size", [140, 10_000])
@pytest.mark.parametrize("strategy", ["future", "final", "episode"])
def test_new_goals_come_from_the_same_episode_as_the_strategy_says(strategy, size):
    drawn, new, age, goal_age = relabelled(strategy, size=size)
    assert new.mean() == pytest.approx(0.8, abs=0.03)
    assert (drawn.observations[1] == drawn.next_observations[1]).all()
    assert set(goal_age - age) == {"episode": set(range(-22, 25)) - {0}}.get(strategy, set(range(1, 25)))
    assert (goal_age == 24).all() == (strategy == "final")
    reached = goal_age == age + 1
    assert (drawn.terminated[new] == reached).all() and (drawn.rewards[new, 0] == reached - 1).all()
    assert not drawn.terminated[~new].any()


def test_several_relabelled_steps_end_where_the_new_goal_is_reached():
    drawn, new, age, goal_age = relabelled("future", steps=3)
    assert (drawn.steps[new] == np.minimum(goal_age - age, 3)).all()
    assert (drawn.rewards[new].sum(axis=1) == -np.minimum(goal_age - age - 1, 3)).all()


def test_offline_relabelling_fixes_each_transitions_goals():
    def most_goals(online):
        drawn, new, _, goal_age = relabelled("future", online=online)
        goals = {}
        for bits, age in zip(drawn.observations[0][new], goal_age, strict=True):
            goals.setdefault(bits.tobytes(), set()).add(age)
        return max(map(len, goals.values()))

    assert (most_goals(online=False), most_goals(online=True)) == (4, 24)
