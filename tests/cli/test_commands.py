import io
import json
from pathlib import Path

import pytest
from rich.console import Console

from gambol.metrics.live_view import LiveView, sparkline
from gambol.metrics.status import BehaviorStatus, Status

from support.runs import QUICK, finish, flags, start


def test_train_eval_export_and_inspect(cli):
    output = cli("train", "--env", "arena/Ball", "--steps", 640, "--run-id", "b", *flags(QUICK)).out
    assert "Using the preset" in output and "3DBall. Step: 640." in output and "\x1b" not in output
    assert {"3DBall", "3DBall.onnx", "best", "checkpoints", "configuration.yaml", "metrics.jsonl", "run_logs"} == {
        path.name for path in Path("results/b").iterdir()
    }

    def evaluate(*more):
        return json.loads(cli("eval", "results/b", "--episodes", 7, "--json", *more).out)["behaviors"]["3DBall"]

    assert evaluate()["episodes"] == 7 and evaluate() == evaluate("--checkpoint", 640)
    assert len({evaluate(*more)["mean_return"] for more in ((), ("--seed", 1), ("--stochastic",))}) == 3
    assert "Choose from: latest, best, 0, 640" in cli("eval", "results/b", "--checkpoint", 5, code=2).err
    assert "observations [8]" in cli("eval", "results/b", "--env", "CartPole-v1", code=2).err

    cli("export", "results/b", "--out", "model.onnx")
    assert Path("model.onnx").read_bytes() == Path("results/b/3DBall.onnx").read_bytes()
    model, run, checkpoint = (
        json.loads(cli("inspect", path, "--json").out)
        for path in ("model.onnx", "results/b", "results/b/checkpoints/0")
    )
    assert model["opset"] == 9 and model["inputs"] == {"obs_0": {"type": "float", "shape": ["batch", 8]}}
    assert (run["checkpoints"], run["behaviors"]["3DBall"]["updates"], checkpoint["step"]) == ([0, 640], 10, 0)


@pytest.mark.parametrize("env", ["CartPole-v1", "arena/Ball", "support.envs:Everything"])
def test_inspect_passes_a_sound_environment(env, cli):
    report = json.loads(cli("inspect", env, "--json").out)
    assert report["problems"] == [] and report["exact_resume"] and report["episodes"] > 0


def test_inspect_finds_what_an_environment_gets_wrong(cli):
    problems = json.loads(cli("inspect", "support.envs:OutOfBounds", "--json", code=2).out)["problems"]
    assert "is float64" in problems[0] and "reached 2 at index [0]" in problems[1]
    assert "self.np_random" in cli("inspect", "support.envs:Unrepeatable").out.replace("\n ", "")
    Path("mine.py").write_text("from support.envs import Faulty\nprint('noise')\nmake = lambda: Faulty('nan')")
    assert "NaN" in json.loads(cli("inspect", "mine:make", "--json", code=2).out)["problems"][0]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (("train", "--env", "CartPole-v1", "--stpes", 5), "Did you mean --steps?"),
        (("train", "--env", "CartPole-v1", "--steps", -5), "--steps: steps must be greater than or equal to 1"),
        (("train", "--env", "CartPole-v1", "--set", "epochs"), "KEY=VALUE"),
        (
            ("train", "--env", "CartPole-v1", "--set", "behaviors.A.steps=1", "--set", "behaviors.B.steps=1"),
            "['A', 'B']",
        ),
        (("train", "--env", "nowhere:make"), "Cannot import 'nowhere'"),
        (("train", "--env", "support.envs:Stedy"), "Did you mean 'Steady'?"),
        (("train", "--env", "CartPole-v1", "--set", "env.wrappers=[TimeLimt]"), "Did you mean 'TimeLimit'?"),
        (("train", "--env", "CartPole-v1", "--initialize-from", "nothing"), "no run at"),
        (("eval", "results/none"), "no run at"),
        (("eval", "results/none", "--episodes", 0), "1 or more"),
        (("inspect", "absent.onnx"), "no file"),
    ],
)
def test_mistakes_exit_with_2_and_leave_no_run(arguments, expected, cli):
    error = cli(*arguments, code=2).err
    assert expected in error and "Traceback" not in error
    assert not Path("results/ppo").exists()


def test_debug_shows_the_traceback(cli):
    assert "Traceback" in cli("eval", "nowhere", "--debug", code=2).err


def test_the_quick_commands_never_import_torch():
    script = (
        "import sys\nfrom gambol.cli.main import main\n"
        "assert main(['check', '--env', 'arena/Ball']) == main(['list']) == 0\nassert 'torch' not in sys.modules"
    )
    finish(start(program=("-c", script)))


def test_the_sparkline_spans_the_whole_history():
    assert sparkline([0, 7, 1]) == "▁█▂"
    assert sparkline([0] * 480 + [1] * 480) == "▁" * 8 + "█" * 8


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_live_view_shows_everything_and_treats_names_as_text(encoding):
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    view = LiveView(Console(file=stream, force_terminal=True, width=80, color_system=None))
    for value in (1.0, 2.5):
        view.show(Status([BehaviorStatus("[bold]A", 500, 1000, value)], 1234.0, 61.0, {"simulator": 0.7}))
    view.close()
    shown = stream.buffer.getvalue().decode(encoding)
    for part in ("[bold]A", "500 / 1,000", "return 2.50", "1,234 steps/s", "ETA 0:01:01", "simulator 70%"):
        assert part in shown


def test_a_launcher_is_replaced_in_the_form_that_windows_gives_it_too(cli):
    cli("serve", "arena/Ball", "--make-build", "Game")
    (launcher,) = Path().glob("Game*")
    launcher.write_text('@chcp 65001 >nul\n@"python.exe" "-m" "gambol" "serve" "arena/Ball" %*\n')
    for areas in (2, 3):
        cli("serve", "arena/Ball", "--make-build", "Game", "--areas", areas)
    assert "--areas=3" in launcher.read_text("utf-8")


@pytest.mark.parametrize(("env", "engine"), [("CartPole-v1", "gymnasium"), ("editor", "unity"), ("godot", "godot")])
def test_naming_a_built_in_engine_changes_no_other_setting(env, engine, cli):
    named = json.loads(cli("check", "--env", env, "--engine", engine, "--json").out)
    named["env"]["engine"] = None
    assert named == json.loads(cli("check", "--env", env, "--json").out)


def test_inference_calls_a_policy_untrained_only_if_it_has_no_weights_to_start_from(cli):
    command = ("train", "--env", "CartPole-v1", "--stop-at", 0, *flags(QUICK))
    cli(*command, "--run-id", "old")
    assert "untrained" in cli(*command, "--inference").out
    assert "untrained" not in cli(*command, "--inference", "--set", "init_path=results/old/checkpoints/0").out


def test_a_runs_best_folder_stands_for_its_best_checkpoint(cli):
    cli("train", "--env=CartPole-v1", "--steps=600", "--set=evaluation.every=200", "--set=evaluation.episodes=1")
    by_flag = cli("eval", "results/ppo", "--checkpoint=best", "--episodes=2")
    assert cli("eval", "results/ppo/best", "--episodes=2") == by_flag


def test_starting_from_another_algorithms_run_without_saying_so_names_the_flag(cli):
    cli("train", "--env=CartPole-v1", "--algo=dqn", "--run-id=old", "--stop-at=0")
    start = ("check", "--env=CartPole-v1", "--initialize-from=old")
    assert "add --algo dqn" in cli(*start).err and "add --algo" not in cli(*start, "--algo=ppo").err
