import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import gambol
from gambol.policy.normalizer import Moments, standardize
from gambol.storage.run_folder import find_checkpoint


def test_the_first_batch_is_described_exactly_even_far_from_zero():
    moments = Moments(2)
    batch = np.float32([[1e6 - 1, 7], [1e6 + 1, 7]])
    moments.update(batch)
    assert standardize(batch, moments, 5).tolist() == [[-1, 0], [1, 0]]


def test_outliers_are_clipped():
    moments = Moments(1)
    moments.update(np.float32([[-1], [1]]))
    assert standardize(np.float32([[99], [-99], [2]]), moments, 5).tolist() == [[5], [-5], [2]]


@given(st.lists(st.integers(0, 30), min_size=1, max_size=8), st.sampled_from([0, 1e3, -1e6]))
def test_batches_of_any_sizes_give_the_moments_of_all_the_data(sizes, offset):
    data = (offset + np.random.default_rng(0).normal(size=(sum(sizes) + 5, 3))).astype(np.float32)
    moments = Moments(3)
    for batch in np.split(data, np.cumsum(sizes)):
        moments.update(batch)
    np.testing.assert_allclose(moments.state()["mean"], data.mean(0, np.float64), rtol=1e-12, atol=1e-12)
    np.testing.assert_allclose(moments.spread, data.std(0, np.float64), rtol=1e-6)


def test_with_a_prior_it_is_ml_agents_normaliser():
    # It starts from one observation of 0 and a sum of squares of 1. With 2 and 4, the mean is 2, and the sum 1 + 8.
    moments = Moments(1, prior=True)
    moments.update(np.float32([[2], [4]]))
    np.testing.assert_allclose([moments.shift[0], moments.spread[0]], [2, np.sqrt(9 / 3)])


def test_an_ml_agents_file_gets_that_prior_and_a_curiosity_that_only_clips():
    signal = {"network_settings": {"normalize": True, "hidden_units": 4}}
    behavior = {"hyperparameters": {"batch_size": 16, "buffer_size": 32}, "max_steps": 100, "time_horizon": 4, **signal}
    config = {"behaviors": {"Steady": behavior | {"reward_signals": {"curiosity": signal, "rnd": signal}}}}
    run = gambol.train(config, env="support.envs:Steady")
    # Steady always shows 0, so only the prior gives it any spread.
    (moments,) = gambol.load(run).normalizers.values()
    assert moments.spread[0] == np.float32(np.sqrt(1 / moments.count))
    signals = find_checkpoint(run.path).read("training")["behaviors"]["Steady"]["learner"]["signals"]
    assert signals["curiosity"]["normalizers"]["0"]["count"] == 1 < signals["rnd"]["normalizers"]["0"]["count"]
