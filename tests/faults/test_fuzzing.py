"""Whatever bytes a parser is given, it reads them or raises a GambolError, in bounded time and memory."""

import faulthandler
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor

import gymnasium
import numpy as np
import pytest
from sb3_contrib import QRDQN, CrossQ, RecurrentPPO
from stable_baselines3 import TD3, HerReplayBuffer
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from support.envs import Reach
from support.fuzzing import fuzz
from support.parsers import PARSERS

SAMPLE, CAMPAIGN = 50, 20_000  # Inputs for each parser.


def save_sb3_samples(folder):
    """Between them, the models take each path through the reader."""
    folder.mkdir()
    small = {"net_arch": [2]}
    replay = {"buffer_size": 20, "policy_kwargs": small, "seed": 0}
    lstm = {"policy_kwargs": small | {"lstm_hidden_size": 2}, "clip_range": LinearSchedule(0.2, 0.1, 1.0), "seed": 0}
    hindsight = {"replay_buffer_class": HerReplayBuffer, "action_noise": NormalActionNoise(np.zeros(2), np.ones(2))}
    models = {
        "lstm": RecurrentPPO("MlpLstmPolicy", gymnasium.make("CartPole-v1"), **lstm),
        "qrdqn": QRDQN("MlpPolicy", gymnasium.make("CartPole-v1"), **replay),
        "td3": TD3("MultiInputPolicy", Reach(), **replay | hindsight),
        "crossq": CrossQ("MlpPolicy", gymnasium.make("Pendulum-v1"), learning_starts=2, batch_size=2, **replay).learn(
            4
        ),
    }
    for name, model in models.items():
        model.save(folder / name)
    for name, env in {"vector": gymnasium.make("CartPole-v1"), "by_key": Reach()}.items():
        normalized = VecNormalize(DummyVecEnv([lambda env=env: env]))
        normalized.seed(0)
        normalized.reset()
        normalized.save(folder / f"{name}.pkl")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzzing")
    save_sb3_samples(folder / "sb3")
    return folder


@pytest.fixture(scope="module")
def child():
    """If it crashes or hangs, it prints where it was, and the test fails with BrokenProcessPool."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), faulthandler.enable) as pool:
        yield pool


@pytest.mark.parametrize("name", PARSERS)
def test_any_input_is_read_or_refused(name, child, folder, pytestconfig, capsys):
    is_campaign = pytestconfig.getoption("campaign")
    count = CAMPAIGN if is_campaign else SAMPLE
    outcome = child.submit(fuzz, name, count, folder).result()
    if is_campaign:
        with capsys.disabled():  # xdist passes on only its workers' stderr.
            print(f"\n{name}: {outcome.read:,} read, {outcome.refused:,} refused", file=sys.stderr)
    assert not outcome.faults, "\n".join(outcome.faults.values())
    assert min(outcome.read, outcome.refused) >= count // 30, "Some must get past every check, and some not"
