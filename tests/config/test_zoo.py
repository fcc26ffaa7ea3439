"""RL Zoo files."""

import json
from pathlib import Path

import numpy as np
import pytest

import gambol
from gambol.config.layers import flatten
from gambol.envs.gymnasium.maker import EnvMaker, locate

from support.envs import Reach


@pytest.fixture
def check(cli):
    def run(name, text, *arguments, code=0):
        Path(name).write_text(text)
        result = cli("check", name, "--json", *arguments, code=code)
        run.said = result.err
        return {".".join(path): value for path, value in flatten(json.loads(result.out))} if not code else result.err

    return run


TQC = """
Pendulum-v0: &base
  env_wrapper:
    - sb3_contrib.common.wrappers.TimeFeatureWrapper
    - rl_zoo3.wrappers.HistoryWrapper:
        horizon: 3
  n_timesteps: !!float 2e2
  policy: 'MlpPolicy'
  n_envs: 2
  learning_rate: lin_3e-4
  normalize: "{'norm_obs': True, 'norm_reward': False}"
  ent_coef: auto_0.1
  train_freq: 32
  gradient_steps: 8
  use_sde: True
  policy_kwargs: "dict(net_arch=[16, 16, 16], n_critics=3, optimizer_class=th.optim.AdamW,
                       log_std_init=-2.5, optimizer_kwargs=dict(weight_decay=0.1))"
MountainCarContinuous-v0:
  <<: *base
  replay_buffer_class: HerReplayBuffer
  replay_buffer_kwargs: "dict(goal_selection_strategy='final', n_sampled_goal=2,)"
"""


def test_an_entry_is_picked_translated_and_trains(check, cli):
    expected = {
        "algo": "tqc",
        "steps": 200,
        "network.hidden": [16, 16, 16],
        "network.critics": 3,
        "network.normalize": True,
        "network.sigma": "gsde",
        "network.log_std_init": -2.5,
        "network.mean_limit": 2,
        "rewards.extrinsic.normalize": False,
        "learner.learning_rate": 3e-4,
        "learner.learning_rate_end": 0,
        "learner.initial_temperature": 0.1,
        "learner.train_every": 64,
        "learner.steps_per_update": 8,
        "learner.optimizer.name": "adamw",
        "learner.optimizer.weight_decay": 0.1,
    }
    assert check("mine.yml", TQC, "--env", "Pendulum-v1", "--algo", "tqc").items() >= expected.items()
    assert "Pendulum-v0 is used, since there is no entry for Pendulum-v1" in check.said
    assert check("tqc.yml", TQC, "--env", "MountainCarContinuous-v0")["learner.hindsight.strategy"] == "final"
    cli("train", "tqc.yml", "--env", "Pendulum-v1")
    policy = gambol.load("results/ppo")
    assert policy.observation_space.shape == (3 * (3 + 1) + 3,)
    assert gambol.evaluate(policy, "Pendulum-v1", episodes=1).mean_length == 200


@pytest.mark.parametrize(
    ("algo", "text", "expected"),
    [
        (
            "ppo",
            "n_envs: 8, n_steps: 32, batch_size: 512, clip_range: lin_0.2, normalize: true",
            {
                "learner.buffer_size": 256,
                "learner.batch_size": 256,
                "learner.clip_range_end": 0,
                "rewards.extrinsic.normalize": True,
                "network.action_range": None,
            },
        ),
        (
            "a2c",
            "n_envs: 4, policy_kwargs: {net_arch: {pi: [8], vf: [4]}}",
            {"learner.buffer_size": 20, "network.critic_hidden": [4], "learner.optimizer.name": "rmsprop"},
        ),
        (
            "dqn",
            "train_freq: 256, gradient_steps: 128, target_update_interval: 10",
            {"learner.target_every": 128, "learner.double": False},
        ),
        (
            "dqn",
            "target_update_interval: 1000, exploration_fraction: 0.2",
            {"learner.target_every": 250, "learner.epsilon_share": 0.2},
        ),
        (
            "td3",
            "train_freq: [1, episode], gradient_steps: -1, noise_type: ornstein-uhlenbeck, noise_std: 0.5",
            {"learner.train_every": "episode", "learner.action_noise": "ou"},
        ),
        (
            "trpo",
            "target_kl: 0.02, cg_damping: 0.3, n_critic_updates: 4, sub_sampling_factor: 2",
            {"learner.max_kl": 0.02, "learner.damping": 0.3, "learner.epochs": 4, "learner.subsample": 2},
        ),
        ("sac", "ent_coef: 0.2", {"learner.initial_temperature": 0.2, "learner.learn_temperature": False}),
        (
            "ars",
            "policy: LinearPolicy, n_delta: 4, n_top: 1",
            {"network.hidden": [], "learner.top_directions": 1, "network.normalize": False},
        ),
        ("her", "model_class: sac, online_sampling: false", {"algo": "sac", "learner.hindsight.online": False}),
    ],
)
def test_each_algorithms_keys_keep_their_meaning(check, algo, text, expected):
    assert check(f"{algo}.yml", f"Pendulum-v1: {{n_timesteps: 9, {text}}}").items() >= expected.items()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            """policy_kwargs: "dict(net_arch=open('touched', 'w'))" """,
            "line 3: Pendulum-v1.policy_kwargs.net_arch holds code",
        ),
        ("""normalize: "__import__('os').mkdir('touched')" """, "holds code"),
        ("""policy_kwargs: "dict(net_arch=[64" """, "not a whole Python expression"),
        (f"policy_kwargs: '{'[' * 4000}{']' * 4000}'", "not a whole Python expression"),
        (f"policy_kwargs: '{'1' * 20_000}'", "longer than the limit"),
        (
            """policy_kwargs: "dict(share_features_extractor=True)" """,
            "policy_kwargs.share_features_extractor is not supported",
        ),
        ("callback: [x]", "line 3: Pendulum-v1.callback is not supported"),
        ("learning_rate: lin_fast", "line 3: Pendulum-v1.learning_rate must be a number"),
        ("env_wrapper: rl_zoo3.wrappers.Unheard", "no built-in equivalent"),
        ("env_wrapper: [{rl_zoo3.wrappers.AtariWrapper: 4}]", "with its arguments indented under it"),
        (f"policy_kwargs: dict(n_critics=0x{'f' * 5000})", "n_critics is a number of over 40 digits"),
    ],
    ids=range(11),
)
def test_what_is_not_supported_is_named_and_nothing_is_run(check, line, message):
    assert message in check("sac.yml", f"Pendulum-v1:\n  n_timesteps: 9\n  {line}\n", code=2)
    assert not Path("touched").exists()


