"""From `init` to a shipped model, as a game developer would go."""

import copy
import json
import pickle
import shutil
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest

import gambol
from gambol.config.fields import seconds_of
from gambol.config.yaml_reader import read_yaml
from gambol.diagnosis.recorder import Recorder
from gambol.evaluation.tiers import evenly_spaced
from gambol.exporters.describe import metadata_of
from gambol.storage.run_folder import find_checkpoint
from gambol.storage.snapshots import least_missed

from support.changing import Keyed
from support.runs import QUICK, SAMPLES, assert_same_run, flags, needs_samples

GAME = "support.changing:Aim"
NAME = '<b>Foe</b> & "co"'
LEARNS = {
    "learner.buffer_size": 512,
    "learner.batch_size": 128,
    "learner.learning_rate": 0.0006,
    "network.hidden": [16],
}
LEARNS |= {"network.normalize": True, "network.stack": 2, "summary_every": 2000, "checkpoints.every": 4000}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("coached")
    settings = LEARNS | {"export_to": str(folder / "Assets"), "env.kwargs.name": NAME}
    return gambol.train(env=GAME, steps=16_000, seed=1, run_id="old", results_dir=folder, settings=settings, quiet=True)


def score(source, **kwargs):
    policy = gambol.load(source)
    policy.trained_in["kwargs"] |= kwargs
    return gambol.evaluate(policy, GAME, episodes=50).mean_return


def test_a_mistake_is_said_once_in_training_again_at_the_end_and_by_diagnose_without_the_game(cli):
    Path("scaled_game.py").write_text("from support.changing import Aim")
    mistaken = {"env.kwargs.scale": 5000, "network.normalize": False, "learner.learning_rate": 1e-6}
    out = cli("train", "--env", "scaled_game:Aim", "--steps", 11_000, "--seed", 1, *flags(LEARNS | mistaken)).out
    during, _, closing = out.partition("Stopped at step")
    assert during.count("[unscaled-observation]") == closing.count("[unscaled-observation]") == 1
    Path("scaled_game.py").unlink()
    finding = json.loads(cli("diagnose", "results/ppo", "--json").out)["findings"][0]
    assert (finding["code"], finding["behavior"], finding["evidence"]["slots"]) == ("unscaled-observation", "Aim", [1])
    assert "slot 1 of sensor 'VectorSensor_size2'" in finding["advice"]
    assert "docs/not-learning.md#unscaled-observation" in cli("diagnose", "results/ppo").out
    Path("results/ppo/run_logs/evidence.safetensors").write_bytes(b"\0" * 20)
    assert "is damaged" in cli("diagnose", "results/ppo", code=1).err


def test_a_run_without_evidence_is_judged_by_its_curves(cli, trained):
    shutil.copytree(trained.path, "old", ignore=shutil.ignore_patterns("evidence.*"))
    result = cli("diagnose", "old")
    assert "only its curves were checked" in result.err
    assert "No mistake was found in 16,000 steps" in result.out


def test_diagnosis_changes_no_training_and_resumes_exactly_after_surgery(trained, monkeypatch):
    def train(name, **options):
        settings = LEARNS | {"env.kwargs.extra": "last"}
        arguments = {"env": GAME, "steps": 5000, "seed": 2, "initialize_from": trained.path, "settings": settings}
        return gambol.train(run_id=name, quiet=True, **options, **({} if "resume" in options else arguments))

    train("whole")
    train("broken", stop_at=700)
    train("broken", resume=True, stop_at=2600)
    train("broken", resume=True)
    assert_same_run("results/whole", "results/broken")
    assert [each.name for each in sorted(Path("results/whole/history").iterdir())] == [
        each.name for each in sorted(Path("results/broken/history").iterdir())
    ]
    monkeypatch.setattr(Recorder, "record", lambda *_: None)
    train("unwatched")
    np.testing.assert_equal(
        *(find_checkpoint(Path("results", name)).read("policies") for name in ("whole", "unwatched"))
    )


def test_surgery_keeps_the_score_and_says_what_it_did(cli, trained):
    start = ("train", "--env", GAME, "--initialize-from", trained.path, "--stop-at", 0)
    out = cli(*start, *flags({"env.kwargs.extra": "last", "network.hidden": [24]})).out
    assert "from 2 to 3, with slot 2 new at zero weight; hidden layers from [16] to [24]." in out
    assert "the critic; the normaliser." in out
    assert "Dropped: nothing." in out
    assert score("results/ppo") == pytest.approx(score(trained.path), abs=1e-4)


