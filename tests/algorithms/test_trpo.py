"""TRPO's step, and PPO's rate that follows the KL."""

import pytest
import torch
from torch.distributions import Categorical, Normal, kl_divergence

from gambol.algorithms.ppo.objective import adapted_rate
from gambol.algorithms.trpo.objective import conjugate_gradient, longest_step
from gambol.core.specs import ActionSpec
from gambol.networks.action_distribution import ActionDistribution
from gambol.networks.actor import Heads

from support.learners import build, spec_of, train_on_noise

SMALL = {"network.hidden": [8], "learner.buffer_size": 24, "learner.batch_size": 12, "learner.epochs": 2}


def test_conjugate_gradients_solve_a_system_and_the_step_reaches_the_limit():
    # [[4, 1], [1, 3]] x = [1, 2] has x = [1, 7] / 11.
    matrix = torch.tensor([[4.0, 1], [1, 3]])
    direction = conjugate_gradient(matrix.mv, torch.tensor([1.0, 2]), 10)
    torch.testing.assert_close(direction, torch.tensor([1.0, 7]) / 11)
    step = longest_step(direction, matrix @ direction, 0.03)
    assert step @ matrix @ step / 2 == pytest.approx(0.03)


def test_the_kl_is_torchs():
    torch.manual_seed(0)
    mask = torch.tensor([[True, True, False, True, True]] * 3)
    old, new = (
        ActionDistribution(ActionSpec.unit(2, (3, 2)), Heads(*torch.randn(3, 9).split([2, 2, 5], 1)), mask)
        for _ in range(2)
    )
    expected = kl_divergence(*(Normal(each.mean, each.log_std.exp()) for each in (old, new))).sum(1)
    for choices in (slice(2), slice(3, 5)):
        expected += kl_divergence(*(Categorical(logits=each.logits[:, choices]) for each in (old, new)))
    torch.testing.assert_close(old.kl_to(new), expected)


@pytest.mark.parametrize("more", [{}, {"network.memory": {"size": 4}}, {"network.sigma": "state"}], ids=str)
@pytest.mark.parametrize("limit", [0.003, 0.03])
def test_each_step_uses_much_of_its_region_and_no_more(limit, more):
    settings = SMALL | more | {"learner.max_kl": limit, "learner.damping": 0.001}
    measured = train_on_noise(*build("trpo", spec_of(2, (3,)), settings), 14)
    assert len(measured) > 1 and all(limit / 4 < each["Policy/KL"] <= limit for each in measured)


def test_the_critics_steps_leave_the_actor_alone():
    actors = []
    for rate in (0.0, 0.1):
        policy, learner = build("trpo", spec_of(2), SMALL | {"learner.learning_rate": rate})
        assert len(train_on_noise(policy, learner, 6)) == 1
        actors.append(policy.actor.state_dict())
    torch.testing.assert_close(*actors, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("rate", "kl", "expected"),
    [
        (3e-3, 0.021, 2e-3),
        (3e-3, 0.019, 3e-3),
        (3e-3, 0.004, 4.5e-3),
        (3e-3, 0.0, 3e-3),
        (9e-3, 0.001, 1e-2),
        (1e-5, 1, 1e-5),
    ],
)
def test_the_rate_moves_by_half_when_the_kl_is_out_by_double(rate, kl, expected):
    assert adapted_rate(rate, kl, 0.01) == pytest.approx(expected)