def test_a_missing_choice_of_task_or_algorithm_is_asked_for(check):
    assert "with --env" in check("tqc.yml", TQC, code=2)
    assert "with --algo" in check("mine.yml", TQC, "--env", "Pendulum-v1", code=2)
    assert "no entry for Acrobot-v1" in check("tqc.yml", TQC, "--env", "Acrobot-v1", code=2)


def play(wrapper, actions, env="Pendulum-v1", **options):
    made = EnvMaker(env, locate(env), wrappers=[(wrapper, options)] if wrapper else [])()
    first, _ = made.reset(seed=0)
    steps = [made.step(np.float32(action)) for action in actions]
    assert all(made.observation_space.contains(seen) for seen in (first, *(step[0] for step in steps)))
    return [np.array(column) for column in zip(*steps, strict=True)]


def test_the_built_in_wrappers():
    pushes = [[1], [1], [2], [2]]
    seen, rewards, *_ = play(None, pushes)
    np.testing.assert_allclose(play("TimeFeature", pushes)[0][:, 3], 1 - np.arange(1, 5) / 200)
    np.testing.assert_array_equal(play("History", pushes)[0][2], [*seen[1], *seen[2], 1, 2])
    np.testing.assert_array_equal(play(None, pushes, "PendulumNoVel-v1")[0], seen * [1, 1, 0])
    np.testing.assert_allclose(play("FrameSkip", [[1], [2]], skip=2)[1], [rewards[:2].sum(), rewards[2:].sum()])
    np.testing.assert_allclose(play("DelayedReward", pushes, delay=3)[1], [0, 0, rewards[:3].sum(), 0])
    np.testing.assert_array_equal(play("ActionSmoothing", [[2], [1]], smoothing_coef=0.5)[0], seen[:2])
    assert (play("ActionNoise", pushes)[0] == play("ActionNoise", pushes)[0]).all() and (
        play("ActionNoise", pushes)[0] != seen
    ).all()


def test_a_wrapper_that_insists_on_a_tuple_gets_one_for_a_list():
    assert play("ReshapeObservation", [[0]], shape=[3, 1])[0].shape == (1, 3, 1)


def test_truncating_on_success_waits_for_a_streak():
    env = EnvMaker(
        "reach", lambda: Reach(ends=False), wrappers=[("TruncateOnSuccess", {"n_successes": 2, "reward_offset": 1})]
    )()
    env.reset(seed=0)
    env.unwrapped.goal = env.unwrapped.place
    assert [env.step(np.zeros(2))[1:4] for _ in range(2)] == [(1, False, False), (1, False, True)]


@pytest.mark.parametrize(("algo", "hidden"), [("dqn", []), ("qrdqn", []), ("td3", [256, 256]), ("ppo", [])])
def test_the_layers_after_a_cnn_are_sb3s(algo, hidden, cli):
    Path("zoo.yml").write_text("CartPole-v1: {policy: CnnPolicy, n_timesteps: 1000}")
    shown = json.loads(cli("check", "zoo.yml", "--algo", algo, "--env", "CartPole-v1", "--json").out)
    assert shown["network"]["hidden"] == hidden
