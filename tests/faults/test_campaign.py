"""Every kind of fault, on every learner: `python tasks.py faults`. The usual tests take a seeded sample of it."""

import itertools
import json
import os
import random
import shutil
import time
from pathlib import Path

import psutil
import pytest

import gambol
from gambol.buffers.episodes import EpisodeTracker
from gambol.buffers.replay import Replay
from gambol.networks.optimizer import Optimizer
from gambol.policy.onnx_model import open_session
from gambol.storage.checkpoints import Checkpoint, Checkpoints
from gambol.storage.run_folder import find_checkpoint
from gambol.training.behavior_trainer import BehaviorTrainer

from support.campaign import RUNS, command, prepare, running
from support.players import free_port, make_build
from support.runs import LEARNERS, assert_same_run, flags, metrics

KILLS = 1000
WITHOUT_KERNELS = ("trpo", "ars", "poca", "bc")
KILLED = {f"{name}-torch": each | {"backend": "torch"} for name, each in RUNS.items() if name != "ars"}
KILLED |= {
    f"{name}-kernels": each | {"backend": "kernels"} for name, each in RUNS.items() if name not in WITHOUT_KERNELS
}
KILLED["ars"] = RUNS["ars"]
# It is killed while it chooses too, and its recipe has parts that no other run here does.
KILLED["auto"] = {key: value for key, value in RUNS["tqc"].items() if not key.startswith(("learner", "network"))}
KILLED["auto"] |= {"algo": "auto", "network.hidden": [16], "learner.steps_per_update": 5, "learner.warmup_steps": 30}
SAMPLE = {"kill": 5, "folder": 4, "damage": 2, "worker": 1, "player": 1, "counts": 3}
CASES = {
    "kill": [(name, len(range(index, KILLS, len(KILLED)))) for index, name in enumerate(KILLED)],
    "folder": [*itertools.product(RUNS, ["read-only", *["full"] * (os.name != "nt")])],
    "damage": [*itertools.product(RUNS, ["cut", "flipped"])],
    "worker": [*itertools.product([*LEARNERS, "poca"], ["die", "hang", "raise", "nan", "shape"])],
    "player": [*itertools.product([*LEARNERS, "poca"], ["crash", "hang", "rubbish"])],
    "counts": [(name, 2**31) for name in RUNS if name != "bc"],
}


def pytest_generate_tests(metafunc):
    (kind,) = metafunc.fixturenames & CASES.keys()
    cases = CASES[kind]
    if not metafunc.config.getoption("campaign"):
        cases = random.Random(kind).sample(cases, SAMPLE[kind])
        cases = [(name, 1) for name, _ in cases] if kind == "kill" else cases
    metafunc.parametrize(kind, cases, ids=[f"{name}-{detail}" for name, detail in cases])


@pytest.fixture(autouse=True)
def no_process_is_left():
    def workers():
        family = [each for each in psutil.Process().children(recursive=True) if each.status() != "zombie"]
        return {
            each
            for each in family
            if not {"forkserver", "resource_tracker"} & {*" ".join(each.cmdline()).replace(".", " ").split()}
        }

    prepare()
    before = workers()
    yield
    assert workers() <= before


def saved(run):
    """The steps of its checkpoints, each of which must be whole, as must its models."""
    store = Checkpoints(Path("results", run, "checkpoints"))
    for model in Path("results", run).glob("**/[!.]*.onnx"):
        open_session(model.read_bytes())
    return [store.find(step).step for step in store.steps()]


def carry_on(cli, settings, run):
    """As a user would: with --resume if there is anything to resume, and otherwise with the same command."""
    begun = Path("results", run, "configuration.yaml").exists()
    output = cli("train", "--resume", "--run-id", run) if begun else cli(*command(settings, run))
    assert_same_run("results/whole", f"results/{run}")
    return output.out


def test_a_kill_at_any_moment_costs_nothing(kill, cli):
    name, times = kill
    chance, began = random.Random(name), time.monotonic()
    cli(*command(KILLED[name], "whole"))
    longest, landed = time.monotonic() - began, 0
    for attempt in itertools.count():
        if landed == times:
            break
        with running(command(KILLED[name], f"cut{attempt}")) as (process, _):
            process.join(moment := chance.uniform(0, longest))
            seen = max(Checkpoints(Path(f"results/cut{attempt}/checkpoints")).steps(), default=-1)
            alive = process.is_alive()
        if not alive:  # It had finished, so that was no kill.
            longest = moment
            continue
        landed += 1
        assert max(saved(f"cut{attempt}"), default=-1) >= seen
        opening = carry_on(cli, KILLED[name], f"cut{attempt}").partition("Step:")[0]
        assert "WARNING" not in opening.replace("[WARNING] Behavior", "")


