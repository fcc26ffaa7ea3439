import numpy as np
import pytest

from gambol.buffers.episodes import EpisodeTracker
from gambol.buffers.groups import NOBODY, Timeline
from gambol.buffers.rollout import Rollout
from gambol.core.steps import Steps

from support.crowd import SPEC, Crowd


def test_a_leaver_is_succeeded_by_those_who_play_on():
    # Agent 1 decides at ticks 0 and 1 and leaves at 2. Agent 2 decides at 0 and 2, and is cut short at 3.
    ids, ticks, ages = np.array([[1, 1, 1, 2, 2, 2], [0, 1, 2, 0, 2, 3], [0, 1, 2, 0, 1, 2]])
    timeline = Timeline(ids, np.array([7, 7, 0, 7, 7, 7]), ticks, ages, ages < 2)
    company = timeline.company()
    assert company.members[company.moments].tolist() == [[0, 3], [1, 3], [4, -1], [0, 3], [4, -1], [5, -1]]
    assert company.playing[company.moments].tolist() == [True] * 5 + [False]
    # Rewards on first rows follow no action. The others: 1 at tick 1; 10 and 100 at tick 2; 1000 at tick 3.
    assert timeline.pooled(np.array([5, 1, 10, 5, 100, 1000]), np.array([0, 1, 3, 4])).tolist() == [1, 110, 111, 1000]


@pytest.mark.parametrize("horizon", [None, 4])
def test_group_mates_are_those_of_a_plain_replay_however_the_batches_fall(horizon):
    world, tracker = Crowd(losses=False), EpisodeTracker()
    rollout, steps = Rollout(SPEC, {}, horizon, grouped=True), world.reset(0).get("a")
    latest, mates, earned, found = {}, {}, [], {}
    for _ in range(300):
        steps = steps or Steps(Crowd.rows([]), Crowd.rows([]))
        for rows in steps[:2]:
            rows.group = rows.ids % 3  # Two groups, and some with none.
        rollout.observe(tick := tracker.observe(steps))
        paid = [*zip(tick.deciding.ids, tick.deciding.reward * (tick.ages > 0), strict=True)]
        if tick.ended:
            paid += zip(tick.ended.rows.ids, tick.ended.rows.reward, strict=True)
            latest = {agent: serial for agent, serial in latest.items() if agent not in tick.ended.rows.ids}
        earned.append(paid)
        latest |= dict(zip(tick.deciding.ids.tolist(), tick.deciding.observations[0][:, 0].tolist(), strict=True))
        for agent in tick.deciding.ids.tolist():
            group = [each for each in latest if each == agent or each % 3 == agent % 3 != 0]
            mates[latest[agent]] = sorted(latest[each] for each in group), len(earned)
        if rollout.ready >= 15:
            with rollout.taking() as batch:
                serials, company = batch.observations[0][:][:, 0], batch.groups.company
                for row, agent, reward in zip(batch.source, batch.ids, batch.groups.reward, strict=True):
                    members = company.members[company.moments[row]]
                    assert serials[row] not in found
                    found[serials[row]] = sorted(serials[members[members != NOBODY]]), agent, reward
        count = len(tick.deciding)
        steps = world.step({"a": type("A", (), {"continuous": np.zeros((count, 1))})} if count else {}).get("a")
    assert len(found) > 700 and len(rollout._table) < 80
    for serial, (members, agent, reward) in found.items():
        expected, time = mates[serial]
        stop = next(t for t in range(time, len(earned)) if any(each == agent for each, _ in earned[t]))
        pooled = [
            r for paid in earned[time : stop + 1] for each, r in paid if each == agent or each % 3 == agent % 3 != 0
        ]
        assert (members, reward) == (expected, sum(pooled))
