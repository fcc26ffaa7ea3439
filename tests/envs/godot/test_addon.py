"""Our add-on, in the real engine."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

import gambol
from gambol.cli.main import main
from gambol.config.schema import Config
from gambol.core.samplers import Sampler
from gambol.core.steps import Actions
from gambol.envs.choosing import engine_for

from support.godot import needs_godot, run_godot
from support.players import free_port
from support.runs import QUICK, TESTS, finish, flags, metrics, start, wait_for

pytestmark = needs_godot


def installed(source, folder):
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns(".godot", "addons", "brains"))
    assert main(["init", "godot", str(folder)]) == 0
    return folder


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    folder = installed(TESTS / "support" / "godot_project", tmp_path_factory.mktemp("godot") / "a gâme")
    opened(folder, "counter").thing.close()  # Which imports it.
    return folder


def opened(project, game, parameters=None, **godot):
    config = Config(env={"id": str(project)}, godot={"args": ["--", game], "no_graphics": True, **godot})
    return contextlib.closing(engine_for(config).open(parameters or {}))


def idle(tick, choice=0):
    rows = {name: len(steps.deciding) for name, steps in tick.items()}
    return {name: Actions(np.full((count, 2), 0.5, "f"), np.full((count, 1), choice)) for name, count in rows.items()}


def test_a_time_limit_comes_with_the_true_last_observation_and_an_end_with_its_outcome(project):
    with opened(project, "counter", {"height": Sampler("constant", (7.0,))}) as world:
        tick = world.reset(0)
        assert tick["Agent"].deciding.mask.tolist() == [[True, False, True]]
        ages, rewards = [], []
        while not len(tick["Agent"].ended):
            ages.append(tick["Agent"].deciding.observations[0][0, 0])
            tick = world.step(idle(tick))
            rewards.append(sum(rows.reward.sum() for rows in tick["Agent"][:2]))
        ended = tick["Agent"].ended
        assert (ages, rewards, ended.truncated.tolist(), ended.extras) == ([2, 4, 6], [2, 2, 1], [True], {})
        assert [each.tolist() for each in ended.observations] == [[[7, 7]], [[0.5, 0.5, 0]]]

        world.set_parameters({"height": Sampler("intervals", (1.0, 2.0, 5.0, 5.0))})
        ended, deciding, _ = world.step(idle(tick, choice=2))["Agent"]
        assert (ended.truncated.tolist(), ended.extras["is_success"].tolist()) == ([False], [1])
        assert 1 <= deciding.observations[0][0, 1] <= 2
        assert world.news().statistics == [("Begun", 1, "sum")] * 3
        assert [each.tolist() for each in world.expert(deciding.ids)] == [[[0.25, -0.5]], [[0]]]
        assert world.reset(1)["Agent"].deciding.observations[0][0, 0] == 1


def test_teams_group_rewards_and_agents_that_come_and_go(project):
    with opened(project, "teams") as world:
        ticks = [world.reset(0)]
        for _ in range(6):
            ticks.append(world.step(idle(ticks[-1])))
    first, paid, after_death = (tick["Agent"] for tick in ticks[:3])
    assert (first.deciding.team.tolist(), first.deciding.group.tolist()) == ([0, 0, 1, 1], [1, 1, 2, 2])
    assert paid.deciding.group_reward.tolist() == [5, 5, 0, 0]
    assert (after_death.ended.ids.tolist(), after_death.ended.terminated.tolist()) == ([2], [True])
    assert after_death.deciding.ids.tolist() == [1, 3, 4]
    assert [list(tick) for tick in ticks[3:]] == [["Agent"], ["Late"], ["Agent"], ["Agent"]]


def test_rays_in_2d_and_3d(project):
    with opened(project, "rays") as world:
        *_, flat, deep = world.reset(0)["Agent"].deciding.observations
    miss, wall = [0, 0, 1, 1], [0, 1, 0, 0.25]
    np.testing.assert_allclose([flat[0], deep[0]], [miss + wall + miss] * 2, atol=1e-4)


def test_an_image_arrives_with_its_channels_first_and_action_repeat_sets_the_period(project):
    with opened(project, "picture", action_repeat=3) as world:
        tick = world.reset(0)
        later = world.step(idle(tick))["Agent"].deciding
    assert later.observations[-1].shape == (1, 3, 2, 3)
    assert (later.observations[-1][0, :, 0, 2].tolist(), later.reward.tolist()) == ([10, 20, 30], [3])


@pytest.fixture
def display(monkeypatch):
    if sys.platform != "linux" or os.environ.get("DISPLAY"):
        yield
        return
    if not shutil.which("Xvfb"):
        pytest.skip("cameras need a display, or Xvfb")
    with subprocess.Popen(["Xvfb", "-displayfd", "1"], stdout=subprocess.PIPE, text=True) as server:
        monkeypatch.setenv("DISPLAY", f":{server.stdout.readline().strip()}")
        yield
        server.terminate()


def test_cameras_in_2d_and_3d(project, display):
    with opened(project, "cameras", no_graphics=False) as world:
        *_, flat, deep = world.step(idle(world.reset(0)))["Agent"].deciding.observations
    is_red, is_green = flat[0, 0] > 200, deep[0, 1] > 200
    assert (is_red[:4, 4:].all(), is_red.sum(), is_green[:, :4].all(), is_green.sum()) == (True, 16, True, 32)


@pytest.mark.parametrize(
    ("game", "cause"),
    [("vector", "a flat array of numbers"), ("growing", "now differs"), ("cameras", "needs graphics")],
)
def test_a_mistake_in_the_game_is_named(project, game, cause):
    with opened(project, game) as world, pytest.raises(gambol.InputError, match=cause):
        world.step(idle(world.reset(0)))


def test_the_first_script_error_and_a_parameter_that_is_never_read_are_named(project, cli):
    settings = flags(QUICK | {"parameters": {"height": 1, "hieght": 2}})
    out = cli("train", "--env", project, "--no-graphics", "--steps", 300, *settings, "--env-args", "--", "typo").out
    assert re.search(r"A script in the game has failed: .*'missing'.*res://main.gd:\d+", out)
    assert re.findall(r"not asked for the parameter '(\w+)'", out) == ["hieght"]
    assert "Moved the old run" not in out


def test_a_game_that_asks_for_each_decision_and_sets_its_own_time_scale(project):
    with opened(project, "chained") as world:
        for seed in range(2):
            tick = world.reset(seed)
            for _ in range(30):
                tick = world.step(idle(tick, choice=2))
                assert len(tick["Agent"].ended) == 1
    assert tick["Agent"].deciding.observations[-1][0, 0] == pytest.approx(0.5 / 60)


def games(project):
    lines = {each.pid: " ".join(each.info["cmdline"] or ()) for each in psutil.process_iter(["cmdline"])}
    return [pid for pid, line in lines.items() if str(project.parent) in line and "--port=" in line]


def test_killing_the_game_or_the_trainer_loses_only_open_episodes_and_leaves_no_process(project, cli):
    settings = flags(QUICK | {"summary_every": 500, "checkpoints.every": 500, "backend": "torch"})
    trainer = start("train", "--env", project, "--no-graphics", "--num-envs", 2, *settings, "--env-args", "--", "crowd")
    try:
        wait_for(lambda: Path("results/ppo/metrics.jsonl").exists())
        psutil.Process(games(project)[0]).kill()
        wait_for(lambda: Path("results/ppo/run_logs/gambol.log").read_text().count("connected") == 3)
        rows = len(metrics("results/ppo"))
        wait_for(lambda: len(metrics("results/ppo")) > rows + 1)
    finally:
        trainer.kill()
    assert "only its open episodes are lost" in finish(trainer, trainer.wait())
    wait_for(lambda: not games(project), 10)
    saved = json.loads(cli("inspect", "results/ppo", "--json").out)["step"]
    assert saved >= 500 * rows
    assert f"at step {saved:,}" in cli("train", "--resume", "--stop-at", saved + 100).out
    assert not games(project)


def test_a_person_in_the_editors_game_is_recorded(project, cli):
    port = free_port()
    recorder = start(
        "record", "godot", "--keyboard", "--episodes", 2, "--out", "me.demo", "--set", f"godot.port={port}"
    )
    assert "pressing Play" in recorder.stdout.readline()
    run_godot("--path", project, f"--gambol-port={port}", "--", "counter")
    finish(recorder)
    described = json.loads(cli("inspect", "me.demo", "--json").out)
    assert (described["finished_episodes"], described["choices_taken"]) == (2, [[described["steps"], 0, 0]])


def test_the_example_learns_and_then_plays_with_no_trainer(cli):
    example = installed(TESTS.parent / "examples" / "godot", Path("examples/godot").absolute())
    cli("train", example / "train.yaml", "--algo", "ppo", "--steps", 60_000, "--seed", 1)
    played = run_godot("--fixed-fps", 60, "--path", example, "--", "--episodes=60")
    assert int(re.search(r"Won (\d+) of 60", played)[1]) >= 5  # Random play wins none, and this about a third.
