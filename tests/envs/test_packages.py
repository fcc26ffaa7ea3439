"""Other packages' tasks, by the names that people use."""

import json
import sys
from contextlib import closing
from pathlib import Path

import gymnasium
import pytest

import gambol
from gambol.envs.gymnasium.atari import Atari
from gambol.envs.gymnasium.maker import EnvMaker, locate
from gambol.envs.gymnasium.opening import open_gym_world

ZOO = """
atari:
  env_wrapper: [stable_baselines3.common.atari_wrappers.AtariWrapper]
  frame_stack: 4
  policy: CnnPolicy
  n_envs: 2
  n_timesteps: 100
  policy_kwargs: "dict(optimizer_class=RMSpropTFLike, optimizer_kwargs=dict(eps=1e-4))"
"""


def test_minigrids_mission_is_left_out_and_the_policy_takes_its_whole_observation(cli):
    said = cli("train", "--env", "MiniGrid-Empty-5x5-v0", "--algo", "auto", "--steps", 100)
    assert "'mission' is text, so it is left out" in said.out + said.err
    env = gymnasium.make("MiniGrid-Empty-5x5-v0")
    assert env.action_space.contains(gambol.load("results/ppo").act(env.reset(seed=0)[0]))


def test_minatar_trains_and_plays_at_random_by_its_id(cli):
    assert "acting at random" in cli("eval", "MinAtar/Breakout-v1", "--random", "--episodes=2").out
    policy = gambol.load(gambol.train(env="MinAtar/Breakout-v1", steps=64).path)
    assert policy.spec.sensors[0].shape == (4, 10, 10)


def test_a_missing_package_is_named(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "dm_control", None)
    assert "pip install shimmy dm-control" in cli("train", "--env", "dm_control/cheetah-run-v0", code=2).err


def test_an_atari_game_gets_the_standard_preprocessing_unless_wrappers_are_stated(cli):
    policy = gambol.load(gambol.train(env="ALE/Breakout-v5", steps=16, num_envs=1).path)
    assert policy.view.sensors[0].shape == (4, 84, 84)
    config = json.loads(cli("check", "--env=ALE/Breakout-v5", "--set=env.wrappers=[]", "--json").out)
    assert (config["env"]["kwargs"], config["network"]["stack"]) == ({}, 1)


@pytest.mark.parametrize("own_skip", [1, 4])
def test_a_step_is_four_frames_and_a_lost_life_ends_only_the_episode(own_skip):
    env = Atari(gymnasium.make(locate("ALE/Breakout-v5"), frameskip=own_skip), terminal_on_life_loss=True)
    ale, lives = env.unwrapped.ale, []
    for number in range(6):
        env.reset(seed=None if number else 0)
        lives.append(ale.lives())
        before = ale.getFrameNumber()
        env.step(1)
        assert ale.getFrameNumber() == before + 4
        while not env.step(1)[2]:
            pass
    assert lives == [5, 4, 3, 2, 1, 5]


@pytest.mark.parametrize("game", ["ALE/Breakout-v5", "BreakoutNoFrameskip-v4"])
def test_the_zoos_atari_entry_translates(cli, game):
    Path("a2c.yml").write_text(ZOO)
    config = json.loads(cli("check", "a2c.yml", "--env", game, "--json").out)
    wrapper = {"id": "Atari", "kwargs": {"terminal_on_life_loss": True, "clip_reward": True}}
    assert (config["env"]["wrappers"], config["env"]["kwargs"]) == ([wrapper], {"frameskip": 1})
    assert (config["network"]["stack"], config["learner"]["optimizer"]["epsilon"]) == (4, 0.01)


def test_evaluation_scores_whole_games_where_training_ends_with_each_life(cli):
    def length(name, ends):
        Path(name).write_text(
            f"env: {{id: ALE/Breakout-v5, wrappers: [{{id: Atari, kwargs: {{terminal_on_life_loss: {ends}}}}}]}}"
        )
        cli("train", name, "--steps=1", "--run-id", name[:-5])
        scores = json.loads(cli("eval", f"results/{name[:-5]}", "--random", "--episodes=1", "--json").out)
        return scores["behaviors"]["Breakout-v5"]["mean_length"]

    assert length("lives.yaml", True) == length("games.yaml", False) > 100


def test_ales_own_vector_env_takes_any_seed_and_keeps_those_that_fit(monkeypatch):
    env, given = gymnasium.make_vec(locate("ALE/Breakout-v5"), 2), []
    reset = env.reset
    monkeypatch.setattr(env, "reset", lambda seed: given.append(seed) or reset(seed=seed))
    with closing(open_gym_world("b", EnvMaker("ALE", lambda: env))) as world:
        for seed in (2**31 - 2, 2**31 - 1, 2**31 + 5):
            world.reset(seed)
    assert given == [2**31 - 2, 0, 6]
