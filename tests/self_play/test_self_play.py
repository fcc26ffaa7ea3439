import json
from pathlib import Path

import numpy as np
import pytest

import gambol
from gambol.config.self_play import SelfPlayConfig
from gambol.core.steps import Rows, Steps
from gambol.evaluation.game_results import GameResults
from gambol.evaluation.ratings import expected_result, fitted_ratings, rating_gain
from gambol.policy.onnx_model import open_session
from gambol.self_play.pool import Pool, Snapshot, priorities
from gambol.storage.run_folder import find_checkpoint

from support.runs import QUICK, assert_same_run, flags, metrics

DUEL = QUICK | {"env.id": "support.games:Duel", "seed": 0, "learner.learning_rate": 0.01, "summary_every": 320}
DUEL |= {"self_play": {"save_steps": 320, "team_change": 640, "swap_steps": 64, "window": 4}}


def train(cli, settings, *more, code=0):
    Path("c.yaml").write_text("{}")
    result = cli("train", "c.yaml", *flags(DUEL | settings), *more, code=code)
    return result.out + result.err


def saved(run="results/ppo"):
    return find_checkpoint(Path(run)).read("training")["self_play"]


def test_elo_by_hand():
    assert expected_result(400) == pytest.approx(10 / 11) and expected_result(-1e9) == pytest.approx(0, abs=1e-9)
    assert rating_gain(0, np.array([1, 1, 0.5, 0])) == 0.5  # 0.5 + 0.5 + 0 - 0.5.
    # Winning 3 in 4 is worth a lead of 400 log10(3), of which each side makes half.
    assert rating_gain(0, np.tile([1, 1, 1, 0], 5000)) == pytest.approx(200 * np.log10(3), rel=1e-3)
    # With the added draw, 29.5 of 39 is 3 to 1.
    np.testing.assert_allclose(
        fitted_ratings(np.array([[0, 9.5], [29.5, 0]]), 39 - 39 * np.eye(2)), [0, 400 * np.log10(3)]
    )


@pytest.mark.parametrize(("choice", "hard_share"), [("uniform", 0.5), ("prioritized", 0.94)])
def test_opponents_are_drawn_as_the_settings_say(choice, hard_share):
    pool = Pool(SelfPlayConfig(opponent_choice=choice, play_against_latest_model_ratio=0.2), np.random.default_rng(0))
    pool.snapshots += [Snapshot(0, {}, 0, points=8, games=10), Snapshot(1, {}, 0, points=2, games=10)]
    drawn = [each.step for each in (pool.choose() for _ in range(2000)) if each]
    assert len(drawn) == pytest.approx(1600, abs=50) and np.mean(drawn) == pytest.approx(hard_share, abs=0.03)
    np.testing.assert_allclose(priorities(np.array([0.8, 0.2])), np.array([0.041, 0.641]) / 0.682)


def test_it_learns_is_rated_and_ships_the_learner(cli):
    lessons = {
        "evaluation.every": 1600,
        "evaluation.opponents": ["random", "scripted"],
        "checkpoints": {"every": 1600, "keep": 0},
    }
    said = train(cli, lessons | {"steps": 3200})
    assert "Training. ELO: 12" in said and "Wins against random" in said and "WARNING" not in said
    checkpoint, rows = find_checkpoint(Path("results/ppo")), metrics("results/ppo")
    rating = checkpoint.manifest["behaviors"]["Duel"]["rating"]
    assert rating > 1230 and rows[-1]["Self-play/ELO"] == rating and checkpoint.manifest["best"]["by"] == "rating"
    assert json.loads(Path("results/ppo/run_logs/training_status.json").read_text())["Duel"]["elo"] == rating
    assert rows[-2]["Evaluation/Loss Rate/scripted"] == 0 == rows[-2]["Evaluation/Win Rate/scripted"]
    assert [each["step"] for each in saved()["opponents"]["Duel"]["pool"]["snapshots"]] == [2240, 2560, 2880, 3200]
    seen = np.array([[0, 1, 0], [1, 0, 0], [0, 1, 1], [1, 0, 1]], np.float32)
    feed = {"obs_0": seen, "action_masks": np.ones((4, 2), np.float32)}
    (chosen,) = open_session(Path("results/ppo/Duel.onnx").read_bytes()).run(["deterministic_discrete_actions"], feed)
    assert chosen[:, 0].tolist() == [0, 1, 0, 1]

    match = json.loads(cli("eval", "results/ppo", "--against", "random", "--episodes", 400, "--json").out)["match"]
    assert match["losses"] == 0 and match["win_rate"] == pytest.approx(0.75, abs=0.06)  # Chance gets both right 1 in 4.
    assert "As team 1: won 0 (0%), drew 50 and lost 0" in cli("eval", "results/ppo", "--against", "results/ppo").out
    league = json.loads(cli("eval", "results/ppo", "--league", "--stochastic", "--json").out)["league"]
    assert league["checkpoints"] == [0, 1600, 3200] and league["scores"][2][0] > 0.75 and league["ratings"][2] > 150
    assert "3,200" in cli("eval", "results/ppo", "--league", "--episodes", 2).out


