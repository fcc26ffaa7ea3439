"""The stated objectives of the off-policy algorithms, against the papers' losses and against sums worked by hand."""

import copy
import math

import numpy as np
import pytest
import torch
from torch.distributions import Categorical, Normal, TanhTransform
from torch.nn import functional

from gambol.algorithms.ars.objective import search_step
from gambol.algorithms.exploration import ActionNoise, GsdeNoise
from gambol.algorithms.losses import quantile_huber
from gambol.algorithms.off_policy.batch import Columns, ReplayBatch
from gambol.algorithms.sac.objective import smoothed, temperature_loss, truncated_quantiles
from gambol.buffers.episodes import Turn
from gambol.core.steps import Rows
from gambol.layers.q_network import init_batch_renorm
from gambol.networks.action_distribution import TensorActions
from gambol.networks.network import Network, TorchInitializer

from support import learners

B = 24


def build(algo, actions, network, learner=()):
    torch.manual_seed(0)
    settings = {"network": {"hidden": [8, 6], **network}, "learner": {"buffer_size": 100, **dict(learner)}}
    return learners.build(algo, learners.spec_of(*actions), settings | {"rewards.rnd": algo != "dqn"})


def minibatch(actions, signals):
    masks, chosen = torch.rand(2, B, actions.choices) < 0.7, torch.zeros(B, actions.choices)
    for choices in actions.branch_slices:
        taken = torch.randint(choices.start, choices.stop, (B,))
        masks[:, torch.arange(B), taken], chosen[torch.arange(B), taken] = True, 1 / len(actions.branches)
    (now, later), continuous = torch.randn(2, B, 4), torch.rand(B, actions.continuous) * 2 - 1
    returns, discounts = 2 * torch.randn(B, signals, 1), torch.rand(B, signals, 1)
    return Columns(now, later, masks[0], continuous, chosen, returns, discounts, masks[1])


def pairwise_quantile_loss(values, targets):
    levels = (torch.arange(values.shape[-1]) + 0.5)[:, None] / values.shape[-1]
    values, targets = torch.broadcast_tensors(values[..., None], targets[..., None, :])
    return ((levels - (targets < values).float()).abs() * functional.huber_loss(values, targets, "none")).mean(-1)


def act(learner, actor, inputs, mask, rng):
    """A sample, each choice's weight, and the weighted entropy."""
    heads, actions = actor(inputs), actor.actions
    if actor.config.sigma == "none":
        return heads.mean.tanh(), heads.logits, 0
    sample = heads.mean + heads.log_std.exp() * torch.tensor(rng.standard_normal((B, actions.continuous), np.float32))
    log_prob = Normal(heads.mean, heads.log_std.exp()).log_prob(sample) - TanhTransform().log_abs_det_jacobian(
        sample, None
    )
    branches = [Categorical(logits=heads.logits.masked_fill(~mask, -1e8)[:, s]) for s in actions.branch_slices]
    alphas = learner.temperature.log.detach().exp()
    entropy = -alphas[0] * log_prob.sum(1)
    entropy = entropy + sum(alphas[i - len(branches)] * b.entropy() / len(branches) for i, b in enumerate(branches))
    return sample.tanh(), torch.cat([heads.mean[:, :0], *(b.probs / len(branches) for b in branches)], 1), entropy


def rate(values, weights):
    return torch.einsum("nbscq,bc->nbsq", values, weights) if weights.shape[1] else values[:, :, :, 0]


def batch_of(data, learner):
    return ReplayBatch(data, np.arange(B), learner.spec.actions)


