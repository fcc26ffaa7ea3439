import json
import os
from pathlib import Path

import optuna
import psutil
import pytest

import gambol
from gambol.config.layers import setting_layer
from gambol.config.resolve import Request
from gambol.evaluation.setup import final_scores
from gambol.experiments import sweep
from gambol.experiments.spaces import read_space
from gambol.storage.record import read_record

from support.runs import (
    IN_A_TERMINAL,
    QUICK,
    TESTS,
    UNDER_WINE,
    assert_same_run,
    finish,
    flags,
    press_ctrl_c,
    start,
    wait_for,
)

SMALL = QUICK | {"env.id": "support.envs:Mimic", "steps": 384, "summary_every": 128}


@pytest.fixture(autouse=True)
def plain_config():
    Path("c.yaml").write_text("{}")


def test_a_sweep_that_is_interrupted_resumes_and_its_runs_are_those_of_train(cli):
    settings = SMALL | {"steps": 3000}
    options = ("--seeds", 2, "--jobs", 1, "--episodes", 5, "--tag", "first", "--vary", "learner.epochs=1,2")
    process = start("sweep", "c.yaml", *flags(settings), *options, **IN_A_TERMINAL)
    wait_for(Path("results/sweep/epochs=2/seed-1/metrics.jsonl").exists)
    children = psutil.Process(process.pid).children()
    press_ctrl_c(process)
    assert "gambol sweep --resume" in finish(process, 130)
    wait_for(lambda: not any(each.is_running() and each.status() != "zombie" for each in children))
    assert "exists already" in cli("sweep", "c.yaml", *flags(settings), code=2).err
    assert "have changed" in cli("sweep", "c.yaml", *flags(SMALL), *options, "--resume", code=2).err
    done = Path("results/sweep/epochs=1/seed-1/metrics.jsonl").stat().st_mtime_ns
    assert "[4/4]" in cli("sweep", "--resume", "--jobs", 1, "--tag", "second").out
    assert Path("results/sweep/epochs=1/seed-1/metrics.jsonl").stat().st_mtime_ns == done
    assert_same_run(gambol.train({}, settings=settings, seed=1).path, "results/sweep/epochs=2/seed-1")
    record = read_record(Path("results/sweep/epochs=1/seed-1"))
    assert record["tags"] == ["first"] and "--vary" in record["command"] and record["libraries"]["torch"]
    assert record["git"] is None and record["scores"]["Mimic"]["return"] > -0.5


def test_the_first_command_resumes_a_sweep_whose_preset_has_changed_since(cli):
    command = ["sweep", "--env=CartPole-v1", "--steps=8", "--episodes=1", "--jobs=1", "--vary=learner.epochs=1"]
    cli(*command, "--seeds=1")
    file = Path("results/sweep/sweep.json")
    plan = json.loads(file.read_text())
    plan["variants"][0]["config"]["learner"]["gae_lambda"] = 0.123  # As an earlier release's preset might have had.
    file.write_text(json.dumps(plan))
    cli(*command, "--seeds=2", "--resume")
    assert "gae_lambda: 0.123" in Path("results/sweep/epochs=1/seed-2/configuration.yaml").read_text()


def test_every_run_of_a_sweep_starts_from_the_same_weights_however_often_it_is_resumed(monkeypatch):
    monkeypatch.setattr(sweep, "run_all", lambda jobs, runner, watch: jobs)

    def starts(settings, epochs):
        request = Request([], [setting_layer(key, value, "") for key, value in settings.items()])
        _, jobs = sweep.sweep(request, [f"learner.epochs={epochs}"], print, seeds=1, episodes=1, jobs=1)
        return [(job.config.run.initialize_from, job.config.run.vec_normalize) for job in jobs]

    first = {"env.id": "CartPole-v1", "run.initialize_from": "old", "run.vec_normalize": "none"}
    assert starts(first, "1") == [("old", "none")]
    assert starts({"run.resume": True}, "2") == [("old", "none")] * 2
    assert starts({"run.resume": True}, "3") == [("old", "none")] * 3


