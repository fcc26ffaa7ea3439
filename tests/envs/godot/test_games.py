"""Finding and launching games, and their faults, with a stand-in that speaks the plug-in's protocol over a socket."""

import json
import os
import shlex
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from gambol.envs.choosing import engine_type
from gambol.envs.godot.games import find_engine
from gambol.storage.run_folder import find_checkpoint

from support import plug_in_game
from support.players import free_port
from support.runs import QUICK, flags, is_running, start, wait_for


@pytest.fixture
def game():
    """An exported game is a program with a pack beside it."""
    command = [sys.executable, "-S", plug_in_game.__file__]
    program = Path("my game.cmd" if os.name == "nt" else "my game.x86_64").absolute()
    program.write_text(
        f"@{subprocess.list2cmdline(command)} %*" if os.name == "nt" else f'#!/bin/sh\nexec {shlex.join(command)} "$@"'
    )
    program.chmod(0o755)
    program.with_suffix(".pck").touch()
    return program


def started():
    return [json.loads(line) for line in Path("started.jsonl").read_text().splitlines()]


def running():
    return [each for each in started() if is_running(each["pid"])]


def train(cli, game, *more, code=0):
    return cli("train", "--env", game, "--steps", 200, *flags(QUICK), *more, code=code)


def test_what_counts_as_godot(game):
    Path("project").mkdir()
    Path("project/project.godot").touch()
    Path(f"embedded{game.suffix}").write_bytes(b"\x7fELF...GDPC")
    Path(f"unity{game.suffix}").write_bytes(b"\x7fELF")
    names = [
        "godot",
        "project",
        "project/project.godot",
        str(game),
        f"embedded{game.suffix}",
        "x.pck",
        f"unity{game.suffix}",
        "editor",
    ]
    assert [engine_type(name).section for name in names] == ["godot"] * 6 + ["unity"] * 2


def test_the_engine_is_found_by_the_setting_and_then_the_variable(game, monkeypatch, cli):
    monkeypatch.setenv("GODOT", f'"{game}"')
    assert (find_engine(None), find_engine(sys.executable)) == (game, Path(sys.executable))
    monkeypatch.setenv("GODOT", "nowhere")
    Path("project.godot").touch()
    assert "The GODOT variable is nowhere" in cli("train", "--env", ".", code=2).err


def test_flags_reach_the_games_command_lines_and_a_run_is_scored_recorded_and_resumed(cli, game):
    more = ("--num-envs", 2, "--seed", 7, "--no-graphics", "--time-scale", 4, "--set", "godot.action_repeat=3")
    assert "WARNING" not in train(cli, game, *more, "--stop-at", 100, "--env-args", "--level=2").out
    for arguments in (each["arguments"] for each in started()):
        assert arguments[:4] == ["--headless", "--fixed-fps", "60", "--disable-vsync"]
        assert arguments[6].startswith("--env_seed=")
        assert arguments[7:] == ["--speedup=4.0", "--action_repeat=3", "--level=2"]
    assert len({each["arguments"][6] for each in started()}) == 2
    cli("train", "--resume")
    assert find_checkpoint(Path("results/ppo")).step == 200
    assert "over 10 episodes" in cli("eval", "results/ppo", "--episodes", 10).out
    assert "Wrote 3 episodes" in cli("record", "results/ppo", "--episodes", 3, "--out", "a.demo").out
    assert "over 4 episodes" in cli("eval", game, "--random", "--episodes", 4).out
    assert "cannot take" in train(cli, game, "--force", "--set", "parameters.size=2", code=2).err


@pytest.mark.parametrize(
    ("fault", "cause"), [("crash", "The last words."), ("hang", "hung: it sent no message in 1 s")]
)
def test_a_game_that_crashes_or_hangs_is_restarted_with_another_seed(cli, game, fault, cause):
    out = train(cli, game, "--timeout-wait", 1, "--env-args", f"--fault={fault}", "--once").out
    assert cause in out and "only its open episodes are lost" in out
    first, second = (each["arguments"] for each in started())
    assert first != second
    assert find_checkpoint(Path("results/ppo")).step >= 200
    assert not running()


@pytest.mark.parametrize(
    ("fault", "cause", "saved"),
    [
        ("rubbish", "it is not JSON", 76),
        ("oversized", "the limit is 256 MiB", 76),
        ("crash", "is not restarted", 76),
        ("quit", "exited before it connected", None),
        ("absent", "did not connect within 1 s", None),
    ],
)
def test_any_other_fault_is_named_and_the_run_is_saved(cli, game, fault, cause, saved):
    limits = ("--timeout-wait", 1, "--max-lifetime-restarts", 0)
    assert cause in train(cli, game, *limits, "--env-args", f"--fault={fault}", code=1).err
    assert saved is None or find_checkpoint(Path("results/ppo")).step == saved
    assert not running()


def test_a_game_that_has_yet_to_connect_dies_with_the_trainer(game):
    with start("eval", game, "--random", "--set", "godot.args=[--fault=absent]") as trainer:
        wait_for(lambda: Path("started.jsonl").exists() and Path("started.jsonl").stat().st_size)
        trainer.kill()
    wait_for(lambda: not running(), 10)


def test_stopping_the_editors_game_saves_and_play_goes_on(cli):
    port = free_port()

    def press_play():
        for steps in (30, None):
            wait_for(lambda steps=steps: try_to_play(steps))

    def try_to_play(steps):
        try:
            plug_in_game.play(port, steps=steps)
        except ConnectionRefusedError:
            return False
        return True

    editor = threading.Thread(target=press_play)
    editor.start()
    out = train(cli, "godot", "--editor-port", port).out
    editor.join()
    assert "Press Play to go on" in out and "Saved and exported at step 58" in out
    assert find_checkpoint(Path("results/ppo")).step >= 200


def test_init_keeps_a_file_that_was_changed(cli):
    assert "no project.godot" in cli("init", "godot", code=2).err
    Path("project.godot").touch()
    cli("init", "godot")
    Path("addons/gambol/agent.gd").write_text("mine")
    cli("init", "godot", "project.godot")
    assert Path("addons/gambol/agent.gd.bak").read_text() == "mine"
