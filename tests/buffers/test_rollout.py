import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gambol.buffers.episodes import EpisodeTracker
from gambol.buffers.rollout import Rollout
from gambol.core.steps import Actions, Steps

from support.crowd import SPEC, Crowd


def take(rollout):
    with rollout.taking() as batch:
        return batch._replace(observations=[each[:] for each in batch.observations])


def gather(seed, agents, horizon, buffer):
    """Play a crowd, with each action derived from its observation, taking batches as a learner would."""
    world, tracker = Crowd(agents=agents), EpisodeTracker()
    rollout = Rollout(SPEC, {"action": np.zeros(1, np.float32)}, horizon)
    batches, returns = [], []
    tick = world.reset(seed)
    for _ in range(80):
        actions = {}
        if steps := tick.get("a"):
            tracked = tracker.observe(steps)
            returns += tracked.ended.returns.tolist() if tracked.ended else []
            rollout.observe(tracked)
            if (ready := rollout.ready) >= buffer:
                batches.append(take(rollout))
                assert len(batches[-1].source) == ready
            if len(steps.deciding):
                action = -steps.deciding.observations[0][:, :1]
                rollout.record({"action": action})
                actions["a"] = Actions(action, None)
        truth, true_returns = list(world.truth["a"]), list(world.returns["a"])
        tick = world.step(actions)
    rollout.cut()
    return [*batches, *([take(rollout)] if rollout.ready else [])], truth, returns, true_returns


crowds = (st.integers(0, 2**32), st.integers(1, 9), st.none() | st.integers(1, 7), st.integers(1, 60))


@given(*crowds)
def test_no_transition_is_lost_doubled_or_given_to_the_wrong_agent(seed, agents, horizon, buffer):
    batches, truth, returns, true_returns = gather(seed, agents, horizon, buffer)
    found = []
    for batch in batches:
        here, there = batch.observations[0][batch.source], batch.observations[0][batch.source + 1]
        assert here[:, 1].tolist() == there[:, 1].tolist() == batch.ids.tolist()
        found += zip(
            here[:, 0], batch.decisions["action"][:, 0], batch.reward, there[:, 0], batch.terminated, strict=True
        )
    assert sorted(found) == sorted(truth)
    assert returns == true_returns


@given(*crowds)
def test_segments_end_exactly_where_the_chain_breaks_or_at_the_horizon(seed, agents, horizon, buffer):
    for batch in gather(seed, agents, horizon, buffer)[0]:
        serials = batch.observations[0][:][:, 0]
        chained = np.append(serials[batch.source + 1][:-1] == serials[batch.source][1:], False)
        at_horizon = (batch.ages + 1) % horizon == 0 if horizon else False
        assert batch.last.tolist() == (~chained | at_horizon).tolist()
        if horizon:  # Segments are never split between updates.
            assert (batch.ages[np.roll(batch.last, 1)] % horizon == 0).all()


def test_an_episode_that_ends_before_its_first_decision_is_ignored():
    tracked = EpisodeTracker().observe(Steps(Crowd.rows([(4, 1, 9, False)]), Crowd.rows([(4, 2, 5, False)])))
    assert tracked.ended is None and tracked.ages.tolist() == [0]
