import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gambol.networks.normalizer import Moments, standardize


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