def test_a_run_that_fails_or_dies_is_reported_and_the_rest_go_on(cli):
    Path("faulty.py").write_text(
        "import os\nfrom support.envs import Mimic\n"
        "class Faulty(Mimic):\n"
        "    def __init__(self, fault): super().__init__(); self.fault = fault\n"
        "    def step(self, action): return {'raise': lambda: 1 / 0, 'die': lambda: os._exit(7)}.get(self.fault, lambda: Mimic.step(self, action))()"
    )
    options = ("--env", "faulty:Faulty", "--seeds", 1, "--jobs", 1, "--vary", "env.kwargs.fault=raise,none,die")
    said = cli("sweep", "c.yaml", "--steps", 64, *flags(QUICK), *options, code=1).out
    assert "ZeroDivisionError" in said and "exit code 7" in said and "seed-1 finished" in said
    assert [each["failed_share"] for each in json.loads(cli("compare", "--json").out)["groups"]] == [1, 0, 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--vary", "learner.epocs=1,2"], "Did you mean"),
        (["--vary", "learner.epochs=1,1"], "twice"),
        (["--vary", "seed=1,2"], "Use --seeds"),
        (["--seeds", "1e9"], "up to 10,000 runs"),
        (["--env", "editor"], "one Unity Editor"),
        (["--resume"], "no sweep"),
    ],
)
def test_a_mistake_is_refused_before_any_run(arguments, message, cli):
    assert message in cli("sweep", "--env", "CartPole-v1", *arguments, code=2).err
    assert not Path("results/sweep").exists()


def test_tuning_mends_a_poor_config_prunes_resumes_and_writes_one_that_runs(cli):
    Path("space.yaml").write_text(
        "learner: {learning_rate: {low: 1e-6, high: 0.1, log: true}}\nnetwork.hidden: [[8], [16]]"
    )
    options = ("--space", "space.yaml", "--seeds", 1, "--jobs", 1, "--finalists", 1, "--final-seeds", 2)
    poor = flags(SMALL | {"learner.learning_rate": 0})
    cli("tune", "c.yaml", *poor, *options, "--trials", 5, "--episodes", 10)
    said = cli("tune", "--resume", "--trials", 9, "--jobs", 1).out
    assert "The winner is trial-" in said and "fresh seeds 2 to 3" in said
    trials = optuna.load_study(study_name="gambol", storage="sqlite:///results/tune/study.db").trials
    assert len({each.params["learner.learning_rate"] for each in trials}) == 9
    assert {each.state.name for each in trials} == {"COMPLETE", "PRUNED"}
    policy = gambol.load(gambol.train("results/tune/best.yaml", seed=2))
    assert gambol.evaluate(policy, SMALL["env.id"]).mean_return == 0
    assert "another --seeds" in cli("tune", "--resume", "--seeds", 3, code=2).err


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ("learner.learning_rat: [1, 2]", "Did you mean"),
        (
            "learner.learning_rate: {low: 0, high: 1, log: true}",
            "line 1: learner.learning_rate needs `low` to be above 0",
        ),
        ("learner.epochs: 3", "must be a list"),
        ("algo: [ppo, sac]", "cannot be tuned"),
    ],
)
def test_a_wrong_space_is_refused(space, message, cli):
    Path("space.yaml").write_text(space)
    assert message in cli("tune", "--env", "CartPole-v1", "--space", "space.yaml", code=2).err


@pytest.mark.skipif(UNDER_WINE, reason="Ray stops its processes with Ctrl-Break, which Wine 8 cannot send to them")
def test_remote_workers_and_runs_give_the_bits_of_local_ones():
    cases = {"gym": SMALL | {"env.id": "support.envs:Everything"}, "arena": SMALL | {"env.id": "arena/Ball"}}
    cases = {name: each | {"seed": 1, "env.num_envs": 3, "env.workers": 2} for name, each in cases.items()}
    commands = [["train", "c.yaml", "--run-id", name, *flags(each)] for name, each in cases.items()]
    commands += [["sweep", "c.yaml", "--seeds", "1", *flags(cases["gym"] | {"env.workers": 0})]]
    script = "from gambol.cli.main import main\nfrom gambol.envs.workers.cluster import joined\n"
    script += "with joined('local', upload=False):\n"  # One cluster for them all.
    script += f"    assert [main([*each, '--ray', 'local']) for each in {commands}] == [0, 0, 0]"
    finish(
        start(
            program=("-c", script), env={"PYTHONPATH": os.pathsep.join([str(TESTS), str(Path.cwd())])}, **IN_A_TERMINAL
        )
    )
    for name, each in cases.items():
        local = gambol.train({}, settings=each | {"env.workers": 2 * (name == "arena")}, run_id=f"{name}-local")
        assert_same_run(local.path, f"results/{name}")
    assert_same_run("results/gym", "results/sweep/seed-1")


def test_a_run_is_scored_on_the_last_lesson_though_it_never_got_there():
    lessons = [{"value": 1, "until": {"measure": "reward", "threshold": 99}}, {"value": 2}]
    run = gambol.train({}, env="support.games:Relay", steps=20, settings={"parameters.worth": lessons})
    assert final_scores(run.path, 4)["runner"]["return"] == 3 * 2 + 1.5


def test_quoted_ends_of_a_range_are_numbers():
    Path("space.yaml").write_text('learner.epochs: {low: "2", high: "2e1"}')
    assert read_space(Path("space.yaml"), {"env": {"id": "CartPole-v1"}}) == {"learner.epochs": {"low": 2, "high": 20}}
