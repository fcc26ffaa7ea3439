"""Every copy or agent counts alike in a score, however long its episodes are."""

import itertools
import json

import gymnasium
import numpy as np
import pytest

import gambol
from gambol.core.specs import ActionSpec, BehaviorSpec, SensorSpec
from gambol.core.steps import Rows, Steps
from gambol.evaluation.matches import play_match
from gambol.evaluation.scores import evaluate_players
from gambol.policy.players import RandomPlayer
from gambol.storage.run_folder import find_checkpoint

from support.homemade import Plain
from support.runs import QUICK

SPEC = BehaviorSpec((SensorSpec("eye", (1,)),), ActionSpec.unit(1))
PLAYERS = {"a": RandomPlayer("a", SPEC, np.random.default_rng(0))}


def uneven(mode="NextStep"):
    return gymnasium.vector.SyncVectorEnv([lambda: Plain(2), *[lambda: Plain(30)] * 3], autoreset_mode=mode)


class Courts:
    """Court c's games last `lengths[c]` ticks. Team 0 loses the shortest court's, and wins the others'."""

    specs = {"a": SPEC}  # noqa: RUF012

    def __init__(self, lengths, *, teams=1, renamed=False, closes=None):
        self.lengths, self.teams, self.renamed, self.closes = np.repeat(lengths, teams), teams, renamed, closes

    def rows(self, chosen, time, rewards):
        ids = np.arange(len(chosen)) + self.renamed * 100 * (time // self.lengths)
        rows = Rows(ids, (np.zeros((len(ids), 1), np.float32),), np.float32(rewards), np.zeros(len(ids), bool))
        rows.team = np.arange(len(ids)) % self.teams
        return rows.select(chosen)

    def reset(self, seed):
        self.time = -1
        return self.step({})

    def step(self, actions):
        self.time += 1
        closes = np.where(self.lengths == self.lengths.max(), self.closes or np.inf, np.inf)
        over = (self.time % self.lengths == 0) & (self.time > 0) & (self.time <= closes)
        won = (self.lengths > self.lengths.min()) == (np.arange(len(over)) % self.teams == 0)
        ended = self.rows(over, self.time - 1, np.where(won, 1, -1))
        return {"a": Steps(ended, self.rows(self.time < closes, self.time, np.zeros(len(over))))}


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
def test_evaluation_takes_as_many_from_each_copy(mode):
    policy = gambol.load(gambol.train(env=Plain, stop_at=0))
    assert sorted(gambol.evaluate(policy, uneven(mode), episodes=20).returns) == [2] * 5 + [30] * 15


@pytest.mark.parametrize("renamed", [False, True])
def test_agents_count_alike_even_if_each_episode_has_a_new_one(renamed):
    (result,) = evaluate_players(Courts([2, 20, 20, 20], renamed=renamed), PLAYERS, episodes=40, seed=0).values()
    assert result.mean_return == (30 - 10) / 40


def test_the_share_of_an_agent_that_leaves_for_good_goes_to_the_others():
    (result,) = evaluate_players(Courts([2, 5], closes=10), PLAYERS, episodes=20, seed=0).values()
    assert sorted(result.returns) == [-1] * 18 + [1] * 2


def test_a_match_takes_as_many_games_from_each_court():
    match = play_match(Courts([2, 20, 20, 20], teams=2), [0], (PLAYERS, PLAYERS), games=40, seed=0)
    assert tuple(match.record) == (30, 0, 10)


def test_a_recording_does_too(cli):
    cli("record", f"{__name__}:uneven", "--random", "--episodes=8", "--out=a.npz")
    assert sorted(gambol.read_demonstrations("a.npz").returns) == [2] * 2 + [30] * 6
    assert json.loads(cli("inspect", "a.npz", "--json").out)["returns"]["mean"] == 23


def test_the_training_score_does_too_so_quick_episodes_alone_reach_no_target():
    lengths = itertools.cycle([2, 30])
    run = gambol.train(env=lambda: Plain(next(lengths)), num_envs=2, steps=400, settings=QUICK)
    assert find_checkpoint(run.path).manifest["best"]["score"] == 16

    class Costly(Plain):
        def step(self, action):
            observation, _, *rest = super().step(action)
            return observation, -1.0, *rest

    settings = QUICK | {"evaluation.target_return": -10, "evaluation.episodes": 5}
    assert (
        "all steps" in gambol.train(env=lambda: Costly(next(lengths)), num_envs=2, steps=400, settings=settings).reason
    )
