import json
from pathlib import Path

import numpy as np
import pettingzoo
import pytest

import gambol
from gambol.core.steps import Actions
from gambol.envs.gymnasium.maker import EnvMaker, locate
from gambol.envs.gymnasium.opening import open_gym_world

from support.games import Relay
from support.runs import QUICK, assert_same_run, metrics

TICTACTOE, TAG = "pettingzoo:classic/tictactoe-v3", "mpe2.simple_tag_v4:parallel_env"


def test_turns_become_ticks_and_the_loser_hears_of_it():
    world = open_gym_world("", EnvMaker("", locate(TICTACTOE)), as_opponents=True)
    steps, movers = world.reset(0)["player"], []
    for square in (0, 3, 1, 4, 2):
        movers.append((*steps.deciding.team, steps.deciding.mask.sum()))
        steps = world.step({"player": Actions(np.zeros((1, 0), np.float32), np.array([[square]]))})["player"]
    assert movers == [(0, 9), (1, 8), (0, 7), (1, 6), (0, 5)]
    assert (
        dict(zip(steps.ended.team, steps.ended.reward, strict=True)) == {0: 1, 1: -1} and steps.ended.terminated.all()
    )
    assert steps.deciding.mask.all() and not steps.deciding.observations[0].any()


def test_a_loaded_policy_takes_the_observation_as_it_comes_with_its_mask():
    policy, env = gambol.load(gambol.train(env=TICTACTOE, stop_at=0)), pettingzoo.make("aec", "classic/tictactoe-v3")
    env.reset()
    for _ in range(5):
        observation = env.last()[0]
        action = policy.act(observation)
        assert observation["action_mask"][action]
        env.step(action)


def test_agents_that_come_and_go_are_paid_masked_and_take_parameters(cli):
    run = gambol.train({}, env="support.games:Relay", steps=240, settings=QUICK | {"parameters.worth": 2})
    last = metrics(run.path)[-1]
    assert (last["Environment/Cumulative Reward"], last["Environment/Episode Length"]) == (6, 3)
    assert last["Environment/Group Cumulative Reward"] == 1.5 and list(run.models) == ["runner"]
    assert json.loads(cli("inspect", "support.games:Relay", "--json").out)["exact_resume"]


def test_roles_give_agents_their_own_algorithms_and_resume_exactly():
    config = {
        "env": {"id": TAG, "agents": {"adversary_[01]": {"behavior": "pair", "team": 4}, "adversary_2": {"team": 4}}},
        "steps": 90,
        "behaviors": {
            "pair": {"algo": "poca", "learner": {"buffer_size": 64}},
            "adversary": {"learner": {"buffer_size": 64}},
            "agent": {"algo": "dqn", "learner": {"warmup_steps": 50}},
        },
    }
    whole = gambol.train(config, seed=0, run_id="whole")
    gambol.train(config, seed=0, run_id="cut", stop_at=130)
    assert_same_run(whole.path, gambol.train(run_id="cut", resume=True).path)
    assert {row["behavior"] for row in metrics(whole.path) if any("Losses" in key for key in row)} == {
        *config["behaviors"]
    }


@pytest.mark.parametrize(
    ("env", "setting", "message"),
    [
        (TAG, "env.agents.advesary_0.team=1", "Did you mean 'adversary_0'?"),
        (TAG, "env.agents.*.behavior=all", "a behavior of its own"),
        ("CartPole-v1", "env.agents.a.team=1", "for PettingZoo"),
        ("pettingzoo:classic/tictac-v3", "seed=0", "Did you mean"),
    ],
)
def test_mistakes_are_named(env, setting, message, cli):
    assert message in cli("train", "--env", env, "--set", setting, code=2).err and not Path("results/ppo").exists()


def test_a_fault_in_the_environment_is_blamed_on_it():
    class Broken(Relay):
        def step(self, actions):
            return super().step(actions)[:4]

    with pytest.raises(gambol.GambolError, match="Environment 0: step must return"):
        gambol.train(env=lambda: Broken())
