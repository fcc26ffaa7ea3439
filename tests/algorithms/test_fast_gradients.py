"""Every algorithm's fast gradients, against autograd on its stated objective, over seeded random settings."""

import pkgutil
import random

import pytest

from gambol.config.algorithms import ALGORITHMS
from gambol.core.errors import GambolError
from gambol.diagnosis.compatibility import require_supported
from gambol.networks.optimizer import Optimizer

from support.learners import behavior_of, build, definition_of, spec_of, train_on_noise

ACCELERATED = [
    name
    for name in ALGORITHMS.built_in
    if definition_of(name) is not pkgutil.resolve_name(ALGORITHMS.find(name).learner)
]
# Each is a list of alternatives, of which one is drawn. Those that an algorithm refuses are passed over.
OPTIONS = [
    [{"network.activation": name} for name in ("tanh", "relu", "swish", "elu", "gelu")],
    [{}, {}, {"network.memory": {"size": 4, "sequence_length": 3}}],
    [{}, {"rewards.rnd": {"gamma": 0.5, "network": {"hidden": [4]}}}],
    [
        {},
        {"network.sigma": "state", "network.log_std_bounds": [-0.1, 0.1]},
        {"network.sigma": "gsde", "network.log_std_init": -1},
        {"network.sigma": "gsde", "network.log_std_init": 0, "network.gsde_expln": True, "network.gsde_full": False},
    ],
    [{}, {"network.mean_limit": 0.1}],
    [{}, {"network.shared_critic": True}],
    [{}, {"learner.ratio": "separate"}],
    [{}, {"learner.entropy": "mean"}],
    [{"learner.entropy_weight": 0.3}, {"learner.entropy_weight": 0.3, "learner.entropy_weight_end": 0}],
    [{"learner.clip_range": 0.02}, {"learner.clip_range": 0.1, "learner.clip_range_end": 0}],
    [{}, {"learner.value_clip_range": 0.02, "learner.value_weight": 0.7}],
    [{}, {"learner.clip_baseline": True, "learner.baseline_weight": 0.3}],
    [{}, {"learner.n_steps": 3}],
    [{"network.quantiles": 1}, {"network.quantiles": 4}],
    [{}, {"network.dueling": True}],
    [{}, {"learner.double": False}],
    [{}, {"network.critics": 3}],
    [{}, {"network.critic_form": "residual"}, {"network.critic_dropout": 0.3}],
    [{"learner.actor_value": each} for each in ("min", "mean", "first")],
    [{}, {"learner.output_penalty": 0.3}],
    [{}, {"learner.target_noise": 0.4, "learner.target_noise_limit": 0.3}],
    [{"learner.policy_delay": 1}, {"learner.policy_delay": 2}],
    [{"learner.batch_size": 12}],
    [{"learner.epochs": 2, "learner.buffer_size": 24}],
    [{"learner.warmup_steps": 18, "learner.steps_per_update": 6, "learner.buffer_size": 200}],
    [{"network.critic_hidden": [6, 6]}],
]


def draw_case(algo, seed):
    """A spec and settings that the algorithm accepts."""
    rng, algorithm = random.Random(f"{algo} {seed}"), ALGORITHMS.find(algo)
    specs = [spec_of(0, (3,)), spec_of(0, (3, 2))]
    if algorithm.actions != "discrete":
        specs = [spec_of(2)] if algo in ("tqc", "td3", "ddpg") else [spec_of(2), spec_of(2, (2, 3)), specs[1]]
    spec, settings = specs[seed % len(specs)], {"network.hidden": [8, 6], "learner.learning_rate": 0.02}
    for alternatives in OPTIONS:
        more = rng.choice(alternatives)
        try:
            behavior = behavior_of(algo, settings | more)
            require_supported("p", spec, behavior)
        except (ValueError, GambolError):
            continue
        settings |= more
    if algo in ("tqc", "qrdqn"):
        settings["network.quantiles"] = 4
    return spec, settings


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("algo", ACCELERATED)
def test_each_step_has_the_gradient_of_the_stated_objective(algo, seed, monkeypatch):
    spec, settings = draw_case(algo, seed)
    move, fast = Optimizer.move, []

    def keep(optimizer, *arguments):
        fast.append((optimizer.gradient.clone(), arguments))
        move(optimizer, *arguments)

    def compare(optimizer, *arguments):
        expected, expected_arguments = fast.pop(0)
        assert (optimizer.gradient - expected).norm() <= 1e-4 * expected.norm() + 1e-6, settings
        assert arguments == expected_arguments
        optimizer.gradient.copy_(expected)  # So that rounding does not part the two runs.
        move(optimizer, *arguments)

    monkeypatch.setattr(Optimizer, "move", keep)
    fast_metrics = train_on_noise(*build(algo, spec, settings), ticks=14)
    assert len(fast) >= 6
    monkeypatch.setattr(Optimizer, "move", compare)
    stated_metrics = train_on_noise(*build(algo, spec, settings, stated=True), ticks=14)
    assert not fast
    for own, stated in zip(fast_metrics, stated_metrics, strict=True):
        assert own == pytest.approx({name: stated[name] for name in own}, rel=1e-3, abs=1e-5)


def test_only_algorithms_with_no_gradient_of_their_own_are_left_out():
    assert set(ALGORITHMS.built_in) - set(ACCELERATED) == {"ars", "bc"}
