"""Stable-Baselines3's models act here as they do there, or are refused. SB3 itself makes each one."""

import collections
import copy
import io
import json
import os
import pickle
import zipfile
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
import yaml
from gymnasium import spaces
from sb3_contrib import ARS, QRDQN, TQC, TRPO, CrossQ, RecurrentPPO
from sb3_contrib.common.wrappers import TimeFeatureWrapper
from stable_baselines3 import A2C, DDPG, DQN, PPO, SAC, TD3, HerReplayBuffer
from stable_baselines3.common.callbacks import CheckpointCallback
from stable_baselines3.common.noise import OrnsteinUhlenbeckActionNoise
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.type_aliases import TrainFrequencyUnit
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize, VecTransposeImage

import gambol
from gambol.importers.sb3.model import Sb3Model
from gambol.importers.sb3.pickles import Pickle, PickleError, array_of
from gambol.importers.sb3.zoo_folder import find_zoo_folder

from support.envs import Mimic, Reach

PICTURE, VECTOR = spaces.Box(0, 255, (36, 40, 3), np.uint8), spaces.Box(-50, 90, (3,))
TORQUE, CHOICE = spaces.Box(np.float32([-2, 0]), np.float32([1, 3])), spaces.Discrete(4)
SMALL = {"net_arch": [16, 8]}


class Noise(gymnasium.Env):
    """It shows samples of any space."""

    def __init__(self, observations=VECTOR, actions=TORQUE):
        self.observation_space, self.action_space = observations, actions

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), float(self.np_random.normal(3, 5)), False, False, {}


def noise(observations=VECTOR, actions=TORQUE):
    return lambda: Noise(observations, actions)


def mixed(*keys):
    parts = {"camera": PICTURE, "speed": VECTOR, "gear": spaces.Discrete(3), "board": spaces.Box(0, 1, (2, 2))}
    return spaces.Dict([(key, parts[key]) for key in keys])


def pendulum():
    return gymnasium.make("Pendulum-v1")


def made(kind, policy, env, **options):
    """With weights far from their first ones."""
    small = {} if kind in (PPO, A2C, TRPO, RecurrentPPO, ARS) else {"buffer_size": 100}
    model = kind(policy, env, seed=0, **small | copy.deepcopy(options))  # SB3 writes into policy_kwargs.
    for name, values in model.policy.state_dict().items():
        if name.endswith("ra_var"):
            values *= torch.rand_like(values) + 0.5
        elif values.is_floating_point():
            values += 0.3 * torch.randn_like(values) / (values[0].numel() if values.ndim > 1 else 9) ** 0.5
    return model


def imported(env, path="model.zip", **settings):
    return gambol.train(env=env, initialize_from=path, stop_at=0, settings=settings)


def assert_same_actions(policy, model, normalize=lambda seen: seen, count=40):
    policy.observation_space.seed(0)
    state, actions = None, []
    for _ in range(count):
        seen = policy.observation_space.sample()
        action, state = model.predict(normalize(seen), state, deterministic=True)
        np.testing.assert_allclose(policy.act(seen), action, atol=1e-4)
        actions.append(action)
    return np.array(actions)


