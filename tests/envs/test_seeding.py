"""A seed makes a home-made task repeat and resume, whatever it draws from."""

import random

import numpy as np
import pytest

import gambol
from gambol.storage.run_folder import find_checkpoint

from support.homemade import Days, Guests, Plain
from support.runs import QUICK, assert_same_run, finish, metrics, start

EVALUATED = QUICK | {"evaluation.every": 100, "evaluation.episodes": 2}


def train(env, run_id, **more):
    return gambol.train(**{"env": env, "steps": 900, "seed": 1, "num_envs": 3, "run_id": run_id, **more}).path


@pytest.mark.parametrize("source", ["random", "numpy", "torch", "own", "passed on"])
def test_a_task_that_draws_from_other_generators_repeats_and_resumes_exactly(source, caplog):
    env, settings = "support.homemade:Drawing", EVALUATED | {"env.kwargs.source": source}
    if source == "own":  # No seed reaches these, so an evaluation goes on from where the last one left them.
        settings["evaluation.every"] = 0
    whole = train(env, "whole", settings=settings)
    random.random(), np.random.rand()
    train(env, "cut", settings=settings, stop_at=700)
    assert_same_run(whole, gambol.train(run_id="cut", resume=True).path)
    assert "truncations" not in caplog.text
    assert metrics(train(env, "other", settings=settings, seed=2)) != metrics(whole)


@pytest.mark.parametrize("source", ["numpy", "passed on"])
def test_workers_draw_the_same_numbers(source):
    env, settings = "support.homemade:Drawing", QUICK | {"env.kwargs.source": source}
    train(env, "apart", settings=settings, workers=2, stop_at=400)
    runs = train(env, "together", settings=settings), gambol.train(run_id="apart", resume=True).path
    np.testing.assert_equal(*(find_checkpoint(run).read("policies") for run in runs))


def test_the_callers_own_streams_are_left_as_they_were():
    random.seed(5), np.random.seed(5)
    expected = random.random(), np.random.rand()
    random.seed(5), np.random.seed(5)
    run = gambol.train(env="support.homemade:Drawing", steps=70, settings=QUICK | {"env.kwargs.source": "random"})
    gambol.evaluate(gambol.load(run), "support.homemade:Drawing", episodes=50)
    assert (random.random(), np.random.rand()) == expected


@pytest.mark.parametrize(("seeding", "seeded"), [({}, 1), ({"env.seeding": "every_episode"}, 11)])
def test_reset_is_seeded_once_unless_a_setting_says_otherwise(seeding, seeded):
    seeds = []

    class Noting(Plain):
        def reset(self, *, seed=None, options=None):
            seeds.append(seed)
            return super().reset(seed=seed)

    gambol.train(env=Noting, steps=70, settings=QUICK | seeding)
    assert len(seeds) == 11 and len(set(seeds) - {None}) == seeded and seeds[0] is not None


def test_a_task_that_walks_through_its_data_sees_all_of_it_and_resumes_on_its_day(caplog):
    settings = QUICK | {"env.info_keys": ["day"], "summary_every": 21}
    whole = train(Days, "whole", settings=settings)
    assert metrics(whole)[-2]["Info/day/final"] == 41
    train(Days, "cut", settings=settings, stop_at=500)
    assert_same_run(whole, gambol.train(run_id="cut", resume=True).path)


def test_agents_with_ever_new_names_leave_nothing_behind_and_resume_exactly(caplog):
    whole = train(Guests, "whole", settings=QUICK)
    world = find_checkpoint(whole).read("training")["world"]
    assert str(world).count("guest_") == 6  # The two in each copy.
    assert set(find_checkpoint(whole).read("training")["behaviors"]["guest"]["episodes"]["ids"] % 10**6) <= {0, 1, 2, 3}
    train(Guests, "cut", settings=QUICK, stop_at=500)
    runs = whole, gambol.train(run_id="cut", resume=True).path
    np.testing.assert_equal(*(find_checkpoint(run).read("training")["behaviors"] for run in runs))


def test_a_task_that_the_script_registers_is_known_in_workers():
    script = """
import gambol, gymnasium
from support.homemade import Plain
gymnasium.register("Mine-v0", entry_point=lambda: Plain(3))
print(gambol.train(env=lambda: gymnasium.make("Mine-v0"), steps=20, workers=1).steps, "steps")
"""
    assert "20 steps" in finish(start(program=("-c", script)))


def test_a_task_that_draws_only_late_in_an_episode_resumes_exactly():
    env = "support.homemade:LateDrawing"
    train(env, "cut", settings=QUICK, stop_at=800)
    assert_same_run(train(env, "whole", settings=QUICK), gambol.train(run_id="cut", resume=True).path)
