"""What a program does with a run: callbacks that steer it, its metrics as columns, experiments and the progress bar."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import IPython
import numpy as np
import pandas
import pytest
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output

import gambol

from support.envs import Tunable
from support.runs import LEARNERS, QUICK, assert_same_run

BRIEF = QUICK | {"summary_every": 100, "evaluation": {"every": 200, "episodes": 2}, "checkpoints.every": 150}


class Diary(gambol.Callback):
    def __init__(self):
        self.events = []

    def on_update(self, progress, metrics):
        self.events.append(("update", progress.step, metrics["Policy/Learning Rate"]))
        assert np.isfinite(progress.policy.value(np.zeros(4)))

    def on_evaluation(self, progress, metrics):
        self.events.append(("evaluation", progress.step, metrics["Evaluation/Return"]))
        progress.log("Mine/Twice", 2 * metrics["Evaluation/Return"])

    def on_checkpoint(self, progress, path):
        self.events.append(("checkpoint", progress.step, gambol.load(path).origin["step"]))

    def on_end(self, progress, reason):
        self.events.append(("end", progress.step, reason))


def test_callbacks_hear_of_each_event_and_the_run_gives_columns_and_its_config():
    diary = Diary()
    run = gambol.train({}, env="CartPole-v1", steps=400, seed=0, settings=BRIEF, callbacks=[diary])
    events = pandas.DataFrame(diary.events, columns=["kind", "step", "value"]).set_index("kind")
    assert events.loc["update"].step.tolist() == [64, 128, 192, 256, 320, 384]
    assert {0, 150, 300, 400} <= set(events.loc["checkpoint"].step) == set(events.loc["checkpoint"].value)
    assert diary.events[-1] == ("end", 400, "all steps are done")
    frame = pandas.DataFrame(run.metrics()).set_index("step")
    assert frame.index.tolist() == [100, 200, 300, 400] and set(frame.behavior) == {"CartPole-v1"}
    assert (frame["Mine/Twice"].dropna() / 2).to_dict() == events.loc["evaluation"].set_index("step").value.to_dict()
    with pytest.raises(gambol.InputError, match="Did you mean 'CartPole-v1'"):
        run.metrics("Cartpole-v1")
    assert run.config["learner"]["epochs"] == 2
    assert_same_run(run.path, gambol.train(run.config, run_id="again", callbacks=[Diary()]).path)


class Coach(gambol.Callback):
    def on_summary(self, progress, metrics):
        if progress.step == 100:
            progress.set_learning_rate(progress.learning_rate / 4)
            progress.set_parameter("level", 5)


@pytest.mark.parametrize("algo", ["ppo", "dqn", "ars"])
def test_a_callbacks_rate_and_parameter_take_hold_and_outlast_a_resume(algo):
    settings = {key: each for key, each in LEARNERS[algo].items() if not key.startswith(("env", "learner.hind"))}
    settings |= {"learner.learning_rate": 0.02, "summary_every": 100, "env.info_keys": ["height"]}

    def train(run_id, **more):
        return gambol.train(
            env=Tunable, steps=600, seed=0, settings=settings, run_id=run_id, callbacks=[Coach()], **more
        )

    columns = train("whole").metrics()
    rates = columns["Policy/Learning Rate"][~np.isnan(columns["Policy/Learning Rate"])]
    assert (rates[0], rates[-1]) == pytest.approx((0.02, 0.005))
    assert (columns["Info/height"][0], columns["Info/height"][-1]) == (10, 5)
    train("cut", stop_at=202)
    assert_same_run("results/whole", train("cut", resume=True).path)


def test_a_parameter_that_the_task_lacks_is_named_and_the_run_is_saved():
    with pytest.raises(gambol.InputError, match="no number of that name"):
        gambol.train({}, env="CartPole-v1", steps=200, settings=BRIEF, callbacks=[Coach()], run_id="run")
    assert gambol.load("results/run").origin["step"] == 100


def test_sweep_tune_and_compare_are_functions():
    given = {"env": "support.envs:Steady", "steps": 200, "settings": QUICK, "episodes": 2, "quiet": True, "jobs": 1}
    swept = gambol.sweep(**given, vary={"network.hidden": [[4], (4, 4)]}, seeds=1, run_id="sweep")
    assert swept.settings() == {"network.hidden": ["[4]", "[4,4]"]} and "hidden=[4,4]" in str(swept)
    assert gambol.compare("results/sweep").to_data()["groups"] == swept.to_data()["groups"]
    space = {"learner.learning_rate": {"low": 1e-4, "high": 1e-2, "log": True}}
    study = gambol.tune(**given, space=space, trials=1, seeds=1, finalists=1, final_seeds=1)
    assert len(study.finals.groups) == 2 and gambol.train(study.config, stop_at=0).config["steps"] == 200
    with pytest.raises(gambol.InputError, match="can be imported"):
        gambol.sweep(env=lambda: Tunable())
    with pytest.raises(gambol.InputError, match="must be a list of values"):
        gambol.sweep(**given, vary={"algo": "ppo"})


def test_a_path_may_start_at_the_home_folder(monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(Path.cwd()))
    Path("c.yaml").write_text("{env: CartPole-v1, steps: 77}")
    assert gambol.train("~/c.yaml", stop_at=0).config["steps"] == 77


def test_a_run_in_place_of_a_policy_is_refused():
    run = gambol.Run(Path("results/ppo"), 0, "all steps are done", {})
    with pytest.raises(gambol.InputError, match=r"export takes a policy.*gambol\.load"):
        gambol.export(run, "model.onnx")


def test_varied_values_may_be_paths_and_classes_and_others_are_refused():
    for value, text in ((Path("a.yaml"), r"a\.yaml"), (Coach, "test_python:Coach"), (np.int64(7), "7")):
        with pytest.raises(gambol.InputError, match=f'{text}"?,.*has a value twice'):
            gambol.sweep(env="CartPole-v1", vary={"algo": [value, value]}, quiet=True)
    with pytest.raises(gambol.InputError, match=r"vary\['env'\] takes ids"):
        gambol.sweep(vary={"env": [Tunable]})
    with pytest.raises(gambol.InputError, match=r"vary\['steps'\] holds range"):
        gambol.sweep(env="CartPole-v1", vary={"steps": [range(3)]})
    with pytest.raises(gambol.InputError, match="space holds range"):
        gambol.tune(env="CartPole-v1", space={"learner.epochs": range(3)})


def test_a_sweep_may_be_called_from_another_thread():
    with ThreadPoolExecutor() as pool, pytest.raises(gambol.InputError, match="Did you mean"):
        pool.submit(gambol.sweep, env="CartPole-v1", vary={"learner.epocs": [1]}).result()


def test_a_notebook_gets_one_bar_that_is_written_over(monkeypatch, capsys):
    shell = InteractiveShell.instance()
    monkeypatch.setattr(shell, "kernel", object(), raising=False)
    try:
        with capture_output() as captured:
            gambol.train({}, env="CartPole-v1", steps=300, settings=BRIEF)
    finally:
        InteractiveShell.clear_instance()
    assert IPython.get_ipython() is None
    first, *later = captured.outputs
    assert not first.update and later and all(each.update and each.transient == first.transient for each in later)
    assert '<progress value="300" max="300">' in later[-1].data["text/html"]
    assert "Mean Reward" not in captured.stderr + json.dumps(capsys.readouterr())