HER = {"replay_buffer_class": HerReplayBuffer, "policy_kwargs": {"n_critics": 1, "net_arch": [16]}}
LSTM = {"lstm_hidden_size": 6, "net_arch": [5]}
NARROW_CNN = {"features_extractor_kwargs": {"features_dim": 12}}
UNIT = spaces.Box(-1, 1, (3,))
MODELS = {
    "ppo": (PPO, "MlpPolicy", pendulum, {"policy_kwargs": {"activation_fn": torch.nn.ELU, "net_arch": {"pi": [8], "vf": [4, 4]}}}),
    "ppo-gsde": (PPO, "MlpPolicy", pendulum, {"use_sde": True, "policy_kwargs": {"squash_output": True}}),
    "ppo-bits": (PPO, "MlpPolicy", lambda: Mimic("multi_binary"), {}),
    "a2c": (A2C, "MlpPolicy", lambda: gymnasium.make("FrozenLake-v1"), {}),
    "trpo": (TRPO, "MlpPolicy", noise(UNIT, spaces.MultiDiscrete([3, 2])), {}),
    "sac": (SAC, "MlpPolicy", pendulum, {"gamma": 0.9, "policy_kwargs": SMALL}),
    "sac-gsde": (SAC, "MlpPolicy", pendulum, {"use_sde": True, "ent_coef": 0.1, "policy_kwargs": {"clip_mean": 0.5}}),
    "tqc-her": (TQC, "MultiInputPolicy", Reach, HER),
    "td3": (TD3, "MlpPolicy", pendulum, {"policy_kwargs": SMALL}),
    "ddpg": (DDPG, "MlpPolicy", noise(UNIT), {"policy_kwargs": SMALL}),
    "crossq": (CrossQ, "MlpPolicy", noise(UNIT), {"policy_kwargs": SMALL}),
    "dqn": (DQN, "MlpPolicy", lambda: gymnasium.make("Acrobot-v1"), {}),
    "qrdqn": (QRDQN, "MlpPolicy", noise(VECTOR, CHOICE), {"policy_kwargs": {"n_quantiles": 7}}),
    "ars": (ARS, "MlpPolicy", noise(UNIT), {"policy_kwargs": SMALL}),
    "ars-linear": (ARS, "LinearPolicy", noise(UNIT), {}),
    "ars-choices": (ARS, "MlpPolicy", noise(UNIT, CHOICE), {}),
    "lstm": (RecurrentPPO, "MlpLstmPolicy", noise(UNIT), {"policy_kwargs": LSTM}),
    "cnn": (PPO, "CnnPolicy", noise(PICTURE), {"policy_kwargs": NARROW_CNN}),
    "cnn-lstm": (RecurrentPPO, "CnnLstmPolicy", noise(PICTURE), {"policy_kwargs": LSTM | NARROW_CNN}),
    "cnn-sac": (SAC, "CnnPolicy", noise(PICTURE), {"policy_kwargs": SMALL | NARROW_CNN}),
    "cnn-dqn": (DQN, "CnnPolicy", noise(PICTURE, CHOICE), {"policy_kwargs": NARROW_CNN}),
    "cnn-floats": (A2C, "CnnPolicy", noise(spaces.Box(0, 4, (2, 36, 36))), {"policy_kwargs": NARROW_CNN | {"normalize_images": False}}),
    "flat-picture": (PPO, "MlpPolicy", noise(spaces.Box(0, 255, (5, 6, 3), np.uint8)), {}),
    "multi": (PPO, "MultiInputPolicy", noise(mixed("speed", "camera", "gear", "board")), {}),
    "multi-td3": (TD3, "MultiInputPolicy", noise(mixed("gear", "camera")), {"policy_kwargs": SMALL}),
}  # fmt: skip


