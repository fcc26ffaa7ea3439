"""Kernels make the updates that autograd makes of the stated objective, over seeded random settings and sizes."""

import random

import numpy as np
import pytest
import torch

from gambol.core.errors import DivergedError, GambolError
from gambol.core.specs import BehaviorSpec, SensorSpec
from gambol.core.types import Chunk
from gambol.diagnosis.compatibility import require_supported
from gambol.kernels import program
from gambol.layers.operations import RENORM_WARMUP

from support.learners import behavior_of, build, spec_of, train_on_noise

ALGORITHMS = ["ppo", "a2c", "sac", "tqc", "td3", "ddpg", "crossq", "droq", "dqn", "qrdqn"]
# Each is a list of alternatives, of which one is drawn. Those that an algorithm refuses are passed over.
OPTIONS = [
    [{"network.activation": name} for name in ("tanh", "relu", "swish", "elu", "gelu")],
    [{}, {"network.normalize": True, "network.normalize_limit": 1.5}],
    [{}, {}, {"network.stack": 2}, {"network.previous_action": True}],
    [{}, {}, {"rewards.rnd": {"gamma": 0.5, "network": {"hidden": [4]}}}, {"rewards.extrinsic.normalize": True}],
    [{}, {"rewards.extrinsic.strength": 0.5}],
    [
        {},
        {"network.sigma": "fixed", "network.log_std_init": -0.5},
        {"network.sigma": "state", "network.log_std_bounds": [-0.1, 0.1]},
        {"network.sigma": "gsde", "network.log_std_init": -1},
        {"network.sigma": "gsde", "network.log_std_init": 0.01, "network.gsde_expln": True, "network.gsde_full": False},
    ],
    [{}, {"network.mean_limit": 0.1}],
    [{}, {"learner.ratio": "separate"}],
    [{}, {"learner.entropy": "mean"}],
    [{"learner.entropy_weight": 0.3}, {"learner.entropy_weight": 0.3, "learner.entropy_weight_end": 0}],
    [{"learner.clip_range": 0.02}, {"learner.clip_range": 0.1, "learner.clip_range_end": 0}],
    [{}, {"learner.value_clip_range": 0.02, "learner.value_weight": 0.7}],
    [{"learner.normalize_advantages": each} for each in ("batch", "buffer", "none")],
    [{}, {}, {"learner.n_steps": 3}],
    [{}, {"network.quantiles": 5}, {"network.quantiles": 4, "learner.dropped_quantiles": 3}],
    [{}, {"network.dueling": True}],
    [{}, {"learner.double": False}],
    [{}, {"network.critics": 3}, {"network.critics": 1}],
    [
        {},
        {},
        {"network.critic_form": "layer_norm"},
        {"network.critic_form": "residual", "network.critic_hidden": [5, 5]},
    ],
    [{}, {}, {"network.bins": 11, "rewards.extrinsic.normalize": True, "rewards.extrinsic.return_limit": 2}],
    [{}, {"network.layer_norm": True}],
    [{}, {"learner.unit_weights": True}],
    [{}, {}, {"learner.sample_noise": "pink"}, {"learner.longest_repeat": 4}],
    [{}, {"network.critic_dropout": 0.3}],
    [{"learner.actor_value": each} for each in ("min", "mean", "first")],
    [{}, {"learner.output_penalty": 0.3}],
    [{}, {"learner.target_noise": 0.4, "learner.target_noise_limit": 0.3}],
    [{"learner.policy_delay": 1}, {"learner.policy_delay": 2}],
    [{"learner.tau": 0.2, "learner.target_every": 1}, {"learner.tau": 1.0, "learner.target_every": 3}, {}],
    [{}, {"learner.learn_temperature": False}, {"learner.target_entropy": 0.5}, {"learner.initial_temperature": 0.2}],
    [{}, {"learner.critic_learning_rate": 0.005, "learner.learning_rate_end": 0}],
    [{"learner.max_gradient_norm": each} for each in (None, 0.05, 100)],
    [
        {"learner.optimizer.name": name, "learner.optimizer.weight_decay": decay}
        for name in ("adam", "adamw", "rmsprop")
        for decay in (0, 0.1)
    ],
]
SMALL = {"learner.learning_rate": 0.01, "learner.optimizer.epsilon": 0.01}  # A tiny epsilon would magnify rounding.
ON_POLICY = {"learner.epochs": 2, "learner.buffer_size": 36}
OFF_POLICY = {"learner.warmup_steps": 18, "learner.steps_per_update": 6, "learner.buffer_size": 50}


def base_settings(algo, **more):
    on_policy = algo in ("ppo", "a2c")
    sizes = {"network.hidden": [8, 6], "learner.batch_size": 12} | (
        {"network.critic_hidden": [7]} if "dqn" not in algo else {}
    )
    return SMALL | sizes | (ON_POLICY if on_policy else OFF_POLICY) | more


def spec_for(algo, number=0):
    discrete = [spec_of(0, (3, 2)), spec_of(0, (3,))]
    if "dqn" in algo:
        return discrete[number % 2]
    specs = [spec_of(2), spec_of(1)] if algo in ("tqc", "td3", "ddpg") else [spec_of(2, (2, 3)), spec_of(3), *discrete]
    return specs[number % len(specs)]


