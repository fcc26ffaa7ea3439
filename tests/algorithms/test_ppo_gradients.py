"""The closed-form gradients, against autograd on the textbook loss written with torch.distributions."""

import pytest
import torch
from torch.distributions import Categorical, Normal

from gambol.algorithms.ppo.learner import Ppo, Samples
from gambol.config.learners import PpoConfig
from gambol.config.network import NetworkConfig
from gambol.config.rewards import ExtrinsicConfig
from gambol.core.specs import ActionSpec, BehaviorSpec, SensorSpec
from gambol.policy.policy import Policy
from gambol.rewards.extrinsic import Extrinsic

B, CLIP, BONUS = 40, 0.2, 0.3


def factors(policy, data):
    heads, actions = policy.actor(data.inputs), policy.spec.actions
    normal = Normal(heads.mean, heads.log_std.exp())
    branches = [Categorical(logits=heads.logits.masked_fill(~data.mask, -1e8)[:, s]) for s in actions.branch_slices]
    log_probs = [each.log_prob(data.chosen[:, index])[:, None] for index, each in enumerate(branches)]
    return (
        torch.cat([normal.log_prob(data.samples), *log_probs], 1),
        normal.entropy(),
        sum(b.entropy() for b in branches),
    )


def textbook_loss(policy, learner, config, data):
    log_prob, continuous_entropy, discrete_entropy = factors(policy, data)
    log_ratio = log_prob - data.log_prob
    ratio = (log_ratio.sum(1, keepdim=True) if config.ratio == "joint" else log_ratio).exp()
    surrogate = torch.min(ratio * data.advantages, ratio.clamp(1 - CLIP, 1 + CLIP) * data.advantages).mean()
    values = learner.valuer.of(data.inputs)
    errors = (values - data.returns) ** 2
    if limit := config.value_clip_range:
        errors = torch.max(errors, (data.values + (values - data.values).clamp(-limit, limit) - data.returns) ** 2)
    entropy = continuous_entropy.mean(1) if config.entropy == "mean" else continuous_entropy.sum(1)
    return -surrogate + config.value_weight * errors.mean() - BONUS * (entropy + discrete_entropy).mean()


@pytest.mark.parametrize("actions", [(2, ()), (0, (3,)), (0, (3, 2)), (3, (2, 4))])
@pytest.mark.parametrize(
    ("network", "learner"),
    [
        ({}, {}),
        ({"activation": "swish", "init": "normal"}, {"ratio": "separate", "value_clip_range": 0.3}),
        ({"activation": "relu", "shared_critic": True}, {"value_weight": 0.7}),
        ({"activation": "elu", "sigma": "state", "log_std_bounds": (-0.4, 0.4)}, {"entropy": "mean"}),
        ({"activation": "gelu", "mean_limit": 0.3}, {}),
        ({"hidden": (), "critic_hidden": (5,)}, {}),
    ],
)
def test_gradients_equal_autograds(actions, network, learner):
    torch.manual_seed(0)
    spec = BehaviorSpec((SensorSpec("x", (4,)),), ActionSpec.unit(*actions))
    policy = Policy("p", spec, NetworkConfig(**{"hidden": (8, 6), **network}))
    config = PpoConfig(**learner if actions[0] else {**learner, "entropy": "sum"})
    ppo = Ppo(policy, config, {"one": Extrinsic(ExtrinsicConfig()), "two": Extrinsic(ExtrinsicConfig())}, seed=0)
    parameters = [each for each in (*policy.actor.parameters(), *ppo.critic.parameters()) if each.numel()]
    for parameter in parameters:
        parameter.data.normal_(std=0.4)
    mask = torch.rand(B, spec.actions.choices) < 0.7
    chosen = (torch.rand(B, len(actions[1])) * torch.tensor(actions[1])).long()
    for branch, choices in enumerate(spec.actions.branch_slices):
        mask[torch.arange(B), choices.start + chosen[:, branch]] = True
    data = Samples(
        torch.randn(B, 4), torch.randn(B, actions[0]), chosen, mask, None, torch.randn(B, 1), *torch.randn(2, B, 2)
    )
    log_prob = factors(policy, data)[0].detach()
    data = data._replace(log_prob=log_prob + 0.2 * torch.randn_like(log_prob))

    expected = torch.autograd.grad(textbook_loss(policy, ppo, config, data), parameters)
    with torch.no_grad():
        ppo.differentiate(data, (data.inputs, data.inputs), CLIP, BONUS, masked=True)
    torch.testing.assert_close([each.grad for each in parameters], list(expected), rtol=1e-4, atol=1e-5)