@pytest.mark.parametrize("name", MODELS)
def test_a_model_gives_sb3s_actions_and_values_without_unpickling(name, monkeypatch, caplog):
    kind, policy_name, env, options = MODELS[name]
    model = made(kind, policy_name, env(), **options)
    model.save("model.zip")
    with monkeypatch.context() as patch:
        for function in ("load", "loads", "Unpickler"):
            patch.setattr(pickle, function, None)
        run = imported(env)
    assert "WARNING" not in caplog.text
    assert run.config["algo"] == {RecurrentPPO: "ppo"}.get(kind, kind.__name__.lower())
    policy = gambol.load(run)
    assert_same_actions(policy, model)
    if kind in (ARS, RecurrentPPO):
        return
    seen = policy.observation_space.sample()
    with torch.no_grad():
        model.policy.set_training_mode(False)
        inputs = model.policy.obs_to_tensor(seen)[0]
        if kind in (PPO, A2C, TRPO):
            expected = model.policy.predict_values(inputs)
        elif kind in (DQN, QRDQN):
            expected = model.q_net(inputs).max() if kind is DQN else model.quantile_net(inputs).mean(1).max()
        else:
            values = model.critic(inputs, model.policy._predict(inputs, deterministic=True))
            expected = values.mean() if kind is TQC else torch.cat(values).min()
    assert policy.value(seen) == pytest.approx(float(expected), rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("name", ["lstm", "crossq", "cnn", "qrdqn"])
def test_an_imported_model_trains_on(name):
    kind, policy_name, env, options = MODELS[name]
    made(kind, policy_name, env(), **options).save("model.zip")
    settings = {"learner.buffer_size": 64, "learner.batch_size": 16}
    before = gambol.load(imported(env)).weights()
    after = gambol.load(
        gambol.train(
            env=env,
            initialize_from="model.zip",
            steps=2300 if name == "crossq" else 140,
            settings=settings | ({"learner.policy_delay": 1} if name == "crossq" else {}),
        )
    ).weights()
    assert 0 < np.abs(after["head.weight"] - before["head.weight"]).max() < 3


@pytest.mark.parametrize("kind", [PPO, SAC])
def test_keys_are_matched_by_name_whatever_their_order(kind):
    model = made(kind, "MultiInputPolicy", Noise(mixed("speed", "gear", "camera")), policy_kwargs=SMALL)
    model.save("model.zip")
    assert_same_actions(gambol.load(imported(noise(mixed("camera", "speed", "gear")))), model)


@pytest.mark.parametrize("space", [UNIT, PICTURE], ids=["vector", "picture"])
def test_stacked_frames_line_up_from_the_start_of_an_episode(space):
    env = VecFrameStack(DummyVecEnv([noise(space)]), 3)
    model = made(PPO, "CnnPolicy" if space is PICTURE else "MlpPolicy", env)
    model.save("model.zip")
    with pytest.raises(gambol.InputError, match=r"add --set network\.stack=3"):
        imported(noise(space))
    policy, stack = gambol.load(imported(noise(space), **{"network.stack": 3})), env.reset()
    for _ in range(5):
        action = model.predict(stack, deterministic=True)[0]
        np.testing.assert_allclose(policy.act(stack[..., -3:]), action, atol=1e-4)
        stack = env.step(action)[0]


def normalized(kind=PPO, env=Noise, policy="MlpPolicy", callback=None, **options):
    """A model that has trained a little behind VecNormalize, and is saved."""
    env = VecNormalize(DummyVecEnv([env]), **options)
    sizes = {"n_steps": 32, "batch_size": 32, "n_epochs": 1} if kind is PPO else {"learning_starts": 34}
    model = made(kind, policy, env, policy_kwargs=SMALL, **sizes).learn(64, callback=callback)
    model.save("model.zip")
    return model, env


@pytest.mark.parametrize("kind", [PPO, SAC])
def test_statistics_and_their_limits_are_carried_and_their_absence_is_refused(kind):
    model, env = normalized(kind, clip_obs=0.7, clip_reward=2.0, epsilon=30.0)
    with pytest.raises(gambol.InputError, match=r"signs of VecNormalize.*run\.vec_normalize=PATH"):
        imported(Noise)
    env.save("statistics.bin")
    run = (
        imported(Noise, **{"run.vec_normalize": "statistics.bin"})
        if kind is PPO
        else env.save("vec_normalize.pkl") or imported(Noise)
    )
    policy = gambol.load(run)
    assert_same_actions(policy, model, env.normalize_obs)
    assert run.config["rewards"]["extrinsic"]["normalize_limit"] == 2
    if kind is PPO:
        seen = VECTOR.sample()
        value = model.policy.predict_values(model.policy.obs_to_tensor(env.normalize_obs(seen))[0]).item()
        assert policy.value(seen) == pytest.approx(env.unnormalize_reward(np.array(value)), rel=1e-3)


def test_a_picture_that_sb3_transposed_does_not_hide_that_statistics_are_missing():
    env = noise(mixed("camera", "speed"))
    wrapped = VecNormalize(VecTransposeImage(DummyVecEnv([env])), norm_obs_keys=["speed"])
    made(PPO, "MultiInputPolicy", wrapped, n_steps=2, batch_size=2, n_epochs=1).learn(2).save("model.zip")
    with pytest.raises(gambol.InputError, match="signs of VecNormalize"):
        imported(env)


def test_a_replay_without_statistics_is_not_taken_for_one_with_them(caplog):
    model = made(DQN, "MlpPolicy", gymnasium.make("CartPole-v1"), learning_starts=20).learn(100)
    model.save("model.zip")
    assert_same_actions(gambol.load(imported(lambda: Noise(spaces.Box(-1, 1, (4,)), spaces.Discrete(2)))), model)
    assert "WARNING" not in caplog.text


def test_only_some_keys_may_be_normalised_and_hindsight_leaves_their_statistics_alone():
    env = VecNormalize(DummyVecEnv([Reach]), norm_obs_keys=["desired_goal", "observation"])
    model = made(SAC, "MultiInputPolicy", env, learning_starts=99, **HER).learn(20)
    model.save("model.zip")
    env.save("vecnormalize.pkl")
    policy = gambol.load(imported(Reach))
    env.reset = None
    seen = Reach().reset(seed=1)[0]
    np.testing.assert_allclose(
        policy.act(seen), model.predict(env.normalize_obs(seen), deterministic=True)[0], atol=1e-5
    )


def test_each_checkpoint_gets_its_own_statistics_and_a_strangers_are_not_taken():
    _, env = normalized(callback=CheckpointCallback(20, ".", save_vecnormalize=True))
    policy = gambol.load(imported(Noise, "rl_model_20_steps.zip"))
    early = VecNormalize.load("rl_model_vecnormalize_20_steps.pkl", env.venv)
    assert_same_actions(policy, PPO.load("rl_model_20_steps.zip"), early.normalize_obs)
    early.save("vecnormalize.pkl")
    with pytest.raises(gambol.InputError, match=r"Nothing shows that model\.zip belongs with vecnormalize\.pkl"):
        imported(Noise)


def test_statistics_are_found_by_any_name_and_doubted_if_they_are_from_another_step(caplog):
    model, env = normalized()
    env.save("stats.pkl")
    Path("._model_vecnormalize.pkl").write_bytes(b"\0\5\26\7")  # As macOS leaves on a USB stick.
    assert_same_actions(gambol.load(imported(Noise)), model, env.normalize_obs)
    assert "same step" not in caplog.text
    env.reset()
    env.save("stats.pkl")
    imported(Noise)
    assert "stats.pkl was not saved at the same step as model.zip" in caplog.text


def save_as_the_zoo_does(model, env, **hyperparameters):
    folder = Path("logs/ppo/Pendulum-v1_1/Pendulum-v1")
    folder.mkdir(parents=True, exist_ok=True)
    model.save(folder.parent / "best_model.zip")
    env.save(folder / "vecnormalize.pkl")
    for name, data in (("config", hyperparameters), ("args", {"env": "Pendulum-v1", "env_kwargs": {"g": 5.0}})):
        (folder / f"{name}.yml").write_text(yaml.dump(collections.OrderedDict(data)))
    return folder.parent / "best_model.zip"


def test_the_zoos_folder_gives_the_task_its_wrappers_and_the_statistics(cli):
    model, env = normalized(env=lambda: TimeFeatureWrapper(pendulum()))
    wrapper = "sb3_contrib.common.wrappers.TimeFeatureWrapper"
    path = save_as_the_zoo_does(model, env, normalize=True, env_wrapper=wrapper)
    cli("train", "--initialize-from", path, "--stop-at", 0)
    policy = gambol.load("results/ppo")
    assert policy.trained_in["kwargs"] == {"g": 5.0}
    assert_same_actions(policy, model, env.normalize_obs)
    save_as_the_zoo_does(model, env, normalize=True, env_wrapper=[{"os.mkdir": {}}])
    assert "no code that a model's files name is run" in cli("check", "--initialize-from", path, code=2).err


def linear_schedule(initial_value):
    return lambda progress_remaining: progress_remaining * initial_value


@pytest.mark.parametrize(
    ("kind", "options", "expected", "unread"),
    [
        (PPO, {"learning_rate": linear_schedule(0.004), "clip_range": 0.3}, {"learning_rate": 0.004, "learning_rate_end": 0, "clip_range": 0.3, "clip_range_end": None}, ""),
        (PPO, {"clip_range": LinearSchedule(0.3, 0.1, 1.0), "clip_range_vf": 2.0}, {"clip_range": 0.3, "clip_range_end": 0.1, "value_clip_range": 2}, ""),
        (PPO, {"learning_rate": lambda left: 0.002 * left**2}, {"learning_rate": 0.002, "learning_rate_end": None}, "the schedule of learning_rate"),
        (PPO, {"policy_kwargs": {"optimizer_class": torch.optim.RMSprop, "optimizer_kwargs": {"alpha": 0.99, "momentum": 0.5}}}, {}, "the optimiser's momentum."),
        (TRPO, {"cg_damping": 0.3, "target_kl": 0.02, "n_critic_updates": 3}, {"damping": 0.3, "max_kl": 0.02, "epochs": 3}, ""),
        (SAC, {"train_freq": 8, "gradient_steps": 2, "target_entropy": -0.5}, {"train_every": 8, "steps_per_update": 4, "target_entropy": -0.5}, ""),
        (TD3, {"train_freq": (1, "episode"), "gradient_steps": -1, "action_noise": OrnsteinUhlenbeckActionNoise(np.zeros(1), np.full(1, 0.5))}, {"train_every": "episode", "action_noise": "ou", "action_noise_std": 0.5}, ""),
        (TD3, {"train_freq": (3, "episode"), "policy_kwargs": {"optimizer_class": torch.optim.RAdam}}, {"train_every": 1}, "the optimiser RAdam (set learner.optimizer); train_freq and gradient_steps"),
    ],
)  # fmt: skip
def test_training_settings_are_carried_or_listed(kind, options, expected, unread, cli):
    made(kind, "MlpPolicy", pendulum(), **options).save("model.zip")
    result = cli("check", "--env", "Pendulum-v1", "--initialize-from", "model.zip", "--json")
    learner = json.loads(result.out)["learner"]
    assert {key: learner[key] for key in expected} == expected
    assert f"Not carried from model.zip: {unread}" in result.err if unread else not result.err


def test_train_freq_is_read_from_a_python_that_pickles_enums_by_name(monkeypatch, cli):
    """As Python 3.11.2 does."""
    monkeypatch.setattr(TrainFrequencyUnit, "__reduce_ex__", lambda unit, _: (getattr, (type(unit), unit.name)))
    made(SAC, "MlpPolicy", pendulum(), train_freq=8, policy_kwargs=SMALL).save("model.zip")
    result = cli("check", "--env", "Pendulum-v1", "--initialize-from", "model.zip", "--json")
    assert json.loads(result.out)["learner"]["train_every"] == 8 and not result.err


@pytest.mark.parametrize(
    ("options", "env", "settings", "message"),
    [
        ({}, noise(spaces.Box(-1, 1, (5,))), {}, r"Box\(\[3\], float32\), and this task gives Box\(\[5\]"),
        ({}, noise(mixed("speed", "gear")), {}, "observes .* and this task has"),
        ({}, noise(VECTOR, spaces.Box(-1, 1, (2,))), {}, "acts in Box"),
        ({}, Noise, {"network.hidden": [64, 32]}, r"needs network\.hidden \[64, 64\]"),
        ({}, Noise, {"network.activation": "relu"}, r"needs network\.activation tanh"),
        ({}, Noise, {"network.normalize": True}, r"needs network\.normalize False"),
        ({}, Noise, {"network.memory.size": 128}, "lstm.bias_hh is absent"),
        ({"activation_fn": torch.nn.GELU}, Noise, {}, "exact GELU"),
        ({"activation_fn": torch.nn.Mish}, Noise, {}, "the activation Mish"),
    ],
)
def test_what_would_act_differently_is_refused(options, env, settings, message):
    made(PPO, "MlpPolicy", Noise(), policy_kwargs=options).save("model.zip")
    with pytest.raises(gambol.InputError, match=message):
        imported(env, **settings)


def test_another_algorithm_keeps_the_actions_or_says_that_it_does_not(caplog):
    model = made(PPO, "MlpPolicy", Noise(UNIT))
    model.save("model.zip")
    assert_same_actions(gambol.load(imported(noise(UNIT), algo="trpo")), model)
    assert "WARNING" not in caplog.text
    weights = gambol.load(imported(noise(UNIT), algo="sac")).weights()
    assert "does not act as that model did" in caplog.text
    np.testing.assert_equal(weights["hidden.1.bias"], model.policy.mlp_extractor.policy_net[2].bias.detach().numpy())


class Theirs(BaseFeaturesExtractor):
    def __init__(self, space):
        super().__init__(space, 4)
        self.layer = torch.nn.Linear(3, 4)

    def forward(self, x):
        return self.layer(x).sin()


class Ours(torch.nn.Module):
    def __init__(self, shapes):
        super().__init__()
        self.layer = torch.nn.Linear(3, 4)

    forward = Theirs.forward


def test_an_extractor_of_ones_own_needs_its_twin():
    model = made(PPO, "MlpPolicy", Noise(UNIT), policy_kwargs={"features_extractor_class": Theirs})
    model.save("model.zip")
    with pytest.raises(gambol.InputError, match=r"feature extractor .*Theirs\. Give the same layers"):
        imported(noise(UNIT))
    assert_same_actions(gambol.load(imported(noise(UNIT), **{"network.encoder": Ours}), trust=True), model)


def test_layers_that_sb3_1_shared_go_to_both_sides():
    model = made(PPO, "MlpPolicy", Noise(UNIT))
    model.save("new.zip")
    weights = {
        key.replace("policy_net.0", "shared_net.0").replace("_net.2", "_net.0"): each
        for key, each in model.policy.state_dict().items()
        if "value_net.0" not in key
    }
    with zipfile.ZipFile("new.zip") as new, zipfile.ZipFile("model.zip", "w") as old:
        old.writestr("data", new.read("data"))
        with old.open("policy.pth", "w") as file:
            torch.save(weights, file)
    assert_same_actions(gambol.load(imported(noise(UNIT))), model)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        (None, "not a whole zip archive"),
        ({"readme.txt": ""}, "not a Stable-Baselines3 model"),
        ({"data": '{"policy_class": {"__module__": "mine"}}'}, "a policy from mine"),
        ({"data": '{"policy_class": {"__module__": "stable_baselines3.sac.policies"}}', "policy.pth": pickle.dumps(Path())}, "not plain weights"),
    ],
)  # fmt: skip
def test_other_archives_are_refused(members, message, cli):
    Path("model.zip").write_bytes(b"PK")
    if members:
        with zipfile.ZipFile("model.zip", "w") as archive:
            for name, data in members.items():
                archive.writestr(name, data)
    assert message in cli("train", "--env", "Pendulum-v1", "--initialize-from", "model.zip", code=2).err


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_a_pickle_gives_its_arrays_and_runs_nothing(protocol):
    arrays = [np.arange(6.0).reshape(2, 3).T, np.arange(3, dtype=">i4"), np.float32(1.5), np.array([True])]
    arrays.append(np.arange(24).reshape(2, 3, 4).transpose(1, 2, 0))
    *found, trap, objects = Pickle(pickle.dumps([*arrays, Trap(), np.array([Trap()])], protocol)).value
    np.testing.assert_equal([array_of(each) for each in found], arrays)
    assert (trap.short_name, trap.arguments) == ("mkdir", ("sprung",)) and not Path("sprung").exists()
    with pytest.raises(PickleError):
        array_of(objects)