def draw_case(algo, seed):
    """A spec and settings that the algorithm accepts."""
    rng, spec = random.Random(f"{algo} {seed}"), spec_for(algo, seed)

    def widths(fewest):
        return [rng.choice([3, 4, 7, 13, 16, 33]) for _ in range(rng.randint(fewest, 3))]

    settings = base_settings(algo) | {"network.hidden": widths(0)}
    drawn = [{"network.critic_hidden": widths(1)}]
    # Batch statistics of two columns leave a gradient that is nothing but rounding.
    drawn.append({"learner.batch_size": rng.choice([7, 17, 33] if algo == "crossq" else [1, 2, 7, 16, 17, 33])})
    if algo in ("ppo", "a2c"):
        drawn.append(rng.choice([{}, {"network.memory": {"size": rng.choice([2, 6, 18]), "sequence_length": 3}}]))
        drawn.append(rng.choice([{}, {}, {"network.shared_critic": True, "network.critic_hidden": None}]))
        drawn.append(rng.choice([{}, {}, {"learner.batch_size": None}]))
    else:
        drawn.append(rng.choice([{}, {"learner.train_every": 18}]))
    for more in drawn + [rng.choice(alternatives) for alternatives in OPTIONS]:
        try:
            require_supported("p", spec, behavior_of(algo, settings | more))
        except (ValueError, GambolError):
            continue
        settings |= more
    return spec, settings


def flattened(tree, path=""):
    if isinstance(tree, dict | list | tuple):
        pairs = tree.items() if isinstance(tree, dict) else enumerate(tree)
        return {name: leaf for key, each in pairs for name, leaf in flattened(each, f"{path}/{key}").items()}
    return {} if isinstance(tree, Chunk) else {path: tree}


def trained(algo, spec, settings, backend, *, ticks=14, threads=1, prepare=None, **noise):
    """Every weight, moment, target and generator after some updates, and the metrics."""
    policy, learner = build(algo, spec, settings | {"backend": backend}, threads=threads)
    if prepare:
        prepare(learner)
    metrics = train_on_noise(policy, learner, ticks, **noise)
    assert metrics, "it must have learned"
    return flattened({"policy": policy.state(), "learner": learner.state()}), metrics


def assert_same_updates(algo, spec, settings, **options):
    (own, own_metrics), (stated, stated_metrics) = (
        trained(algo, spec, settings, backend, **options) for backend in ("kernels", "torch")
    )
    assert own.keys() == stated.keys()
    for name, expected in stated.items():
        if np.asarray(expected).dtype.kind == "f":
            error = np.linalg.norm(np.ravel(own[name] - expected).astype(float))
            assert error <= 2e-3 * np.linalg.norm(np.ravel(expected).astype(float)) + 1e-5, (name, settings)
        else:
            assert np.array_equal(own[name], expected), (name, settings)
    if "learner.train_every" not in settings:  # Of several updates in one call, kernels measure the last.
        assert own_metrics == [pytest.approx(each, rel=2e-3, abs=1e-4) for each in stated_metrics], settings


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("algo", ALGORITHMS)
def test_random_settings(algo, seed):
    assert_same_updates(algo, *draw_case(algo, seed))


@pytest.mark.parametrize(
    "noise", [{"spread": 0}, {"spread": 300}, {"reward_scale": 1e6}, {"reward_scale": 1e-12}], ids=str
)
@pytest.mark.parametrize("algo", ["ppo", "sac", "tqc", "qrdqn"])
def test_extreme_inputs(algo, noise):
    activation = {"ppo": "tanh", "sac": "swish", "tqc": "elu", "qrdqn": "gelu"}[algo]
    settings = base_settings(algo) | {"network.activation": activation, "learner.learning_rate": 1e-4}
    assert_same_updates(algo, spec_for(algo), settings, ticks=9, **noise)


def test_batch_renormalisation_after_its_warm_up():
    def age(learner):
        for name, buffer in learner.critic.named_buffers():
            buffer.fill_({"steps": RENORM_WARMUP - 2, "mean": 0.5, "variance": 0.02}[name.rpartition(".")[2]])

    assert_same_updates("crossq", spec_of(2), base_settings("crossq"), prepare=age)


@pytest.mark.parametrize("spec", [spec_of(2), spec_of(1, (3,))], ids=["continuous", "hybrid"])
@pytest.mark.parametrize("tau", [0.2, None])
def test_a_categorical_critic_with_batch_norm_and_unit_weights(spec, tau):
    network = {"network.critic_form": "batch_norm", "network.bins": 13, "network.critic_hidden": [7, 5]}
    rewards = {"rewards.extrinsic": {"normalize": True, "return_limit": 1.5, "strength": 2}}
    learner = {"learner.tau": tau, "learner.unit_weights": True}
    assert_same_updates("sac", spec, base_settings("sac") | network | rewards | learner)


