"""Launching, watching and restarting players."""

import json
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import pytest

from gambol.core.steps import Actions
from gambol.envs.programs import find_executable
from gambol.envs.unity.server import listening_hosts
from gambol.envs.unity.settings import UnitySettings
from gambol.envs.unity.world import UnityWorld
from gambol.storage.run_folder import find_checkpoint

from support.players import free_port, make_build
from support.runs import (
    IN_A_TERMINAL,
    QUICK,
    UNDER_WINE,
    assert_same_run,
    finish,
    flags,
    metrics,
    press_ctrl_c,
    start,
    wait_for,
)


def assert_nothing_left(port, players):
    assert not any(psutil.pid_exists(int(pid)) for pid in Path("pids.txt").read_text().split())
    assert all(listening_hosts(port + worker) for worker in range(players))


@pytest.mark.parametrize(
    ("platform", "files", "given"),
    [
        ("linux", ["My.app.d/Game.x86_64", "My.app.d/Game.x86"], "My.app.d/Game"),
        ("linux", ["[v2] b\xe4ll/Game.x86_64"], " [v2] b\xe4ll/Game.exe "),
        ("linux", ["Game-1.2"], "Game-*"),
        ("darwin", ["Game.app/Contents/MacOS/Game", "Game.app/Contents/MacOS/Extra"], "Game.app/"),
        ("darwin", ["Game.app/Contents/MacOS/Unity Environment"], "Game"),
        ("win32", ["Game.exe", "Game/Other.exe"], "Game"),
        ("win32", ["Game/Zebra.exe", "Game/UnityCrashHandler64.exe"], "Game"),
    ],
)
def test_the_program_is_found_on_each_system(platform, files, given):
    for file in map(Path, files):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    assert find_executable(given, platform) == Path(files[0]).absolute()


@pytest.mark.parametrize("path", [r"C:\Games\Ball", "Builds/Ball.exe", "./Ball"])
def test_a_path_that_is_not_there_is_never_taken_for_an_id(path, cli):
    assert "no Unity build" in cli("train", "--env", path, code=2).err


@pytest.mark.parametrize(
    ("fault", "expected", "steps"),
    [
        ("exits", ["never connected", "exit code was 7"], None),
        ("silent", ["never connected within 5 s", "still running"], None),
        ("idle", ["asked for no decisions", "Decision Requester"], None),
        ("old", ["incompatible version", "'0.15.0'", "1.5.0"], None),
        ("crash", ["crashed", "exit code was 9", "not restarted"], 46),
        ("hang", ["hung", "not restarted"], 46),
    ],
)
def test_each_failure_has_its_own_message_with_the_end_of_the_log(fault, expected, steps, cli):
    port = free_port()
    options = ("--base-port", port, "--timeout-wait", 5, "--max-lifetime-restarts", 0, "--env-args", "--fault", fault)
    error = cli("train", "--env", make_build(), *options, code=1).err
    assert all(part in error for part in [*expected, f"| Last words of {port}"]) and "\x1b" not in error, error
    assert steps is None or find_checkpoint(Path("results/ppo")).step == steps
    assert_nothing_left(port, 1)


def opened(port, players, *args, **more):
    settings = UnitySettings(find_executable(make_build()), port, Path("logs"), players, args=args, **more)
    return closing(UnityWorld(settings))


def play(world, ticks):
    history = [world.reset(0)["Count"]]
    for _ in range(ticks):
        count = len(history[-1].deciding)
        history.append(world.step({"Count": Actions(np.zeros((count, 1)), np.zeros((count, 1), int))})["Count"])
    return history


def test_a_build_reaches_the_trainer_past_a_proxy(monkeypatch):
    monkeypatch.setenv("grpc_proxy", f"http://127.0.0.1:{free_port()}")  # Nothing listens there.
    for name in ("no_proxy", "NO_PROXY", "no_grpc_proxy"):
        monkeypatch.delenv(name, raising=False)
    with opened(free_port(), 1, timeout=20) as world:
        assert len(play(world, 2)) == 3


def test_losing_one_of_four_players_costs_only_its_open_episodes():
    port = free_port(4)
    with opened(port, 4, "--fault=crash", f"--on-port={port + 2}", no_graphics_monitor=True) as world:
        history = play(world, 30)
    assert {tick: steps.lost.tolist() for tick, steps in enumerate(history) if len(steps.lost)} == {
        23: [20000000000, 20000000001]
    }
    # Each player's agents observe the age of their episode, which only the third has had to start again.
    ages = np.array([steps.deciding.observations[0][::2, 0] for steps in history]).T.tolist()
    assert ages[0] == ages[1] == ages[3] == [tick % 5 for tick in range(31)]
    assert ages[2] == [tick % 5 for tick in (*range(23), *range(8))]
    assert len(Path("pids.txt").read_text().split()) == 5 and Path("logs/Player-2.failed-1.log").is_file()
    assert ["-nographics" in Path(f"logs/Player-{n}.log").read_text() for n in range(4)] == [False, True, True, True]
    assert_nothing_left(port, 4)


