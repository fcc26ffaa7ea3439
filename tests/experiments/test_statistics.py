import numpy as np
import pytest

from gambol.experiments import statistics


def test_the_interquartile_mean_by_hand():
    assert statistics.interquartile_mean(np.array([100, 1, 2, 3, 7, -50, 4, 5])) == 3.5
    assert statistics.interquartile_mean(np.array([[1, 2, 6], [0, 0, 3]])).tolist() == [3, 1]


def test_the_bootstrap_never_mixes_tasks():
    estimate = statistics.iqm_estimate([np.zeros(4), np.full(4, 10.0)], np.random.default_rng(0))
    assert estimate == (5, 5, 5)


def test_improvement_counts_pairs_within_each_task_and_a_tie_as_a_half():
    one, other = [np.array([1, 3]), np.array([9, 9])], [np.array([1, 2]), np.array([0])]
    value, low, high = statistics.improvement_estimate(one, other, np.random.default_rng(0))
    assert value == (2.5 / 4 + 1) / 2 and 0.5 <= low < value < high == 1


def test_luck_is_the_share_of_orders_as_extreme():
    # Of the 252 ways to deal ten scores to two sides, two keep the sides wholly apart.
    luck = statistics.luck([np.arange(5)], [np.arange(5, 10)], np.random.default_rng(0))
    assert luck == pytest.approx(2 / 252, abs=0.002)
    assert statistics.luck([np.ones(5)], [np.ones(5)], np.random.default_rng(0)) == 1


def test_like_groups_are_seldom_called_different():
    rng = np.random.default_rng(0)
    alarms = [statistics.luck([rng.normal(size=5)], [rng.normal(size=5)], rng, 500) < 0.05 for _ in range(400)]
    assert 0.01 < np.mean(alarms) < 0.07


def test_a_curve_is_summarised_by_hand():
    steps, values = np.array([10, 20, 95, 100]), np.array([1, 2, 4, 6])
    assert statistics.mean_over_training(steps, values) == 3.6 and statistics.final_value(steps, values) == 5
