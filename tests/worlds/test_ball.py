import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from gambol.core.steps import Actions
from gambol.experience.episodes import EpisodeTracker
from gambol.worlds.arenas.ball import Ball


def episodes(control, ticks):
    world, tracker, ended = Ball(64), EpisodeTracker(), []
    tick = world.reset(0)
    for _ in range(ticks + 1):
        tracked = tracker.observe(tick["3DBall"])
        ended += [tracked.ended] if tracked.ended else []
        tick = world.step({"3DBall": Actions(control(tracked.deciding.observations[0]), None)})
    return np.concatenate([each.returns for each in ended]), np.concatenate([each.rows.truncated for each in ended])


def test_random_play_drops_the_ball_soon():
    rng = np.random.default_rng(0)
    returns, truncated = episodes(lambda seen: rng.uniform(-1, 1, (len(seen), 2)), 200)
    assert 0.5 < returns.mean() < 2 and not truncated.any()


def test_a_simple_controller_earns_the_full_hundred():
    def control(seen):
        return (0.5 * seen[:, [2, 4]] + 0.8 * seen[:, [5, 7]]) * (1, -1) - 8 * seen[:, :2]

    returns, truncated = episodes(control, 1000)
    assert returns == pytest.approx([100] * 64) and truncated.all()


@pytest.mark.filterwarnings("ignore:.*infinity")
def test_it_is_a_gymnasium_environment_with_parameters():
    check_env(gymnasium.make("arena/Ball").unwrapped)
    env = gymnasium.make("arena/Ball", gravity=4)
    env.reset(seed=0)
    observation, reward, *_ = env.step(np.zeros(2, np.float32))
    assert (observation[3], observation[6], reward) == pytest.approx((4 - 4 * 0.1**2 / 2, -0.4, 0.1))
