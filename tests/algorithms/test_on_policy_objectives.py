"""The stated objectives of PPO, POCA and cloning, against the textbook and against sums worked by hand."""

import math

import numpy as np
import pytest
import torch
from torch.distributions import Categorical, Normal

from gambol.algorithms.bc.objective import cloning_loss
from gambol.algorithms.on_policy.batch import Batch, Samples
from gambol.algorithms.poca.objective import baseline_entries, critic_loss
from gambol.algorithms.ppo.objective import approximate_kl, clipped_surrogate, value_error
from gambol.core.specs import ActionSpec
from gambol.networks.action_distribution import ActionDistribution
from gambol.networks.actor import Heads

from support.learners import build, spec_of, train_on_noise

B = 40


def test_the_clip_stops_the_gradient_only_where_the_move_already_paid():
    # ratio 2 and 0.5, each with advantage +1 and -1, at a clip of 0.2
    log_ratio = torch.tensor([[2, 0.5], [2, 0.5]]).log().requires_grad_()
    terms = clipped_surrogate(log_ratio, torch.tensor([1.0, -1.0]), 0.2)
    terms.sum().backward()
    np.testing.assert_allclose(terms.detach(), [[-1.2, -0.5], [2, 0.8]], rtol=1e-6)
    np.testing.assert_allclose(log_ratio.grad, [[0, -0.5], [2, 0]], rtol=1e-6)


def test_a_clipped_value_gets_no_credit_for_moving_further_than_the_range():
    # From 0 towards a return of 3, it may move by 1. At 2 the held value's error counts, and at -2 its own.
    errors = value_error(torch.tensor([[2.0], [-2.0]]), torch.full((2, 1), 3.0), torch.zeros(2, 1), 1.0)
    assert errors.tolist() == [[4], [25]]


def test_the_kl_estimate_is_the_ratio_less_one_less_its_logarithm():
    assert float(approximate_kl(torch.tensor([[2.0], [1.0]]).log())) == pytest.approx((1 - math.log(2)) / 2)


def test_entropy_counts_only_the_choices_that_are_allowed():
    spec, mask = ActionSpec.unit(0, (4,)), torch.tensor([[True, True, False, False], [True, False, False, False]])
    heads = Heads(torch.zeros(2, 0), torch.zeros(1, 0), torch.zeros(2, 4))
    expected = [math.log(2), 0]
    assert ActionDistribution(spec, heads, mask).entropy().tolist() == pytest.approx(expected)


def factors(actor, samples):
    heads = actor(samples.inputs)
    normal = Normal(heads.mean, heads.log_std.exp())
    logits = heads.logits.masked_fill(~samples.mask, -1e8)
    branches = [Categorical(logits=logits[:, choices]) for choices in actor.actions.branch_slices]
    log_probs = [each.log_prob(samples.chosen[:, index])[:, None] for index, each in enumerate(branches)]
    entropy = sum(each.entropy() for each in branches)
    return torch.cat([normal.log_prob(samples.samples), *log_probs], 1), normal.entropy(), entropy


@pytest.mark.parametrize("actions", [(2, ()), (3, (2, 4))])
@pytest.mark.parametrize("other", [False, True])
def test_ppos_loss_is_the_textbooks(actions, other):
    torch.manual_seed(0)
    settings = {"learner.entropy_weight": 0.3, "learner.value_weight": 0.7}
    settings |= {"learner.ratio": "separate", "learner.entropy": "mean"} if other else {}
    _, ppo = build("ppo", spec_of(*actions), settings)
    ppo.optimizer.weights.normal_(std=0.3)
    mask, chosen = torch.rand(B, sum(actions[1])) < 0.7, torch.zeros(B, len(actions[1]), dtype=torch.int64)
    mask[:, [choices.start for choices in ppo.spec.actions.branch_slices]] = True
    inputs, (advantages, returns, values) = torch.randn(B, 4), torch.randn(3, B, 1)
    samples = Samples(inputs, torch.randn(B, actions[0]), chosen, mask, None, advantages, returns, values)
    log_prob, continuous, discrete = factors(ppo.actor, samples)
    samples = samples._replace(log_prob=log_prob.detach() + 0.2 * torch.randn_like(log_prob))

    log_ratio = log_prob - samples.log_prob
    ratio = (log_ratio if other else log_ratio.sum(1, keepdim=True)).exp()
    surrogate = torch.min(ratio * advantages, ratio.clamp(0.8, 1.2) * advantages).mean()
    entropy = (continuous.mean(1) if other else continuous.sum(1)) + discrete
    expected = -surrogate + 0.7 * (ppo.critic(inputs) - returns).square().mean() - 0.3 * entropy.mean()
    torch.testing.assert_close(ppo.loss(Batch(samples, inputs, inputs, None)), expected)


def test_a_baseline_is_shown_every_members_action_but_the_agents_own():
    # Rows 7, 8 and 9 are a group, and are observations 0, 1 and 2 of 3. With its action, an observation is 3 further.
    members = np.array([[7, 8, 9]] * 2)
    assert baseline_entries(members - 7, members, np.array([7, 9]), 3).tolist() == [[0, 4, 5], [3, 4, 2]]


def test_pocas_baseline_follows_a_group_mates_action_and_not_the_agents_own():
    policy, poca = build("poca", spec_of(2), {"learner.buffer_size": 1000})
    train_on_noise(policy, poca, ticks=3)
    with poca._rollout.taking() as rollout, torch.no_grad():
        before = poca._estimator.estimate(rollout).baselines[:, 0]
        own = rollout.source[0]
        rollout.groups.decisions["samples"][own] = -np.sign(rollout.groups.decisions["samples"][own])
        changed = poca._estimator.estimate(rollout).baselines[:, 0] != before
    assert not changed[0] and sorted(rollout.ids[changed]) == [1, 2]


def test_pocas_advantage_is_the_return_less_the_baseline():
    policy, poca = build("poca", spec_of(2), {"learner.buffer_size": 1000, "learner.normalize_advantages": "none"})
    train_on_noise(policy, poca, ticks=3)
    with poca._rollout.taking() as rollout, torch.no_grad():
        samples = poca._samples(rollout, rollout.reward[:, None])
        baselines = torch.tensor(poca._estimator.estimate(rollout).baselines)
    torch.testing.assert_close(samples.advantages, samples.returns - baselines)


def test_pocas_critic_weighs_its_baseline():
    assert critic_loss(torch.tensor([[1.0], [3.0]]), torch.tensor([[8.0], [4.0]]), 0.5) == 2 + 0.5 * 6


def test_cloning_adds_the_squared_error_to_the_mean_cross_entropy_of_the_branches():
    logits = [torch.zeros(1, 2), torch.zeros(1, 8)]
    loss = cloning_loss(torch.tensor([[1.0, 0.0]]), torch.tensor([[0.0, 2.0]]), logits, torch.tensor([[0, 5]]))
    assert float(loss) == pytest.approx((1 + 4) / 2 + (math.log(2) + math.log(8)) / 2)
