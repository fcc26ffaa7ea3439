"""The reward signals' objectives, worked by hand."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from gambol.core.specs import ActionSpec
from gambol.core.steps import Actions
from gambol.rewards import curiosity, gail, rnd
from gambol.rewards.signal import Transitions

from support.learners import build, build_signal, spec_of


def test_curiosity_pays_half_the_squared_distance_and_rnd_all_of_it():
    predicted, actual = torch.tensor([[3.0, 0.0]]), torch.tensor([[0.0, 4.0]])
    assert curiosity.forward_error(predicted, actual) == 12.5 and rnd.distillation_error(predicted, actual) == 25


def test_an_agent_that_sits_out_an_update_keeps_its_discounted_sum():
    signal = build_signal("extrinsic", build("ppo", spec_of(1))[0], gamma=0.5, normalize=True)

    def sums(ids, ages):
        batch = SimpleNamespace(ids=np.array(ids), ages=np.array(ages), open_ids=np.array([3, 7]))
        return signal._running_returns(batch, np.ones(len(ids))).tolist()

    assert sums([3, 7], [0, 0]) == [1, 1]
    assert sums([7], [1]) == [1.5]
    assert sums([3, 7], [1, 2]) == [1.5, 1.75]


def test_the_inverse_model_regresses_continuous_actions_and_classifies_choices():
    guess, taken = torch.tensor([[2.0, 0.0, math.log(3)]]), torch.tensor([[0.5, 1.0, 0.0]])
    assert float(curiosity.inverse_loss(guess, taken, ActionSpec.unit(1, (2,)))) == pytest.approx(2.25 + math.log(4))


def test_curiosity_gives_a_fifth_of_its_weight_to_the_forward_model():
    assert float(curiosity.curiosity_loss(torch.tensor(1.0), torch.tensor(10.0))) == pytest.approx(10 * (0.2 + 8))


def test_gail_pays_more_the_likelier_a_step_is_the_experts():
    # D is 3/4 and 1/4.
    logits = torch.tensor([3.0, 1 / 3]).log()
    assert gail.imitation_reward(logits).tolist() == pytest.approx([math.log(4), math.log(4 / 3)])
    assert float(gail.discriminator_loss(logits[1:], logits[:1])) == pytest.approx(2 * math.log(4 / 3))


def test_the_gradient_penalty_takes_the_length_over_all_inputs():
    assert float(gail.gradient_penalty([torch.tensor([[3.0]]), torch.tensor([[[4.0]]])])) == pytest.approx(16)


def test_the_bottlenecks_divergence_is_that_of_two_gaussians_from_the_standard_one():
    prior = torch.distributions.Normal(0.0, 1.0)
    expected = sum(
        torch.distributions.kl_divergence(torch.distributions.Normal(mean, 0.5), prior) for mean in (1.0, -2.0)
    )
    divergence = gail.bottleneck_divergence(torch.tensor([[1.0]]), torch.tensor([[-2.0]]), torch.tensor([0.5]))
    assert float(divergence) == pytest.approx(float(expected))


def test_curiosity_descends_that_mixture_of_the_losses_that_it_reports(monkeypatch):
    signal, losses = build_signal("curiosity", build("ppo", spec_of(1))[0]), []
    monkeypatch.setattr(signal._networks, "descend", losses.append)
    before, after = np.random.default_rng(0).standard_normal((2, 5, 4), np.float32)
    rows, actions = np.arange(5), Actions(before[:, :1], np.zeros((5, 0), int))
    forward, inverse = signal.learn(Transitions([before], [after], rows, rows, actions, rows < 0, rows * 0)).values()
    assert losses[0].item() == pytest.approx(2 * forward + 8 * inverse)