def test_new_slots_that_are_not_at_the_end_are_noticed_and_a_setting_puts_them_right(cli, trained):
    start = (
        "train",
        "--env",
        GAME,
        "--initialize-from",
        trained.path,
        "--stop-at",
        1200,
        "--set",
        "env.kwargs.extra=first",
    )
    assert "`transfer.new_slots` set to {'VectorSensor_size3': [0]}" in cli(*start).out
    cure = ("--set", "transfer.new_slots={'VectorSensor_size3': [0]}")
    assert "shifted-observation" not in cli(*start, "--run-id", "cured", *cure).out
    assert score("results/cured") > score("results/ppo") + 0.5
    assert "names a sensor 'Vector'" in cli(*start, "--run-id", "x", "--set", "transfer.new_slots.Vector=0", code=2).err


def test_the_best_model_is_in_the_run_and_in_the_game_and_says_where_it_came_from(cli, trained):
    (best,), (copied,) = (trained.path / "best").iterdir(), (trained.path.parent / "Assets").iterdir()
    manifest = find_checkpoint(trained.path, "best").manifest
    assert best.read_bytes() == copied.read_bytes()
    metadata = json.loads(cli("inspect", best, "--json").out)["metadata"]
    assert (metadata["run"], metadata["step"], metadata["scored_by"]) == ("old", manifest["step"], "training")
    assert metadata["score"] == manifest["best"]["score"]
    assert [(each["name"], each["shape"]) for each in metadata["sensors"]] == [("VectorSensor_size2", [2])]


def test_the_best_stays_when_training_gets_worse_and_anothers_model_is_kept(cli, trained):
    Path("Assets").mkdir()
    Path("Assets/Aim.onnx").write_bytes(b"mine")
    Path("c.yaml").write_text("export_to: Assets\nbehaviors: {Aim: {trainer_type: auto}}")
    assert json.loads(cli("check", "c.yaml", "--json").out)["export_to"] == "Assets"
    start = ("train", "--env", GAME, "--initialize-from", trained.path, "--export-to", "Assets")
    cli(
        *start,
        "--steps",
        6000,
        "--checkpoint-every",
        1000,
        *flags({"rewards.extrinsic.strength": -1, "checkpoints.keep": 1}),
    )
    assert metadata_of(Path("Assets/Aim.onnx").read_bytes())["step"] < 3000
    assert Path("Assets/Aim.onnx").read_bytes() == Path("results/ppo/best/Aim.onnx").read_bytes()
    assert {each.name: each.stat().st_size == 4 for each in Path("Assets").iterdir()} == {
        "Aim.onnx": False,
        "Aim.onnx.bak": True,
    }
    assert (
        "cannot be made a folder" in cli("train", "--env", GAME, "--run-id", "x", "--export-to", "c.yaml", code=2).err
    )


def test_a_short_run_with_no_evaluation_has_a_best_that_a_new_run_can_start_from(cli, trained):
    start = ("train", "--env", GAME, "--initialize-from", trained.path, "--export-to", "Assets", "--seed", 1)
    cli(*start, "--steps", 8000, "--set", "rewards.extrinsic.strength=-1")
    best = find_checkpoint(Path("results/ppo"), "best")
    assert best.step < 5000
    again = cli("train", "--env", GAME, "--initialize-from", "results/ppo/best", "--stop-at", 0, "--run-id", "next")
    assert str(best.path) in again.out
    cli(*start, "--stop-at", 600, "--force")  # It has the first one's id and seed, and is another run.
    assert metadata_of(Path("Assets/Aim.onnx.bak").read_bytes())["step"] == best.step