def test_a_full_or_read_only_folder_is_named_and_loses_nothing(folder, cli, pytestconfig):
    name, fault = folder
    chance = random.Random(name + fault)
    cli(*command(RUNS[name], "whole"))
    size = (find_checkpoint(Path("results/whole")).path / "training.safetensors").stat().st_size
    for attempt in range(4 if pytestconfig.getoption("campaign") else 1):
        cli(*command(RUNS[name], run := f"cut{attempt}"), "--stop-at", RUNS[name]["steps"] * 5 // 12)
        before, amount = (
            saved(run),
            int(size ** chance.uniform(0.5, 0.95)) if fault == "full" else chance.randrange(1, 60),
        )
        with running(["train", "--resume", "--run-id", run], fault, amount) as (_, outcome):
            code, said = outcome()
        assert code and "Traceback" not in said, said
        assert ("too large" if fault == "full" else "Read-only") in said.rpartition("error: ")[2], said
        assert saved(run)[-1] >= before[-1]
        carry_on(cli, RUNS[name], run)


def test_a_damaged_file_is_named_and_passed_over(damage, cli):
    name, how = damage
    chance = random.Random(name + how)
    cli(*command(RUNS[name], "whole"))
    cli(*command(RUNS[name], "sound"), "--stop-at", RUNS[name]["steps"] * 5 // 8)
    latest = find_checkpoint(Path("results/sound"))
    chunks = [f"replay/{each[:32]}.safetensors" for each in latest.manifest["chunks"]]
    for index, part in enumerate([*(f"{latest.step}/{each.name}" for each in sorted(latest.path.iterdir())), *chunks]):
        file = Path(shutil.copytree("results/sound", f"results/cut{index}"), "checkpoints", part)
        data = bytearray(file.read_bytes())
        place = chance.choice([each for each, byte in enumerate(data) if not chr(byte).isspace()])
        data[place] ^= 1 << chance.randrange(8)
        file.write_bytes(data[:place] if how == "cut" else data)
        said = cli("train", "--resume", "--run-id", f"cut{index}").out
        assert file.name in said
        if part in chunks:  # Only those rows are gone.
            assert "goes on without those" in said and Checkpoint.open(file.parents[1] / "480")
        else:
            assert "falling back" in said
            assert_same_run("results/whole", f"results/cut{index}")


def plain(name):
    """A learner's settings for any task, and whether its actions must be continuous."""
    settings = {key: value for key, value in RUNS[name].items() if not key.startswith(("env", "self_play"))}
    return {key: value for key, value in settings.items() if "hindsight" not in key}, name in ("tqc", "td3", "ddpg")


def test_a_worker_that_fails_is_named_and_the_run_goes_on(worker, cli):
    name, fault = worker
    settings, continuous = plain(name)
    settings |= {"env.id": "support.envs:Faulty", "env.workers": 1, "env.timeout": 2}
    settings |= {"env.kwargs": {"fault": fault, "at": 150, "marker": "struck", "continuous": continuous}}
    cause = {"die": "exit code 3", "hang": "hung", "raise": "fell over", "nan": "is NaN", "shape": "shape"}[fault]
    stops = fault in ("nan", "shape")  # Another worker would send the same.
    said = cli("train", "c.yaml", *flags(settings), code=int(stops))
    assert cause in (said.err if stops else said.out)
    if stops:
        assert saved("ppo")[-1] >= 149
        cli("train", "--resume", "--workers", 0, "--set", "env.kwargs.at=0")
    assert saved("ppo")[-1] == 480


def test_a_player_that_fails_is_named_and_the_run_goes_on(player, cli):
    name, fault = player
    (settings, continuous), port = plain(name), free_port()
    actions = "continuous" if continuous else "discrete" if "dqn" in name else "hybrid"
    options = ("--base-port", port, "--timeout-wait", 4, "--env-args", f"--actions={actions}", f"--on-port={port}")
    said = cli(
        "train",
        "c.yaml",
        *flags(settings),
        "--env",
        make_build(),
        *options,
        f"--fault={fault}",
        code=int(fault == "rubbish"),
    )
    assert {"crash": "crashed", "hang": "hung", "rubbish": "malformed"}[fault] in said.out + said.err
    if fault == "rubbish":
        assert saved("ppo")[-1] >= 44
        cli("train", "--resume", *options)
    assert saved("ppo")[-1] == 480
    assert not any(psutil.pid_exists(int(pid)) for pid in Path("pids.txt").read_text().split())


def test_counts_pass_two_to_the_thirty_first(counts, monkeypatch):
    name, edge = counts

    def start_near_the_edge(kind, method, *attributes):
        def patched(self, *arguments, **options):
            usual(self, *arguments, **options)
            for each in attributes:
                start = edge - 200 - (edge - 200) % (self._block if kind is Replay else 1)
                setattr(self, each, getattr(self, each) + start)

        usual = getattr(kind, method)
        monkeypatch.setattr(kind, method, patched)

    start_near_the_edge(BehaviorTrainer, "start_at", "steps", "updates")
    start_near_the_edge(Optimizer, "__init__", "steps")
    start_near_the_edge(EpisodeTracker, "__init__", "begun")
    start_near_the_edge(Replay, "__init__", "total", "_floor", "_linked")
    settings = RUNS[name] | {"steps": edge + 280}
    whole = gambol.train({}, settings=settings, run_id="whole")
    gambol.train({}, settings=settings, run_id="cut", stop_at=edge + 20)
    assert_same_run(whole.path, gambol.train(run_id="cut", resume=True).path)
    steps, status = [row["step"] for row in metrics(whole.path)], whole.path / "run_logs/training_status.json"
    assert steps == sorted(steps) and steps[0] < edge < steps[-1] == whole.steps and json.loads(status.read_text())
    assert all(each["updates"] > edge - 200 for each in find_checkpoint(whole.path).manifest["behaviors"].values())