def test_dropout_before_batch_norm():
    network = {"network.critic_form": "batch_norm", "network.critic_dropout": 0.3}
    assert_same_updates("sac", spec_of(2), base_settings("sac") | network)


def test_a_kl_limit_ends_the_update_at_the_same_step():
    settings = base_settings("ppo") | {"learner.epochs": 9, "learner.target_kl": 0.002}
    state, metrics = trained("ppo", spec_of(2), settings, "kernels")
    assert len(metrics) == 2 and 2 < state["/learner/optimizer/steps"] < 27
    assert_same_updates("ppo", spec_of(2), settings)


@pytest.mark.parametrize(("target", "moves"), [(1e-8, np.less), (10.0, np.greater)])
def test_the_rate_follows_the_kl_alike(target, moves):
    settings = base_settings("ppo") | {"learner.adaptive_kl": target, "learner.learning_rate": 1e-3}
    settings |= {"learner.learning_rate_end": None}
    assert moves(trained("ppo", spec_of(2), settings, "kernels")[1][-1]["Policy/Learning Rate"], 1e-3)
    assert_same_updates("ppo", spec_of(2), settings)


@pytest.mark.parametrize("algo", ["sac", "tqc", "dqn", "qrdqn"])
def test_priorities_and_their_weights(algo):
    assert_same_updates(algo, spec_for(algo), base_settings(algo) | {"learner.prioritized": {"alpha": 0.9}})


@pytest.mark.parametrize("algo", ["ppo", "sac", "td3"])
def test_a_critic_that_sees_more(algo):
    sensors = (SensorSpec("a", (1,)), SensorSpec("hidden", (2,)), SensorSpec("b", (1,)))
    spec = BehaviorSpec(sensors, spec_for(algo).actions)
    assert_same_updates(algo, spec, base_settings(algo) | {"network.critic_only": ["hidden"]})


def test_an_lstm_before_the_hidden_layers():
    memory = {"size": 6, "sequence_length": 3, "position": "first"}
    assert_same_updates("ppo", spec_of(2, (3,)), base_settings("ppo") | {"network.memory": memory})


def test_a_long_update_returns_to_python_between_minibatches(monkeypatch):
    """So that Ctrl-C is heard."""
    whole, _ = trained("ppo", spec_of(2), base_settings("ppo"), "kernels")
    monkeypatch.setattr("gambol.algorithms.ppo.kernel_learner._LONGEST_RUN", 1)
    repeats, run = [], program.Program.run
    monkeypatch.setattr(program.Program, "run", lambda self, count=1: repeats.append(count) or run(self, count))
    parted, _ = trained("ppo", spec_of(2), base_settings("ppo"), "kernels")
    assert set(repeats) == {1}
    assert [name for name in whole if not np.array_equal(whole[name], parted[name])] == []


@pytest.mark.parametrize("memory", [None, {"size": 4, "sequence_length": 3}])
def test_observations_too_large_to_convert_at_once_give_the_same_updates(memory, monkeypatch):
    monkeypatch.setattr("gambol.algorithms.on_policy.minibatches._FLOATS_AT_ONCE", 4 * 30)
    assert_same_updates("ppo", spec_for("ppo"), base_settings("ppo") | {"network.memory": memory})


@pytest.mark.parametrize("algo", ["ppo", "tqc", "crossq", "dqn"])
def test_the_number_of_threads_changes_no_bit(algo, monkeypatch):
    monkeypatch.setattr(program, "_WORTH_A_TASK", 1)
    settings = base_settings(algo) | {"network.hidden": [33, 18]}
    if algo == "ppo":
        settings["network.memory"] = {"size": 10, "sequence_length": 3}

    learners = []
    one, _ = trained(algo, spec_for(algo), settings, "kernels")
    three, _ = trained(algo, spec_for(algo), settings, "kernels", threads=3, prepare=learners.append)
    assert learners[0]._graph.threads == 3
    assert [name for name in one if not np.array_equal(one[name], three[name])] == []


@pytest.mark.parametrize("poison", [np.nan, np.inf])
@pytest.mark.parametrize("activation", ["tanh", "relu", "swish", "elu", "gelu"])
@pytest.mark.parametrize("algo", ["ppo", "sac", "tqc", "dqn"])
def test_a_value_that_is_not_finite_is_never_hidden(algo, activation, poison):
    """In a network that does not act, so that only the update can notice."""

    def spoil(learner):
        network = (
            learner.critic if algo == "ppo" else (learner.target if algo == "dqn" else learner.critic_target).network
        )
        weights = dict(network.named_parameters())
        # An infinity before tanh is rightly 1, and one that the other critic undercuts is rightly dropped.
        names = [name for name in weights if name.endswith("head.bias")]
        if np.isnan(poison):
            names = [name for name in weights if name.endswith("hidden.0.bias")][-1:]
        with torch.no_grad():
            for name in names:
                weights[name][: 1 if np.isnan(poison) else None] = poison

    settings = base_settings(algo) | {"network.activation": activation}
    with pytest.raises(DivergedError), np.errstate(all="ignore"):
        trained(algo, spec_for(algo), settings, "kernels", prepare=spoil)
