"""Curricula and parameter randomisation for Gymnasium tasks. `tests/envs/unity` has them over the wire."""

import numpy as np
import pytest

import gambol

from support.envs import Tunable
from support.runs import QUICK, metrics

BASE = QUICK | {"env.id": "support.envs:Tunable", "steps": 400, "summary_every": 20, "seed": 0}


def lessons(until, workers=0, **more):
    plan = [*({"value": level, "until": until | {"min_episodes": 4}} for level in (1, 2, 5)), {"value": 9}]
    run = gambol.train({}, run_id="r", settings=BASE | {"parameters.level": plan, "env.workers": workers}, **more)
    return [row["Environment/Lesson Number/level"] for row in metrics(run.path)]


@pytest.mark.parametrize("workers", [0, 1])
def test_lessons_advance_on_success_until_it_stops(workers):
    assert lessons({"measure": "success", "threshold": 0.7}, workers)[::6] == [1, 2, 2, 2]


@pytest.mark.parametrize(("below", "last"), [(False, 2), (True, 0)])
def test_lessons_advance_on_any_info_entry(below, last):
    assert lessons({"measure": "statistic", "statistic": "height", "threshold": 7.5, "below": below})[-1] == last


def test_a_statistic_that_never_comes_is_named(caplog):
    lessons({"measure": "statistic", "statistic": "hieght"})
    assert "waits for ['hieght']" in caplog.text


@pytest.mark.parametrize("copies", [1, 2])  # With another number, the world is reset rather than restored.
def test_a_resumed_runs_first_reset_carries_its_lesson(copies, monkeypatch):
    assert lessons({"measure": "success", "threshold": 0.7}, stop_at=200)[-1] == 2
    levels, reset = [], Tunable.reset
    monkeypatch.setattr(Tunable, "reset", lambda self, **options: levels.append(self.level) or reset(self, **options))
    gambol.train(run_id="r", resume=True, num_envs=copies)
    assert set(levels) == {5}


def test_each_episode_draws_its_own_values_through_set_parameters():
    drawn = []

    class Told(Tunable):
        def set_parameters(self, values):
            drawn.append(values["anything"])

    settings = {key: value for key, value in BASE.items() if key != "env.id"}
    gambol.train(env=Told, num_envs=2, settings=settings | {"parameters.anything": {"uniform": [2, 4]}})
    assert len(set(drawn)) == len(drawn) > 70 and np.mean(drawn) == pytest.approx(3, abs=0.2)


def test_a_parameter_that_the_task_lacks_is_refused():
    with pytest.raises(gambol.InputError, match="Did you mean 'gravity'"):
        gambol.train(env="CartPole-v1", settings={"parameters.gravty": 3})


def test_scores_from_an_easier_lesson_neither_stay_best_nor_stop_the_run():
    plan = [{"value": 1.0, "until": {"measure": "progress", "threshold": 0.5}}, {"value": 0.0001}]
    settings = {"env.id": "CartPole-v1", "parameters.theta_threshold_radians": plan, "evaluation.every": 50}
    run = gambol.train({}, settings=BASE | settings | {"evaluation.target_return": 5, "evaluation.episodes": 2})
    assert run.steps == 400 and gambol.evaluate(gambol.load(run, checkpoint="best"), "CartPole-v1").mean_return < 2


def test_smoothing_never_passes_a_lesson_that_was_not_earned():
    plan = [{"value": 0.0025, "until": {"threshold": -160}}, {"value": 0.003}]
    run = gambol.train({}, settings=BASE | {"env.id": "MountainCar-v0", "parameters.gravity": plan})
    assert metrics(run.path)[-1]["Environment/Lesson Number/gravity"] == 0


@pytest.mark.parametrize(
    ("last", "until", "message"),
    [(9, {}, "gridSize must be a number from 3 to 5"), (5, {"behavior": "Gridworld"}, "Did you mean 'GridWorld'")],
)
def test_a_later_lesson_that_cannot_work_is_refused_at_the_start(last, until, message):
    plan = [{"value": 3, "until": {"threshold": 9} | until}, {"value": last}]
    with pytest.raises(gambol.InputError, match=message):
        gambol.train(env="arena/GridWorld", settings={"parameters.gridSize": plan})