def test_sensors_go_by_name_when_a_policy_plays(cli, caplog):
    def game(*keys):
        return lambda: Keyed(keys)

    run = gambol.train(env=game("a", "b"), steps=64, seed=1, settings=QUICK, quiet=True)
    for source in (run, run.models["Agent"]):
        own, reordered = (gambol.evaluate(gambol.load(source), game(*keys), episodes=3) for keys in ("ab", "ba"))
        assert own.mean_return == reordered.mean_return
    gambol.evaluate(gambol.load(run), game("c", "b"), episodes=1)
    assert "trained with the sensors ['a', 'b'], and is given ['c', 'b']" in caplog.text
    gambol.train(env=game("c", "b"), initialize_from=run.path, stop_at=0)
    assert "Guessed from shapes: 'c' was 'a'" in caplog.text
    with pytest.raises(gambol.InputError, match="in another order"):
        gambol.train(env=game("b", "a"), run_id=run.path.name, resume=True, steps=128)


def test_a_bare_model_plays_as_its_run_does(cli, trained):
    shutil.copy(trained.models[NAME], "foe.onnx")
    assert "If you trust it, give it with --env" in cli("eval", "foe.onnx", code=2).err
    named = ("--env", GAME, "--set", f"env.kwargs.name={json.dumps(NAME)}", "--json")
    bare, whole = (json.loads(cli("eval", source, *named).out) for source in ("foe.onnx", trained.path))
    assert bare["checkpoint"] == 16_000
    assert bare["behaviors"][NAME]["returns"] == pytest.approx(whole["behaviors"][NAME]["returns"], abs=1e-4)
    model, policy = gambol.load("foe.onnx"), gambol.load(trained.path)
    for seen in np.random.default_rng(0).random((3, 2)):  # Each keeps the frame before.
        assert model.act(seen) == pytest.approx(policy.act(seen), abs=1e-5)
        model = pickle.loads(pickle.dumps(copy.copy(model)))
    with pytest.raises(gambol.InputError, match="gives only actions"):
        model.distribution(seen)
    Path("cut.onnx").write_bytes(Path("foe.onnx").read_bytes()[:200])
    assert "not a whole ONNX model" in cli("eval", "cut.onnx", code=2).err


def test_a_bare_model_of_a_gymnasium_task_needs_no_env(cli):
    run = gambol.train(env="support.envs:Everything", steps=64, seed=1, settings=QUICK, quiet=True)
    model, policy = gambol.load(next(iter(run.models.values()))), gambol.load(run)
    assert (model.observation_space, model.action_space) == (policy.observation_space, policy.action_space)
    cli("train", "--env", "CartPole-v1", "--stop-at", 0)
    assert cli("eval", "results/ppo/best/CartPole-v1.onnx").out == cli("eval", "results/ppo").out


# As ML-Agents writes one: no metadata, no deterministic outputs before package 2.2, and a fixed batch in recurrent_out.
THEIR_FORM = """
<ir_version: 4, opset_import: ["" : 9], producer_name: "pytorch">
policy (float[batch, 8] obs_0, float[batch, 1, 2] recurrent_in) => (
    float[1] version_number, float[1] memory_size, float[batch, 2] continuous_actions,
    float[1] continuous_action_output_shape, float[1, 1, 2] recurrent_out
) <float[1] three = {3}, float[1] two = {2}, float[1] quarter = {0.25}> {
    version_number = Identity(three)
    memory_size = Identity(two)
    continuous_action_output_shape = Identity(two)
    recurrent_out = Add(recurrent_in, quarter)
    count = Squeeze<axes = [1]>(recurrent_out)
    continuous_actions = Clip<min = -1.0, max = 1.0>(count)
}
"""


def test_a_model_in_the_form_of_ml_agents_loads_remembers_and_plays(cli, caplog):
    onnx.save(onnx.parser.parse_model(THEIR_FORM), "3DBall.onnx")
    policy = gambol.load("3DBall.onnx")
    assert "always samples" in caplog.text
    assert [policy.act(np.zeros(8)).tolist() for _ in range(2)] == [[0.25, 0.25], [0.5, 0.5]]
    assert "Add --env" in cli("eval", "3DBall.onnx", code=2).err
    assert "3DBall as exported: mean return" in cli("eval", "3DBall.onnx", "--env=arena/Ball", "--episodes=2").out


@needs_samples
def test_the_models_of_ml_agents_load_and_play(cli):
    for file in (SAMPLES / "models").glob("*.onnx"):
        policy = gambol.load(file)
        policy.observation_space.seed(0)
        assert policy.action_space.contains(policy.act(policy.observation_space.sample()))
    ball = SAMPLES / "models/3DBall.onnx"
    assert "Add --env" in cli("eval", ball, code=2).err
    assert "3DBall as exported: mean return" in cli("eval", ball, "--env", "arena/Ball", "--episodes", 2).out