@pytest.mark.parametrize(
    ("algo", "actions", "network", "settings"),
    [
        ("sac", (2, ()), {}, {"output_penalty": 0.3}),
        ("sac", (0, (3,)), {"activation": "gelu"}, {}),
        ("sac", (2, (3, 2)), {"log_std_bounds": (-0.4, 0.4), "critics": 3}, {}),
        ("sac", (2, ()), {"sigma": "gsde", "mean_limit": 0.3, "log_std_init": -1}, {}),
        ("sac", (2, (2,)), {"sigma": "gsde", "gsde_expln": True, "gsde_full": False, "log_std_init": 0}, {}),
        ("sac", (1, ()), {"sigma": "fixed", "critic_form": "residual", "critic_hidden": (6, 6)}, {}),
        ("tqc", (2, ()), {"quantiles": 5}, {}),
        ("td3", (2, ()), {}, {"target_noise": 0.4}),
        ("droq", (2, ()), {"critic_dropout": 0.3}, {}),
    ],
)
def test_the_actor_critics_losses_are_the_papers(algo, actions, network, settings):
    policy, learner = build(algo, actions, network, settings)
    config, actor = learner.settings, policy.actor
    trailing = {"actor": actor} | {part: target.network for part, target in learner._named_targets.items()}
    for network in (actor, learner.critic, learner.temperature, *trailing.values()):
        for parameter in network.parameters():
            parameter.data.normal_(std=0.4)
    data, rng = minibatch(policy.spec.actions, 2), copy.deepcopy(learner.rng)

    with torch.no_grad():
        action, weights, entropy = act(learner, trailing["actor"], data.next_inputs, data.next_mask, rng)
        if algo == "td3":
            action = (action + torch.tensor(0.4 * rng.standard_normal((B, 2), np.float32)).clip(-0.5, 0.5)).clip(-1, 1)
        future = rate(trailing["critic"](torch.cat([data.next_inputs, action], 1), rng), weights)
        future = torch.cat([*future], -1).sort().values[..., :6] if algo == "tqc" else future.min(0).values
        targets = data.returns + data.discounts * (future + torch.as_tensor(entropy).view(-1, 1, 1))
    values = rate(learner.critic(torch.cat([data.inputs, data.continuous], 1), rng), data.chosen)
    errors = pairwise_quantile_loss(values, targets) if algo == "tqc" else (values - targets) ** 2 / 2
    torch.testing.assert_close(learner.critic_loss(batch_of(data, learner)), errors.sum(0).mean())

    action, weights, entropy = act(learner, actor, data.inputs, data.mask, rng)
    values = rate(learner.critic(torch.cat([data.inputs, action], 1), rng), weights).mean(-1)
    value = {"min": values.min(0).values, "mean": values.mean(0), "first": values[0]}[config.actor_value]
    penalty = config.output_penalty * actor(data.inputs).mean.square().mean() if config.output_penalty else 0
    torch.testing.assert_close(learner.actor_loss(batch_of(data, learner)), penalty - (value.mean(1) + entropy).mean())


@pytest.mark.parametrize("branches", [(3,), (3, 2)])
@pytest.mark.parametrize(("dueling", "quantiles", "double"), [(False, 1, False), (True, 1, True), (True, 4, True)])
def test_dqns_loss_is_the_papers(branches, dueling, quantiles, double):
    policy, dqn = build("dqn", (0, branches), {"dueling": dueling, "quantiles": quantiles}, {"double": double})
    actions = policy.spec.actions
    for parameter in dqn.target.network.parameters():
        parameter.data.normal_(std=0.4)
    data = minibatch(actions, 1)

    def values(actor, inputs):
        raw = actor.head_of(actor.features_of(inputs)).view(B, -1, quantiles)
        parts = [raw[:, choices] for choices in actions.branch_slices]
        return [raw[:, -1:] + part - part.mean(1, keepdim=True) for part in parts] if dueling else parts

    rated = values(dqn.target.network, data.next_inputs)
    ranked = values(policy.actor, data.next_inputs) if double else rated
    best = [
        q.mean(2).masked_fill(~data.next_mask[:, s], -1e8).argmax(1)
        for q, s in zip(ranked, actions.branch_slices, strict=True)
    ]
    future = sum(q[torch.arange(B), a] for q, a in zip(rated, best, strict=True)).detach() / len(branches)
    targets = data.returns[:, 0] + data.discounts[:, 0] * future
    every = torch.cat(values(policy.actor, data.inputs), 1)
    taken = (every * data.chosen[..., None]).sum(1)
    torch.testing.assert_close(policy.actor(data.inputs).logits, every.mean(2))
    loss = pairwise_quantile_loss(taken, targets) if quantiles > 1 else functional.huber_loss(taken, targets, "none")
    torch.testing.assert_close(dqn.loss(batch_of(data, dqn)), loss.sum(1).mean())


def test_quantile_loss_weighs_overestimates_by_one_minus_the_level():
    # Levels 1/4 and 3/4. Errors 3 and 0.5, both over: Huber gives 2.5 and 0.125.
    assert quantile_huber(torch.tensor([3.0, 0.5]), torch.tensor([0.0])).tolist() == [2.5 * 3 / 4, 0.125 / 4]