def test_only_the_learning_team_is_learned_from_and_teams_take_turns(cli):
    class Seen(gambol.Callback):
        def on_episode(self, progress, episode):
            teams.setdefault((progress.step - 1) // 640, set()).add(episode.agent % 2)

    teams = {}
    run = gambol.train({}, settings=DUEL, steps=1920, callbacks=[Seen()])
    assert teams == {0: {0}, 1: {1}, 2: {0}} and sum(row["Environment/Episodes"] for row in metrics(run.path)) == 960


def test_an_asymmetric_game_trains_each_side_with_its_own_algorithm_and_resumes_exactly():
    sides = {"Left": {"steps": 700}, "Right": {"steps": 1500, "algo": "dqn", "learner": {"steps_per_update": 50}}}
    config = {
        "behaviors": sides,
        "self_play": DUEL["self_play"],
        "env": {"id": DUEL["env.id"], "kwargs": {"asymmetric": True}},
    }
    whole = gambol.train(config, seed=0, run_id="whole")
    for stop in (640, 650, 1290, None):  # On a change of team, just after one, and once Left has finished.
        cut = gambol.train(config, seed=0, run_id="cut", stop_at=stop, resume=stop != 640)
    assert_same_run(whole.path, cut.path)
    facts = find_checkpoint(whole.path).manifest["behaviors"]
    assert (facts["Left"]["steps"], facts["Right"]["steps"]) == (704, 1504)


@pytest.mark.parametrize(("kwargs", "warning"), [({"both_win": True}, "not zero-sum"), ({"allies": True}, "one team")])
def test_games_that_cannot_be_rated_draw_one_warning(kwargs, warning, cli):
    assert train(cli, {"env.kwargs": kwargs, "steps": 1400}).count(warning) == 1


def test_a_lesson_can_wait_on_the_rating(cli):
    lessons = [{"value": 1, "until": {"measure": "rating", "threshold": 999}}]
    lessons += [{"value": 2, "until": {"measure": "rating", "threshold": 1100}}, {"value": 3}]
    settings = {"env.id": "arena/Tennis", "env.num_envs": 8, "self_play.initial_elo": 1000, "parameters.scale": lessons}
    train(cli, settings | {"steps": 600})
    assert metrics("results/ppo")[-1]["Environment/Lesson Number/scale"] == 1
    assert "only a behavior with self_play" in train(
        cli, settings | {"self_play.initial_elo": 0}, "--set", "self_play=null", code=2
    )


def test_it_can_be_turned_off_and_on_at_a_resume(cli):
    train(cli, {"steps": 900}, "--stop-at", 100)
    assert "share one policy" in cli("train", "--resume", "--stop-at", 300, "--set", "self_play=null").out
    cli("train", "--resume", "--set", "self_play=true")
    assert saved()["opponents"]["Duel"]["pool"]["snapshots"][0]["step"] == 304


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"evaluation.opponents": ["random"]}, "set `every`"),
        ({"evaluation.opponents": ["results/nothing"], "evaluation.every": 10**6}, "no run at"),
    ],
)
def test_mistakes_are_refused_before_training(settings, message, cli):
    assert message in train(cli, settings, code=2) and not Path("results/ppo/checkpoints").exists()


def test_a_match_needs_two_teams(cli):
    assert "needs two teams" in cli("eval", "arena/Ball", "--against", "random", code=2).err


def test_a_game_has_one_result_whoever_earns_it_and_even_before_the_first_move():
    def rows(ids, rewards=None, group=7):
        ids, rewards = np.array(ids, np.int64), np.array(rewards or [0] * len(ids), np.float32)
        return Rows(ids, (), rewards, ids < 0, group=np.full(len(ids), group))

    referee = GameResults(3, cut_at=2)
    referee.observe({"a": Steps(rows([]), rows([1])), "b": Steps(rows([]), rows([1]))})
    referee.observe({"a": Steps(rows([1], [0]), rows([])), "b": Steps(rows([1], [1]), rows([]))})
    referee.observe({"a": Steps(rows([1], [-1]), rows([2], group=0))})
    referee.observe({"a": Steps(rows([]), rows([3], group=0), lost=np.array([2]))})
    for _ in range(2):
        referee.observe({"a": Steps(rows([]), rows([3], group=0))})
    assert referee.results().tolist() == [1, 0, 0.5] and referee.cut_short() == 1


def test_a_side_with_a_stand_in_is_no_seat_and_is_replaced_by_the_opponent(cli):
    env = {"id": DUEL["env.id"], "kwargs": {"asymmetric": True}}
    gambol.train(
        {"env": env, "behaviors": {"Left": {}, "Right": {"player": "scripted"}}}, seed=0, stop_at=0, run_id="ppo"
    )
    random, own = (json.loads(cli("eval", "results/ppo", "--against", each, "--json").out) for each in ("random", 0))
    assert list(random["match"]["seats"]) == ["0"] and random["match"]["losses"] < own["match"]["losses"]
    assert "Did you mean 'random'" in cli("eval", "results/ppo", "--against", "randon", code=2).err
    both = cli("eval", "support.games:Duel", "--against", "random", "--set", "env.kwargs.both_win=true")
    assert "Both sides often win" in both.err


def test_a_function_that_plays_is_told_the_mask_and_held_to_it(cli):
    Path("rivals.py").write_text("def first(seen, mask): return mask.argmax()\ndef corner(seen): return 0")
    gambol.train(env="pettingzoo:classic/tictactoe-v3", stop_at=0, run_id="ppo")
    assert "of 4 games" in cli("eval", "results/ppo", "--against", "rivals:first", "--episodes", 4).out
    assert "not allowed" in cli("eval", "results/ppo", "--against", "rivals:corner", code=2).err
