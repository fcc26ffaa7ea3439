"""The parts that `auto` combines, against values worked by hand and the statistics that they should have."""

import math

import numpy as np
import pytest
import torch

from gambol.algorithms.exploration import PinkNoise, RepeatedActions
from gambol.algorithms.sac.objective import bin_errors, bin_means
from gambol.buffers.episodes import EpisodeTracker, Turn
from gambol.core.specs import ActionSpec
from gambol.core.steps import Rows, Steps
from gambol.policy.policy import Policy

from support.learners import behavior_of, build, build_signal, spec_of, train_on_noise

CENTRES = torch.linspace(-5, 5, 11)
SMALL = {"network.hidden": [8, 6], "learner.batch_size": 8, "learner.warmup_steps": 18, "learner.steps_per_update": 6}


def turn_of(agents, age, mask=None):
    ids = np.arange(agents)
    return Turn(Rows(ids, (), np.zeros(agents, np.float32), mask=mask), np.full(agents, age), ids)


def test_the_value_of_bins_is_their_mean():
    logits = torch.log(torch.tensor([0.25, 0.0, 0.75]))
    assert bin_means(logits, torch.tensor([-2.0, 0.0, 2.0])).item() == pytest.approx(1.0)


@pytest.mark.parametrize(("target", "value"), [(1.3, 1.3), (-0.5, -0.5), (1e9, 4.674)])
def test_fitting_bins_finds_the_target_or_the_edge_of_their_range(target, value):
    logits = torch.zeros(11, requires_grad=True)
    error = bin_errors(logits, torch.tensor([target]), CENTRES, 0.75)
    assert error.item() == pytest.approx(math.log(11))
    wanted = 1 / 11 - torch.autograd.grad(error.sum(), logits)[0]  # Where the gradient vanishes.
    assert (wanted * CENTRES).sum().item() == pytest.approx(value, abs=0.01)


@pytest.mark.parametrize(("limit", "divisor"), [(None, 0.375), (0.5, 3.5)])
def test_a_return_limit_bounds_the_largest_discounted_sum(limit, divisor):
    policy = Policy("p", spec_of(1), behavior_of("sac", {}).network)
    signal, tracker = (
        build_signal("extrinsic", policy, gamma=0.75, normalize=True, return_limit=limit),
        EpisodeTracker(),
    )
    for _ in range(3):  # The sums are 1 and 1.75.
        rows = Rows(np.arange(1), (np.zeros((1, 4), np.float32),), np.ones(1, np.float32))
        signal.watch(tracker.observe(Steps(Rows.empty(policy.spec), rows)))
    assert signal.scaled(np.ones(1, np.float32)) == pytest.approx(1 / divisor)


@pytest.mark.parametrize("backend", ["kernels", "torch"])
def test_unit_weights_reach_the_layers_that_a_norm_follows_and_no_other(backend):
    settings = {"learner.unit_weights": True, "network.critic_form": "batch_norm", "backend": backend}
    policy, learner = build("sac", spec_of(2), SMALL | settings)
    train_on_noise(policy, learner, 8)
    weights = {**dict(learner.critic.named_parameters()), **dict(policy.actor.named_parameters())}
    unit = {
        name for name, each in weights.items() if each.ndim == 2 and torch.allclose(each.norm(dim=1), torch.ones(1))
    }
    assert unit == {f"q{critic}.hidden.{layer}.weight" for critic in range(2) for layer in range(2)}


def test_pink_noise_is_standard_normal_persists_and_starts_each_episode_anew():
    noise, rng = PinkNoise(1), np.random.default_rng(0)
    draws = np.array([noise.draw(turn_of(20_000, age), rng)[:, 0] for age in [*range(17), 0]])
    assert draws.std(1) == pytest.approx(1, abs=0.02)
    correlations = np.corrcoef(draws)
    assert correlations[0, 1] == pytest.approx((3 / 4 + 15 / 16 + 63 / 64) / 4, abs=0.02)
    assert correlations[0, 16] == pytest.approx((0.01 + 0.356 + 0.777) / 4, abs=0.02)
    assert correlations[16, 17] == pytest.approx(0, abs=0.02)


def test_repeated_actions_last_as_long_as_they_should_and_obey_the_mask():
    repeated, rng = RepeatedActions(ActionSpec.unit(1, (3,)), 3), np.random.default_rng(0)
    taking, first = repeated.draw(turn_of(20_000, 0), 0.5, rng)
    shares = [taking.mean()]
    for age in (1, 2, 3):
        taking, later = repeated.draw(turn_of(20_000, age, np.tile([True, False, True], (20_000, 1))), 0.0, rng)
        assert (later.continuous == first.continuous).all() and (later.discrete != 1).all()
        shares.append(taking.mean())
    one_step = 6 / math.pi**2
    assert shares == pytest.approx([0.5, 0.5 * (1 - one_step), 0.5 * (1 - 1.25 * one_step), 0], abs=0.01)


@pytest.mark.parametrize(
    ("algo", "settings", "cause"),
    [
        ("sac", {"network.bins": 11}, "needs a range"),
        ("tqc", {"network.bins": 11}, "two forms of one critic"),
        ("dqn", {"network.bins": 11}, "does not apply with dqn"),
        ("sac", {"rewards.extrinsic.return_limit": 5}, "without rewards.extrinsic.normalize"),
        ("sac", {"learner.unit_weights": True}, "without network.layer_norm"),
        ("td3", {"learner.sample_noise": "pink"}, "with network.sigma: none"),
    ],
)
def test_a_part_that_could_not_work_is_refused(algo, settings, cause):
    with pytest.raises(ValueError, match=cause):
        behavior_of(algo, settings)