def test_target_smoothing_clips_the_noise_and_then_the_action():
    # Noises of 0.2, -2 and 2, held to 0.5.
    actions = smoothed(torch.tensor([0.0, 0.0, 0.75]), torch.tensor([1.0, -10.0, 10.0]), 0.2, 0.5)
    assert actions.tolist() == pytest.approx([0.2, -0.5, 1])


def test_a_temperature_falls_by_its_entropys_surplus_over_what_the_mask_allows():
    # The targets are -2 for two continuous actions, and 0.2 of the entropy of the two choices that are allowed.
    temperature = build("sac", (2, (3,)), {})[1].temperature
    surplus = temperature.surplus(torch.tensor([[1.0, 0.0], [3.0, 0.0]]), torch.tensor([[True, True, False]] * 2))
    (gradient,) = torch.autograd.grad(temperature_loss(temperature.log, surplus), temperature.log)
    assert gradient.tolist() == pytest.approx([4, -0.2 * math.log(2)])


def test_a_stored_action_has_the_probability_that_it_was_sampled_with():
    _, sac = build("sac", (2, ()), {})
    distribution = sac.distribution(torch.randn(B, 4), torch.ones(B, 0, dtype=torch.bool))
    action, log_prob = distribution.rsample()
    stored = TensorActions(action, torch.zeros(B, 0, dtype=torch.int64))
    torch.testing.assert_close(distribution.log_prob(stored), log_prob, atol=1e-3, rtol=1e-3)


def test_a_target_moves_by_its_share_of_the_way():
    _, dqn = build("dqn", (0, (3,)), {})
    dqn.target.network.head.bias.data.fill_(4)
    dqn.actor.head.bias.data.fill_(8)
    dqn.target.follow(0.25)
    assert dqn.target.network.head.bias.tolist() == [5, 5, 5]


def test_quantiles_are_pooled_before_the_highest_are_dropped():
    assert truncated_quantiles(torch.tensor([[[1.0, 2, 3]], [[9, 7, 8]]]), 1).tolist() == [[1, 2, 3, 7]]


def test_after_its_warm_up_batch_renorm_treats_a_batch_by_the_running_statistics():
    network, x = Network(), torch.randn(64, 3) + 1
    init_batch_renorm(TorchInitializer(network, np.random.default_rng(0)), "norm", 3)
    assert network.ops(learning=True).batch_renorm(x, "norm").mean().abs() < 1e-5
    network.norm.steps += 100_000
    expected = network.ops().batch_renorm(x, "norm")
    torch.testing.assert_close(network.ops(learning=True).batch_renorm(x, "norm"), expected)


def test_search_follows_the_best_directions_in_proportion_to_their_differences():
    # The best two have the returns 5, 1, 0 and 4, whose sample deviation is sqrt(17 / 3).
    weights = search_step(np.array([[5, 1], [2, 3], [0, 4], [np.nan, 9]]), top=2)
    np.testing.assert_allclose(weights, np.array([4, 0, -4, 0]) / (2 * np.sqrt(17 / 3)), atol=1e-5)


def turn(count, age):
    return Turn(Rows(np.arange(count), (), np.zeros(count)), np.full(count, age), np.arange(count))


def test_gsde_noise_is_a_fixed_function_of_the_state_between_draws_and_has_the_stated_spread():
    policy, _ = build("sac", (1, ()), {"sigma": "gsde", "log_std_init": -1})
    noise, rng, seen = GsdeNoise(policy.actor, 3), np.random.default_rng(0), [np.ones((5000, 4), np.float32)]
    records = [policy.decide(seen, None, rng, noise.of(turn(5000, age), rng)).record for age in range(4)]
    assert [(each["samples"] == records[0]["samples"]).all() for each in records] == [True, True, True, False]
    assert records[0]["samples"].std() == pytest.approx(np.exp(records[0]["log_std"][0, 0]), rel=0.03)


def test_ou_noise_drifts_and_starts_each_episode_afresh():
    noise, rng = ActionNoise(1, drifting=True), np.random.default_rng(0)
    spreads = [noise.draw(turn(5000, age), 0.5, rng).std() for age in (0, 1, 2, 3, 0)]
    np.testing.assert_allclose(spreads, 0.05 * np.sqrt([1, 2, 3, 4, 1]), rtol=0.04)