def as_weights(value):
    torch.save(value, file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("entries", "members", "message"),
    [
        ({"policy_kwargs": 3}, {}, "policy_kwargs is not a dict"),
        ({"policy_kwargs": {"batch_norm_eps": []}}, {}, "does not have the layers"),
        ({"gamma": 10**400}, {}, "cannot be read"),
        ({"gamma": json.loads("[" * 300 + "]" * 300)}, {}, "not a Stable-Baselines3 model"),
        ({}, {"policy.pth": as_weights(torch.ones(2))}, "policy.pth is not plain weights"),
        ({}, {"policy.pth": as_weights({1: torch.ones(2)})}, "does not have the layers"),
        ({}, {"pytorch_variables.pth": as_weights({"log_ent_coef": torch.ones(2)})}, "not one number"),
    ],
    ids=range(7),
)
def test_parts_of_the_wrong_type_are_refused(entries, members, message):
    made(SAC, "MlpPolicy", pendulum(), policy_kwargs=SMALL).save("whole.zip")
    with zipfile.ZipFile("whole.zip") as whole, zipfile.ZipFile("model.zip", "w") as changed:
        data = json.dumps(json.loads(whole.read("data")) | entries)
        for name, contents in (
            {name: whole.read(name) for name in whole.namelist()} | members | {"data": data}
        ).items():
            changed.writestr(name, contents)
    with pytest.raises(gambol.InputError, match=message):
        Sb3Model(Path("model.zip"))


def test_a_member_that_claims_more_than_the_file_holds_is_not_read():
    with zipfile.ZipFile("model.zip", "w") as archive:
        archive.writestr("data", "{}")
        archive.getinfo("data").compress_size = 2**30
    with pytest.raises(gambol.InputError, match="data is cut short"):
        Sb3Model(Path("model.zip"))


@pytest.mark.parametrize("text", ["a: !!bool perhaps", f"a: {'[' * 40}{']' * 40}"], ids=["tag", "depth"])
def test_a_zoo_folder_with_odd_values_is_refused(text):
    for name in ("config.yml", "args.yml"):
        Path(name).write_text(text)
    with pytest.raises(gambol.InputError, match="not as the RL Zoo saves it"):
        find_zoo_folder(Path("model.zip"))