def test_first_ready_does_not_wait_for_a_slow_player_and_a_reset_reaches_it():
    port = free_port(2)
    with opened(port, 2, "--fault=slow", f"--on-port={port}", stepping="first_ready") as world:
        seen = []
        while not {0, 10**10} <= set(seen):  # Until both have connected.
            seen += [agent for steps in play(world, 20) for agent in steps.deciding.ids.tolist()]
        history = play(world, 400)
    ages = {agent: [s.deciding.observations[0][s.deciding.ids == agent, 0] for s in history] for agent in (0, 10**10)}
    slow, fast = (np.concatenate(each).tolist() for each in ages.values())
    assert 0 < len(slow) < len(fast) / 2
    assert (slow, fast) == ([n % 5 for n in range(len(slow))], [n % 5 for n in range(len(fast))])


def test_training_goes_on_through_a_crash_and_ctrl_c_leaves_nothing_behind():
    port = free_port(2)
    options = ("--num-envs", 2, "--base-port", port, *flags(QUICK | {"summary_every": 200}))
    process = start(
        "train", "--env", make_build(), *options, "--env-args", "--fault=crash", f"--on-port={port}", **IN_A_TERMINAL
    )
    wait_for(Path("results/ppo/metrics.jsonl").exists)
    press_ctrl_c(process)
    assert "Restarting it" in finish(process, 130)
    assert metrics("results/ppo")[0]["Environment/Cumulative Reward"] == 5
    assert find_checkpoint(Path("results/ppo")).step >= 200
    assert_nothing_left(port, 2)


def test_a_served_arena_trains_repeatably_from_an_awkward_path_on_a_cp1252_console(cli):
    build, results = "My Gam\xe9s/\u30dc\u30fc\u30eb", "r\xe9sultats \u4e00"
    name = "A&B" if UNDER_WINE else "\u7403"  # Wine's cmd.exe reads a batch file in code page 437, whatever chcp says.
    cli("serve", "arena/Ball", "--make-build", build, "--behavior", name)
    options = ("--env", build, "--results-dir", results, "--num-envs", 2, "--num-areas", 3, "--seed", 1, "--steps", 300)
    options += ("--base-port", free_port(3), *flags(QUICK | {"evaluation.every": 300, "evaluation.episodes": 2}))
    said = finish(start("train", *options, "--run-id", "a", env={"PYTHONIOENCODING": "cp1252"}))
    assert f"{ascii(name)[1:-1]}. Step: 300" in said and "\\u4e00" in said
    cli("train", *options, "--run-id", "b")
    assert_same_run(f"{results}/a", f"{results}/b")
    assert "after 150 decisions" in Path(results, "a/run_logs/Player-1.log").read_text("utf-8")
    assert json.loads(cli("eval", f"{results}/a", "--episodes", 4, "--json").out)["behaviors"][name]["episodes"] == 4
    assert "not a launcher" in cli("serve", "arena/Ball", "--make-build", _touch("Real"), code=2).err


def test_a_launcher_that_is_started_by_hand_has_the_port_and_the_wait_that_it_was_made_with(cli):
    port = free_port()
    cli("serve", "arena/Ball", "--make-build", "Game", "--port", port, "--wait", 1)
    done = subprocess.run([find_executable("Game")], capture_output=True, text=True)
    assert f"No trainer listened on port {port} within 1 s" in done.stderr


def _touch(name):
    for suffix in ("", ".x86_64", ".cmd"):
        Path(name + suffix).write_bytes(b"a real game")
    return name


def test_a_script_that_fails_without_closing_still_exits_and_leaves_nothing_behind():
    port = free_port()
    script = (
        f"from gambol import unity\nenv = unity.make_vector_env({make_build()!r}, base_port={port})\nraise KeyError"
    )
    assert "KeyError" in finish(start(program=("-c", script)), code=1)
    assert_nothing_left(port, 1)


def test_watching_and_moving_to_the_editor_drop_what_was_for_training_with_builds(cli):
    cli("train", "--env", make_build(), "--num-envs", 2, "--no-graphics", "--base-port", free_port(2), "--stop-at", 8)
    cli("train", "--resume", "--inference", "--stop-at", 12, "--env-args", "-logFile", "watch.log")
    assert len(Path("pids.txt").read_text().split()) == 3 and "-nographics" not in Path("watch.log").read_text()
    result = cli("train", "--resume", "--env", "editor", "--editor-port", free_port(), "--timeout-wait", 0.2, code=1)
    assert "Editor never connected" in result.err and "WARNING" not in result.out
