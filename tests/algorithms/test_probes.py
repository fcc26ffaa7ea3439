"""Tiny tasks that each fail for one kind of bug."""

from functools import partial

import numpy as np
import pytest
import torch

import gambol
from gambol.buffers.episodes import EpisodeTracker
from gambol.envs.gymnasium.maker import EnvMaker
from gambol.envs.gymnasium.opening import open_gym_world

from support.envs import ACTION_SPACES, Masked, Mimic, Steady
from support.learners import build

FAST = {"learner.buffer_size": 128, "learner.epochs": 4, "learner.learning_rate": 0.01, "network.hidden": [16]}


def learned_values(env, signals, observations, **settings):
    world = open_gym_world("p", EnvMaker("probe", env), copies=4)
    learner = {"buffer_size": 64, "learning_rate": 0.03, "learning_rate_end": 0, "max_gradient_norm": None, **settings}
    rewards = dict(zip(["extrinsic", "support.plug_ins:Echo", "support.plug_ins:OtherEcho"], signals, strict=False))
    _, ppo = build("ppo", world.specs["p"], {"network.hidden": [16], "learner": learner, "rewards": rewards})
    tracker, rng, steps = EpisodeTracker(), np.random.default_rng(0), world.reset(0)["p"]
    for tick in range(1000):
        ppo.observe(tracked := tracker.observe(steps))
        ppo.learn(tick / 1000)
        steps = world.step({"p": ppo.act(tracked.turn, tick / 1000, rng).actions})["p"]
    return ppo.critic(torch.tensor(observations)).detach().numpy()


@pytest.mark.parametrize("horizon", [None, 3])
def test_under_a_time_limit_each_value_head_learns_one_over_one_minus_its_gamma(horizon):
    signals = [{"gamma": 0.9}, {"gamma": 0.5}, {"gamma": 0.5, "strength": 3}]
    np.testing.assert_allclose(learned_values(Steady, signals, [[0.0]], time_horizon=horizon), [[10, 2, 6]], rtol=0.01)


def test_a_true_end_is_worth_nothing():
    values = learned_values(partial(Steady, 3, truncate=False), [{"gamma": 0.5}], [[0.0], [1.0], [2.0]])
    np.testing.assert_allclose(values, [[1.75], [1.5], [1]], atol=0.02)


def score(env, **settings):
    run = gambol.train(env=env, steps=3000, num_envs=8, seed=0, settings=FAST | settings)
    return gambol.evaluate(gambol.load(run), env, episodes=40).mean_return


@pytest.mark.parametrize("actions", ACTION_SPACES)
def test_each_kind_of_action_is_learned(actions):
    assert score(partial(Mimic, actions)) > -0.2  # Ignoring the observation gives -1 or worse.


@pytest.mark.parametrize(
    "settings",
    [
        {"network.sigma": "state"},
        {"network.sigma": "gsde", "network.log_std_init": -1, "learner.gsde_redraw_every": 2},
        {"algo": "a2c", "learner.buffer_size": 16, "learner.epochs": 1, "learner.learning_rate": 0.004},
        {"algo": "trpo", "learner.max_kl": 0.05},
        {"learner.adaptive_kl": 0.02},
        {"network.shared_critic": True, "learner.optimizer.name": "adamw"},
        {"learner.ratio": "separate", "learner.normalize_advantages": "buffer", "learner.time_horizon": 4},
        {"rewards.extrinsic.normalize": True, "learner.target_kl": 0.05},
    ],
)
def test_each_option_still_learns(settings):
    assert score(partial(Mimic, "hybrid"), **settings) > -0.2


def test_normalisation_finds_a_signal_far_from_zero():
    env = partial(Mimic, offset=1e5)
    assert score(env, **{"network.normalize": True}) == 0
    assert score(env) < -0.5


@pytest.mark.parametrize("by", ["method", "info"])
def test_the_best_allowed_action_is_learned_and_no_other_is_ever_taken(by):
    policy = gambol.load(gambol.train(env=partial(Masked, by), steps=2000, num_envs=8, seed=0, settings=FAST))
    assert [policy.act([0], mask=mask) for mask in ([1, 1, 0, 1], [1, 1, 1, 0])] == [3, 2]
