import math

import numpy as np
import pytest
import torch
from gymnasium import spaces

from gambol.config.network import NetworkConfig
from gambol.core.errors import InputError
from gambol.core.spaces import Codec
from gambol.core.specs import ActionSpec
from gambol.networks.distributions import ActionScale
from gambol.policy.policy import Policy

from support.envs import box


def fixed_policy(action_space, outputs, **network):
    """A policy whose heads are `outputs`, whatever it sees."""
    policy = Policy("p", Codec(box(2), action_space).spec, NetworkConfig(hidden=(), **network))
    policy.actor.head.weight.data.zero_()
    policy.actor.head.bias.data.copy_(torch.tensor(outputs))
    return policy


def test_samples_are_scaled_to_bounds_where_there_are_any():
    actions = ActionSpec(low=(0, -1, -math.inf, 0), high=(10, 1, math.inf, math.inf))
    samples = np.float32([[1.5, -9, 50, -2]])
    assert ActionScale.of(actions, 3).apply(samples).tolist() == [[7.5, -1, 50, 0]]
    assert ActionScale.of(actions, None).apply(samples).tolist() == [[1.5, -1, 50, 0]]


def test_the_distribution_is_in_the_tasks_units():
    distribution = fixed_policy(box(1, low=0, high=4), [0.5]).distribution([0, 0])
    assert (distribution.mean, distribution.std) == ([3], [2])
    assert distribution.entropy == pytest.approx(0.5 * math.log(2 * math.pi * math.e * 4))


def test_sampling_follows_the_masked_probabilities():
    policy = fixed_policy(spaces.Discrete(3, start=10), [0, math.log(3), 9])
    distribution = policy.distribution([0, 0], mask=[1, 1, 0])
    np.testing.assert_allclose(distribution.probabilities[0], [0.25, 0.75, 0], atol=1e-6)
    assert distribution.entropy == pytest.approx(-0.25 * math.log(0.25) - 0.75 * math.log(0.75))
    drawn = policy.act(np.zeros((4000, 2)), mask=np.tile([1, 1, 0], (4000, 1)), deterministic=False)
    assert set(drawn) == {10, 11} and (drawn == 11).mean() == pytest.approx(0.75, abs=0.03)
    assert (policy.act([0, 0]), policy.act([0, 0], mask=[1, 1, 0])) == (12, 11)


@pytest.mark.parametrize(
    ("observation", "mask", "message"),
    [
        ([0, 0, 0], None, r"shape \(3,\), but its space declares \(2,\)"),
        ((np.zeros(2), {}), None, "reset returns a pair"),
        ([0, math.nan], None, "NaN"),
        ([0, 0], [0, 0, 0], "allows nothing"),
        ([0, 0], [1, 1], "has 2 entries"),
    ],
)
def test_bad_input_to_act_is_explained(observation, mask, message):
    with pytest.raises(InputError, match=message):
        fixed_policy(spaces.Discrete(3), [0, 0, 0]).act(observation, mask=mask)


@pytest.mark.parametrize("activation", ["tanh", "relu", "swish", "elu"])
@pytest.mark.parametrize("rows", [3, 3000])
def test_acting_computes_what_learning_does_for_few_rows_and_for_many(activation, rows):
    spec = Codec(box(2), spaces.Tuple([box(2), spaces.Discrete(3)])).spec
    policy = Policy("p", spec, NetworkConfig(activation=activation, sigma="state", init="normal"))
    actor = policy.actor
    inputs = 30 * np.random.default_rng(0).standard_normal((rows, 2), np.float32)
    policy.outputs([inputs])
    weight = actor.get_parameter("hidden.1.weight")
    weight.data = -weight.data  # New storage, as when an optimiser takes over.
    for ours, theirs in zip(policy.outputs([inputs])[1:4], actor(torch.tensor(inputs)), strict=True):
        assert ours.dtype == np.float32
        np.testing.assert_allclose(ours, theirs.detach(), rtol=1e-4, atol=1e-4)
