"""No command replaces or removes what it could not make again."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import gambol
from gambol.core.world import News, Statistic
from gambol.storage.run_folder import RunFolder

from support.crowd import Crowd
from support.homemade import Plain
from support.runs import QUICK, flags, metrics

TRAIN = ("--env=support.homemade:Plain", "--steps=200", "--seed=1", *flags(QUICK))
RUN = Path("results/ppo")


def contents(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


@pytest.mark.parametrize(
    "removed", [["checkpoints"], ["checkpoints/*"], ["checkpoints", "*.onnx", "Plain", "run_logs"]]
)
def test_a_run_with_results_and_no_checkpoint_is_not_resumed(removed, cli):
    cli("train", *TRAIN)
    for path in [path for pattern in removed for path in RUN.glob(pattern)]:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    before = contents(RUN)
    assert "no checkpoint" in cli("train", "--resume", code=2).err
    assert contents(RUN) == before


def test_a_resume_from_an_earlier_checkpoint_keeps_the_later_model_and_metrics(cli):
    cli("train", *TRAIN)
    model, rows = (RUN / "Plain.onnx").read_bytes(), (RUN / "metrics.jsonl").read_bytes()
    shutil.rmtree(RUN / "checkpoints" / "200")
    assert "kept in" in cli("train", "--resume", "--stop-at=0").out
    assert {model, rows} <= set(contents(RUN).values())
    assert "kept in" not in cli("train", "--resume").out


def test_a_sweep_leaves_a_run_that_has_lost_its_checkpoints(cli):
    cli("sweep", *TRAIN, "--seeds=1", "--episodes=2")
    shutil.rmtree("results/sweep/seed-1/checkpoints")
    before = contents("results/sweep/seed-1")
    assert "no checkpoint" in cli("sweep", "--resume", "--episodes=3", code=1).out
    assert contents("results/sweep/seed-1") == before


@pytest.mark.parametrize(
    ("command", "file"),
    [
        (["export", RUN, "--out=mine.onnx"], "mine.onnx"),
        (["export", RUN], RUN / "Plain.onnx"),
        (["compare", "--out=report.html"], "report.html"),
        (["compare", "--out=report.html"], "report.png"),
        (["eval", "arena/Ball", "--episodes=1", "--seconds=1", "--video=film.gif"], "film.gif"),
    ],
)
def test_a_file_that_is_in_the_way_is_kept_once(command, file, cli):
    cli("train", *TRAIN)
    Path(file).write_bytes(b"precious")
    assert f"{Path(file).name}.bak" in cli(*command).err
    cli(*command)
    assert [each.read_bytes() for each in Path().rglob("*.bak*")] == [b"precious"]


def test_a_model_that_a_checkpoint_can_make_again_is_replaced(cli):
    cli("train", *TRAIN)
    cli("export", RUN, "--checkpoint=0", "--out=game.onnx")
    cli("export", RUN, "--out=game.onnx")
    gambol.export(gambol.load(RUN, checkpoint=0), "game.onnx")
    assert not list(Path().rglob("*.bak*"))


def test_a_recording_is_not_written_over_from_python(cli):
    cli("record", "arena/Ball", "--episodes=2", "--out=mine.demo")
    before = Path("mine.demo").read_bytes()
    gambol.write_demonstrations(gambol.read_demonstrations("mine.demo").select(0), "mine.demo")
    assert Path("mine.demo.bak").read_bytes() == before


@pytest.mark.skipif(os.name == "nt", reason="on Windows, only an administrator may make a link")
def test_the_lock_holds_through_a_link(cli):
    cli("train", *TRAIN, "--stop-at=10")
    Path("results/link").symlink_to("ppo")
    with RunFolder(RUN).locked():
        assert "Another process" in cli("train", "--resume", "--run-id=link", code=2).err


@pytest.mark.parametrize("command", ["train", "sweep"])
def test_force_does_not_move_a_folder_that_holds_a_run_in_training(command, cli):
    cli("train", *TRAIN, "--run-id=group/deep/run", "--stop-at=10")
    with RunFolder(Path("results/group/deep/run")).locked():
        assert "Another process" in cli(command, *TRAIN, "--run-id=group", "--force", code=2).err
    assert Path("results/group/deep/run/Plain.onnx").exists()


@pytest.mark.parametrize(
    "names", [("Enemy", "enemy"), ("a/b", "a:b"), ("\u00e9", "e\u0301"), ("x", "x.onnx"), ("x (new)", "x")]
)
def test_behaviors_whose_names_come_to_the_same_file_get_their_own(names, cli):
    run = gambol.train(env=Crowd(names), steps=150, settings=QUICK, run_id="ppo", stop_at=120)
    resumed = gambol.train(env=Crowd(names), run_id="ppo", resume=True)
    assert run.models == resumed.models and run.models[names[1]].name.endswith("-2.onnx")
    cli("export", RUN, "--behavior", names[1])
    for name, model in run.models.items():
        assert json.loads(cli("inspect", model, "--json").out)["metadata"]["behavior"] == name


def test_a_statistic_cannot_take_the_place_of_a_rows_own_fields():
    class Telling(Crowd):
        def news(self):
            names = ("step", "seconds", "behavior", "Environment/Cumulative Reward", "Evaluation/Return")
            return News([Statistic(name, -5.0, "mean") for name in names], False)

    class Logging(gambol.Callback):
        def on_summary(self, progress, metrics):
            progress.log("step", -5.0)

    for env, callbacks in ((Telling(("Plain",)), []), (Plain, [Logging()])):
        rows = metrics(
            gambol.train(env=env, steps=100, settings=QUICK | {"summary_every": 50}, callbacks=callbacks).path
        )
        assert [(row["behavior"], row["step"], row["Statistic/step"]) for row in rows[:2]] == [
            ("Plain", 50, -5),
            ("Plain", 100, -5),
        ]
        assert np.all([row["seconds"] >= 0 for row in rows])