def test_tiers_are_evenly_spaced_and_score_what_they_say(cli, trained):
    cli("export", trained.path, "--tiers", 3, "--out", "levels", "--episodes", 50)
    tiers = json.loads(Path("levels/tiers.json").read_text())["tiers"]
    low, middle, high = (each["score"] for each in tiers)
    assert 0.4 < (high - middle) / (middle - low) < 2.5
    for each in tiers:
        assert score(Path("levels", each["file"])) == pytest.approx(each["score"], abs=1e-3)
    assert "too few for 90 tiers" in cli("export", trained.path, "--tiers", 90, "--episodes", 1, code=2).err


def test_tiers_of_self_play_go_by_rating(cli):
    cli(
        "train",
        "--env",
        "pettingzoo:classic/tictactoe-v3",
        "--steps",
        500,
        "--seed",
        1,
        *flags(QUICK | {"evaluation.every": 0, "checkpoints.history": 0}),
    )
    out = cli("export", "results/ppo", "--tiers", 2, "--episodes", 6).out
    assert out.count(": rating ") == 2


def test_choosing_by_hand():
    assert evenly_spaced(np.array([9, 0, 1, 3.2, 5, 6.1, 8]), 3) == [3, 5, 0]
    assert evenly_spaced(np.array([0, 8.8, 8.9, 9]), 3) == [0, 1, 3]
    assert least_missed({1: 0, 2: 4, 3: 8, 4: 8.5, 5: 9}) == 4
    assert [seconds_of(each) for each in ("90s", "1h30m", "1.5 Hours", "20 min")] == [90, 5400, 5400, 1200]


def test_a_time_limit_and_a_plateau_each_leave_a_run_that_resumes(cli):
    start = ("train", "--env", GAME, "--steps", 9000, "--seed", 1, *flags(LEARNS | {"learner.learning_rate": 1e-9}))
    assert "must be a time with its unit" in cli(*start, "--max-time", 20, code=2).err
    assert "its time of 0.001s was up" in cli(*start, "--max-time", "0.001s").out
    assert "has not risen in 2,000 steps" in cli("train", "--resume", "--until-plateau", 2000).out
    (row,) = json.loads(cli("runs", "--json").out)["runs"]
    assert (row["run"], row["task"], row["state"], row["budget"]) == ("ppo", GAME, "stopped", 9000)
    assert 3000 <= row["steps"] < 9000
    cli("train", "--resume")
    cli(*start, "--run-id", "whole")
    assert_same_run("results/ppo", "results/whole")
    assert cli("runs").out.count("finished") == 2
    assert json.loads(cli("check", "--max", 3, "--json").out)["env"]["max_restarts"] == 3
    assert "is for `gambol train`" in cli("sweep", "--env", GAME, "--max-time", "1m", code=2).err


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.sources, self.texts = set(), [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def test_a_report_loads_nothing_and_keeps_names_as_text(cli, trained):
    cli("report", trained.path, "--out", "page.html")
    page = Page(Path("page.html").read_text("utf-8"))
    assert [each[:14] for each in page.sources] == ["data:,", "data:image/gif"]
    assert "script" not in page.tags
    assert {NAME, "Findings", "Return", "Continuous action 0", "Where the time went"} <= set(page.texts)
    assert page.texts.index("slot 0") < page.texts.index("slot 1")  # The target matters, and the clock does not.


def test_init_writes_a_config_that_trains_whatever_the_game_calls_things(cli):
    odd = "a: b\nseed: 7 #\u2028é"
    Path("odd_game.py").write_text(
        f"from support.changing import Aim\nclass Odd(Aim):\n  def __init__(self, areas): super().__init__(areas, {odd!a})"
    )
    cli("init", "--env", "odd_game:Odd")
    assert list(read_yaml(Path("gambol.yaml")).data["behaviors"]) == [odd]
    assert '"VectorSensor_size2": vector [2]' in Path("gambol.yaml").read_text("utf-8")
    cli("train", "gambol.yaml", "--steps", 200, "--stop-at", 0)
    assert "exists already" in cli("init", "--env", "odd_game:Odd", code=2).err
