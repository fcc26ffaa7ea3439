"""Curiosity, adversarial imitation and cloning, on tasks that each show one thing."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest

import gambol
from gambol.config.network import NetworkConfig
from gambol.core.specs import BehaviorSpec, SensorSpec
from gambol.core.steps import Actions
from gambol.policy.policy import Policy
from gambol.rewards.signal import Transitions
from gambol.storage.run_folder import find_checkpoint

from support.crowd import SPEC
from support.envs import Cue, Mimic
from support.learners import build_signal
from support.runs import LEARNERS, QUICK, SAMPLES, assert_same_run, metrics, needs_samples

SMALL = {"network": {"hidden": [16]}}
PPO = {"learner.buffer_size": 128, "learner.epochs": 2, "learner.learning_rate": 0.01, "network.hidden": [16]}
REPLAYING = {
    "learner.batch_size": 32,
    "learner.steps_per_update": 8,
    "learner.learning_rate": 0.01,
    "network.hidden": [16],
}


def contrary(name="contrary.npz", continuous=False):
    """An expert that does the opposite of what Mimic pays for, so that only imitation can explain it."""
    signs = np.resize([-1.0, 1.0], (40, 1))
    np.savez(
        name, observations=signs, actions=-0.6 * signs if continuous else (1 - signs).astype(int), terminals=np.ones(40)
    )
    return name


class Push(Mimic):
    def __init__(self):
        super().__init__()
        self.action_space = type(self.observation_space)(-1, 1, (1,))


@pytest.mark.parametrize("kind", ["curiosity", "rnd"])
def test_what_has_been_seen_stops_paying_and_what_is_new_does_not(kind):
    signal = build_signal(kind, Policy("p", SPEC, NetworkConfig()), learning_rate=0.003, **SMALL)
    rng, rows = np.random.default_rng(0), np.arange(32)

    def moves(centre):
        before, push = (
            rng.normal(centre, 0.1, (32, 2)).astype(np.float32),
            rng.uniform(-1, 1, (32, 1)).astype(np.float32),
        )
        return Transitions(
            (before,), (before + push / 4,), rows, rows, Actions(push, np.zeros((32, 1), int)), rows < 0, rows * 0
        )

    assert signal.paid(moves(1)).any() == (kind == "rnd")  # Curiosity pays nothing until it has learned.
    for _ in range(300):
        signal.learn(moves(1))
    assert 20 * signal.paid(moves(1)).mean() < signal.paid(moves(-3)).mean()


def test_a_signal_sees_only_the_sensors_named():
    policy = Policy("p", BehaviorSpec((SensorSpec("a", (1,)), SensorSpec("b", (1,))), SPEC.actions), NetworkConfig())
    signal, rows = build_signal("rnd", policy, sensors=("b",), **SMALL), np.arange(3)
    seen = np.float32([[1], [2], [1]]), np.float32([[1], [1], [2]])
    actions = Actions(np.zeros((3, 1)), np.zeros((3, 1), int))
    first, other_a, other_b = signal.paid(Transitions(seen, seen, rows, rows, actions, rows < 0, rows * 0))
    assert first == pytest.approx(other_a) and first != pytest.approx(other_b)
    with pytest.raises(gambol.InputError, match="names 'c', but behavior 'p' has a, b"):
        build_signal("rnd", policy, sensors=("c",))


def test_novelty_is_valued_past_the_end_of_an_episode_and_the_worlds_reward_is_not():
    signal = {"gamma": 0.5, "learning_rate": 0, **SMALL}
    settings = PPO | {
        "rewards.rnd": signal,
        "rewards.extrinsic.gamma": 0.5,
        "env.kwargs": {"length": 1, "truncate": False},
    }
    last = metrics(
        gambol.train(
            {}, env="support.envs:Steady", steps=6000, seed=0, num_envs=8, settings=settings | {"summary_every": 1000}
        ).path
    )[-1]
    assert last["Policy/Extrinsic Value Estimate"] == pytest.approx(1, abs=0.02)
    assert last["Policy/Rnd Value Estimate"] > 1.3 * last["Policy/Rnd Step Reward"] > 0


@pytest.mark.parametrize(
    ("algo", "settings", "vail"),
    [
        ("ppo", PPO, False),
        ("ppo", PPO, True),
        ("sac", REPLAYING | {"learner.initial_temperature": 0.02}, False),
        ("dqn", REPLAYING, False),
    ],
)
def test_gail_alone_follows_the_expert(algo, settings, vail):
    gail = {
        "demo_path": contrary(),
        "use_actions": True,
        "use_vail": vail,
        "learning_rate": 0.01,
        "gradient_penalty": 0.1,
        **SMALL,
    }
    run = gambol.train(
        env=Mimic,
        algo=algo,
        steps=1500,
        seed=0,
        num_envs=8,
        settings=settings | {"rewards": {"extrinsic": None, "gail": gail}},
    )
    assert gambol.load(run).act([[-1], [1]]).tolist() == [1, -1]
    assert metrics(run.path)[-1].keys() >= {"Losses/GAIL Loss", *["Losses/GAIL KL Loss"] * vail}


@pytest.mark.parametrize(("algo", "network"), [("ppo", {"action_range": 3}), ("sac", {})])
def test_pretraining_clones_at_the_experts_full_strength(algo, network):
    cloning = {"demo_path": contrary(continuous=True), "pretrain_epochs": 400, "strength": 30}
    run = gambol.train(
        {"network": {"hidden": [8], **network}, "cloning": cloning}, env=Push, algo=algo, seed=0, stop_at=0
    )
    np.testing.assert_allclose(gambol.load(run).act([[-1], [1]]), [[0.6], [-0.6]], atol=0.05)


def test_the_side_loss_holds_sway_only_until_it_has_decayed():
    settings = PPO | {"cloning": {"demo_path": contrary(), "steps": 1000, "epochs": 20}}
    early = gambol.load(gambol.train(env=partial(Mimic), steps=400, seed=0, num_envs=8, settings=settings))
    assert early.act([[-1], [1]]).tolist() == [1, -1]
    run = gambol.train(env=Mimic, steps=2000, seed=0, num_envs=8, settings=settings | {"summary_every": 500})
    assert ["Losses/Pretraining Loss" in row for row in metrics(run.path)] == [True, True, False, False]


def test_demonstrations_seed_a_replay():
    np.savez(
        "paid.npz",
        observations=np.full((50, 1), 5.0),
        actions=np.ones(50, int),
        rewards=np.full(50, 9),
        dones=np.ones(50),
    )
    settings = REPLAYING | {"learner.steps_per_update": 1}
    run = gambol.train(env=Mimic, algo="dqn", demos="paid.npz", steps=400, seed=0, settings=settings)
    assert gambol.load(run).outputs([np.float32([[5]])]).logits[0, 1] == pytest.approx(9, abs=0.5)


def test_offline_cloning_needs_no_simulator_and_keeps_its_best_weights(cli):
    rng = np.random.default_rng(0)
    seen = rng.standard_normal((300, 8))
    np.savez(
        "noisy.npz",
        observations=seen,
        actions=seen[:, 0] + rng.standard_normal(300) > 0,
        dones=np.arange(300) % 10 == 9,
    )
    output = cli(
        "train",
        "--algo",
        "bc",
        "--demos",
        "noisy.npz",
        "--set",
        "learner.patience=5",
        "--set",
        "summary_every=2000",
        "--seed",
        0,
    ).out
    losses = [row["Losses/Held-out Loss"] for row in metrics("results/ppo")]
    assert (
        "stopped falling" in output
        and f"held-out loss {min(losses):.4g}" in output
        and np.argmin(losses) == len(losses) - 6
    )
    assert gambol.load("results/ppo").act([3, *[0] * 7]) == 1 and Path("results/ppo/noisy.onnx").exists()


def test_cloning_with_memory_recalls_what_the_expert_did():
    signs = np.resize([0, 1], 30)
    shown = np.zeros((30, 3, 1))
    shown[:, 0, 0] = 2 * signs - 1
    np.savez(
        "cue.npz",
        obs_0=shown.reshape(90, 1),
        obs_1=np.tile([1.0, 0], (90, 1)),
        actions=signs.repeat(3),
        dones=np.arange(90) % 3 == 2,
    )
    env, settings = (
        partial(Cue, delay=2),
        {"network.hidden": [8], "network.memory.size": 8, "learner.learning_rate": 0.02},
    )
    run = gambol.train(env=env, algo="bc", demos="cue.npz", steps=6000, seed=0, settings=settings)
    assert gambol.evaluate(gambol.load(run), env, episodes=20).mean_return == 1


@needs_samples
def test_cloning_a_real_recording_beats_its_commonest_action():
    data = gambol.read_demonstrations(SAMPLES / "demos" / "ExpertPyramid.demo")
    gambol.write_demonstrations(data.select(slice(7)), "train.npz")
    policy, held = (
        gambol.load(gambol.train(algo="bc", demos="train.npz", seed=0, steps=60_000)),
        data.select(slice(7, None)).arrays(),
    )
    taken = held["discrete_actions"][:, 0]
    assert (policy.act({key: held[key] for key in policy.observation_space}) == taken).mean() > np.bincount(
        taken
    ).max() / len(taken)


@pytest.mark.parametrize("player", ["scripted", "results/old", "support.envs:circle"])
def test_a_student_learns_from_a_live_teacher_and_resumes_exactly(player, cli):
    gambol.train(env="arena/FoodCollector", run_id="old", stop_at=0, settings={"network.stack": 2})
    settings = {
        "behaviors.Teacher.player": player,
        "network.hidden": [16],
        "learner.learning_rate": 0.01,
        "summary_every": 500,
    }
    train = partial(gambol.train, env="arena/FoodCollector", algo="bc", steps=2000, seed=0, settings=settings)
    train(run_id="cut", stop_at=900)
    assert_same_run(train(run_id="whole").path, gambol.train(run_id="cut", resume=True).path)
    losses = [row["Losses/Cloning Loss"] for row in metrics("results/whole")]
    assert losses[-1] < 0.8 * losses[0] and "Teacher" in cli("eval", "results/whole", "--episodes", 1).out


@pytest.mark.parametrize("algo", ["ppo", "sac", "qrdqn", "bc"])
def test_everything_at_once_resumes_exactly_with_images_hybrid_actions_and_memory(algo, cli):
    kwargs = {"discrete": algo == "qrdqn"}
    cli(
        "record",
        "support.envs:Scene",
        "--random",
        "--set",
        f"env.kwargs.discrete={kwargs['discrete']}",
        "--episodes",
        4,
        "--out",
        "a.npz",
    )
    gail = {"demo_path": "a.npz", "use_actions": True, "use_vail": True, **SMALL}
    settings = {
        "algo": algo,
        "steps": 9000 if algo == "bc" else 260,
        "seed": 1,
        "env": {"id": "support.envs:Scene", "kwargs": kwargs},
    }
    settings = (
        LEARNERS.get(algo, QUICK if algo == "ppo" else {})
        | settings
        | {"network.memory": {"size": 8, "sequence_length": 4}, "network.stack": 2}
    )
    settings.pop("env.id", None)
    if algo != "bc":
        settings |= {"rewards": {"curiosity": SMALL | {"normalize": True}, "rnd": SMALL, "gail": gail}}
    if algo in ("ppo", "sac"):
        settings |= {"cloning": {"demo_path": "a.npz", "pretrain_epochs": 1, "epochs": 1}}
    if algo != "ppo":
        settings |= {"learner.demo_path": "a.npz"} | (
            {} if algo == "bc" else {"learner.n_steps": 1, "learner.steps_per_update": 30}
        )
    gambol.train({}, settings=settings, run_id="cut", stop_at=150)
    whole = gambol.train({}, settings=settings, run_id="whole")
    assert_same_run(whole.path, gambol.train(run_id="cut", resume=True).path)
    assert find_checkpoint(whole.path).manifest["behaviors"]["Scene"]["updates"] > 2
