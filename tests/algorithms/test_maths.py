import math
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gambol.buffers.returns import discounted_sums, gae, n_step_returns
from gambol.buffers.rollout import RolloutData
from gambol.config.learners import OptimizerConfig
from gambol.core.errors import GambolError
from gambol.core.schedules import scheduled
from gambol.networks.optimizer import Optimizer

from support.learners import build, build_signal, spec_of


def test_a_time_limit_bootstraps_and_a_true_end_does_not():
    # errors:      2 + 0.5*4 - 2 = 2    1 + 0.5*6 - 2 = 2 (cut short)    3 + 0 - 2 = 1 (ended)
    # advantages:  2 + 0.25*2 = 2.5     2                                1
    advantages = gae(
        rewards=np.array([[2.0], [1.0], [3.0]]),
        values=np.full((3, 1), 2.0),
        next_values=np.array([[4.0], [6.0], [8.0]]),
        terminated=np.array([False, False, True]),
        last=np.array([False, True, True]),
        discount=0.5,
        trace_decay=0.5,
    )
    assert advantages.tolist() == [[2.5], [2], [1]]


@given(st.lists(st.tuples(st.floats(-9, 9), st.sampled_from([0, 0.5, 1])), min_size=1, max_size=70))
def test_discounted_sums_satisfy_their_recurrence(pairs):
    values, carry = np.array(pairs).T
    sums = discounted_sums(values, carry)
    np.testing.assert_allclose(sums, values + carry * np.append(sums[1:], 0), atol=1e-9)


def test_schedules():
    assert [scheduled(4, 0, progress, "linear") for progress in (0, 0.25, 1, 2)] == [4, 3, 0, 0]
    assert scheduled(4, 0, 1 / 3, "cosine") == pytest.approx(3)
    assert scheduled(4, None, 0.5, "linear") == 4


def test_rewards_are_scaled_by_returns_that_run_on_across_updates():
    def batch(ids, ages, rewards):
        fields = dict.fromkeys(RolloutData._fields) | {"ids": np.array(ids), "ages": np.array(ages)}
        return RolloutData(**fields | {"reward": np.float32(rewards), "group_reward": np.float32(0)})

    signal = build_signal("extrinsic", build("ppo", spec_of(1))[0], gamma=0.5, normalize=True, strength=2)
    signal.review(batch([1, 1, 2], [0, 1, 0], [4, 4, 8]))  # Running returns: 4, 6 and 8.
    signal.review(batch([1, 2], [2, 0], [1, 3]))  # Agent 1 goes on to 1 + 3; agent 2 starts again at 3.
    np.testing.assert_allclose(
        signal.scaled(np.float32([1, 3])), 2 * np.array([1, 3]) / np.std([4, 6, 8, 4, 3]), rtol=1e-6
    )


@pytest.mark.parametrize(("name", "decay"), [("adam", 0), ("adam", 0.1), ("adamw", 0.1), ("rmsprop", 0)])
@pytest.mark.parametrize("max_norm", [None, 3.0])
@pytest.mark.parametrize("worth_fusing", [0, math.inf])
def test_the_optimizer_matches_torchs(name, decay, max_norm, worth_fusing, monkeypatch):
    monkeypatch.setattr("gambol.networks.optimizer._WORTH_FUSING", worth_fusing)
    torch.manual_seed(0)
    ours = {"w": torch.nn.Parameter(torch.randn(3, 5)), "b": torch.nn.Parameter(torch.randn(3))}
    theirs = [torch.nn.Parameter(each.detach().clone()) for each in ours.values()]
    optimizer = Optimizer(ours, OptimizerConfig(name=name, weight_decay=decay, epsilon=1e-3))
    kinds = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW, "rmsprop": partial(torch.optim.RMSprop, alpha=0.999)}
    reference = kinds[name](theirs, 0.01, eps=1e-3, weight_decay=decay)
    for step in range(20):
        for mine, other in zip(ours.values(), theirs, strict=True):
            other.grad = mine.grad.normal_(std=0.1 * step).clone()
        torch.nn.utils.clip_grad_norm_(theirs, max_norm or math.inf)
        reference.step()
        optimizer.step(0.01, max_norm)
    torch.testing.assert_close([each.data for each in ours.values()], [each.data for each in theirs])


def test_steps_that_reach_nan_are_undone():
    weight = torch.nn.Parameter(torch.ones(2))
    optimizer = Optimizer({"w": weight}, OptimizerConfig())
    with pytest.raises(GambolError, match="not applied"), optimizer.all_or_nothing():
        weight.grad.fill_(math.nan)
        optimizer.step(0.1)
    assert weight.tolist() == [1, 1] and optimizer.state()["steps"] == 0


def test_n_step_returns_discount_each_reward_and_the_value_that_follows():
    # 1 + 0.5*2 + 0.25*4 = 3, and the second stretch ends its episode after one step.
    rewards, powers = np.array([[1, 2, 4], [5, 0, 0]])[..., None], 0.5 ** np.arange(4)[:, None]
    returns, discounts = n_step_returns(rewards, np.array([3, 1]), np.array([False, True]), powers)
    assert returns.tolist() == [[3], [5]] and discounts.tolist() == [[0.125], [0]]
