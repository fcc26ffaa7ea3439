"""Stopping costs nothing."""

import itertools
import os
import random
import signal
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import gambol
from gambol.algorithms.ppo.kernel_learner import KernelPpo
from gambol.networks.optimizer import Optimizer
from gambol.storage.checkpoints import Checkpoints
from gambol.storage.run_folder import find_checkpoint

from support.cases import BASE, CASES
from support.crowd import Crowd
from support.runs import IN_A_TERMINAL, assert_same_run, finish, flags, metrics, press_ctrl_c, start, wait_for


@pytest.mark.parametrize("third", range(3))  # So that the cores can share it.
def test_stopping_anywhere_and_resuming_in_a_new_process_gives_the_same_bits(third):
    cases = {name: case | {"steps": 540} for name, case in list(CASES.items())[third::3]}
    for name, case in cases.items():
        gambol.train({}, settings=case, run_id=f"{name}-whole")
        first, second = sorted(random.Random(name).sample(range(1, 530), 2))
        gambol.train({}, settings=case, run_id=name, stop_at=first)
        gambol.train(run_id=name, resume=True, stop_at=second)
    script = f"import gambol\nfor name in {list(cases)}: gambol.train(run_id=name, resume=True)"
    assert "truncations" not in finish(start(program=("-c", script)))
    for name in cases:
        assert_same_run(f"results/{name}-whole", f"results/{name}")


def test_every_single_step_is_a_safe_place_to_stop():
    settings = BASE | CASES["discrete"] | {"steps": 40, "env.num_envs": 1, "learner.buffer_size": 16}
    settings["learner.batch_size"] = 8
    gambol.train({}, settings=settings, run_id="whole")
    for step in range(41):
        assert gambol.train({}, settings=settings, run_id="cut", resume=step > 0, stop_at=step).steps == step
    assert_same_run("results/whole", "results/cut")


def test_several_behaviors_whose_agents_come_and_go_resume_exactly():
    def train(run_id, **more):
        config = {"behaviors": {"a": {"steps": 300}, "b": {"steps": 500, "learner": {"time_horizon": 4}}}}
        settings = {key: value for key, value in BASE.items() if not key.startswith(("env", "steps", "evaluation"))}
        return gambol.train(config, env=Crowd(("a", "b")), settings=settings, run_id=run_id, **more)

    whole = train("whole")
    train("cut", stop_at=30)  # Before the second behaviour has appeared.
    train("cut", stop_at=700, resume=True)  # After the first has finished.
    assert_same_run(whole.path, train("cut", resume=True).path)
    counts = find_checkpoint(whole.path).manifest["behaviors"]
    assert 300 <= counts["a"]["steps"] < 306 and 500 <= counts["b"]["steps"] < 506
    assert whole.steps == counts["a"]["steps"] + counts["b"]["steps"] and set(whole.models) == {"a", "b"}
    with pytest.raises(gambol.InputError, match="behavior=NAME"):
        gambol.load(whole)


def test_being_killed_again_and_again_costs_nothing_and_leaves_no_worker():
    workers = 2
    # Checkpoints are so frequent that most kills land inside one.
    settings = BASE | {"env.id": "CartPole-v1", "steps": 1500, "checkpoints.every": 20, "evaluation.every": 0}
    gambol.train({}, settings=settings, run_id="whole")
    Path("empty.yaml").write_text("{}")
    store, chance = Checkpoints(Path("results/cut/checkpoints")), random.Random(workers)
    for attempt in range(2):
        reached = max(store.steps(), default=-1)
        arguments = ["--resume"] if attempt else ["empty.yaml", "--workers", workers, *flags(settings)]
        process = start("train", "--run-id", "cut", *arguments)
        wait_for(lambda: max(store.steps(), default=-1) > reached)  # noqa: B023 (called at once)
        time.sleep(chance.uniform(0, 0.1))
        children = psutil.Process(process.pid).children()
        process.kill()
        process.communicate(timeout=60)  # Returns only once the workers have let go of the pipe.
        assert len(children) >= workers and max(store.steps()) < 1500
    gambol.train(run_id="cut", resume=True)
    assert_same_run("results/whole", "results/cut")


def terminate(process):
    os.killpg(process.pid, signal.SIGTERM)


@pytest.mark.parametrize(("stop", "code"), [(press_ctrl_c, 130), *[(terminate, 143)] * (os.name != "nt")])
def test_a_signal_to_the_whole_process_group_checkpoints_first(stop, code, cli):
    Path("empty.yaml").write_text("{}")
    settings = BASE | CASES["workers"] | {"steps": 10**9, "checkpoints.every": 0}
    process = start("train", "empty.yaml", *flags(settings), **IN_A_TERMINAL)
    wait_for(Path("results/ppo/metrics.jsonl").exists)
    assert "Another process is training" in cli("train", "--resume", code=2).err
    assert "Another process is training" in cli("train", "--env", "CartPole-v1", "--force", code=2).err
    stop(process)
    output = finish(process, code)
    assert "interrupted" in output and "--resume" in output and "Traceback" not in output and "Restart" not in output
    step = find_checkpoint(Path("results/ppo")).step
    gambol.train({}, settings=settings | {"env.workers": 0}, run_id="paused", stop_at=step)
    assert step >= 100
    assert_same_run("results/ppo", "results/paused")
    for run_id in ("ppo", "paused"):
        assert (
            "truncations"
            not in cli("train", "--resume", "--run-id", run_id, "--workers", 0, "--stop-at", step + 99).out
        )
    assert_same_run("results/ppo", "results/paused")


def test_a_torn_checkpoint_is_passed_over_and_the_run_still_ends_the_same(cli):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    for run_id, stop_at in (("whole", None), ("cut", 700)):
        gambol.train({}, settings=BASE | CASES["discrete"], run_id=run_id, stop_at=stop_at)
    Path("results/cut/checkpoints/702/training.safetensors").write_bytes(b"torn")
    output = cli("train", "--run-id", "cut", "--resume").out
    assert "Checkpoint 702 is damaged" in output and "at step 501" in output
    assert_same_run("results/whole", "results/cut")
    assert Path("results/cut/checkpoints/702.damaged").is_dir()
    events = EventAccumulator("results/cut/CartPole-v1").Reload().Scalars("Speed/Steps per Second")
    assert [event.step for event in events] == list(range(100, 1000, 100))


def test_a_resumed_normalizer_moves_only_by_the_new_batchs_share():
    normalizer = gambol.load(gambol.train({}, settings=BASE | CASES["discrete"])).normalizers[0]
    before, count = normalizer.state()["mean"], normalizer.count
    normalizer.update(np.full((10, 4), 1000, np.float32))
    assert count == 900
    np.testing.assert_allclose(normalizer.state()["mean"], before + (1000 - before) * 10 / 910)


@pytest.mark.parametrize("env", ["support.envs:Unrepeatable", "support.envs:vector_cartpole"])
def test_a_world_that_cannot_be_restored_says_so_and_goes_on(env, cli):
    gambol.train({}, settings=BASE | {"env.id": env}, run_id="ppo", stop_at=400)
    assert cli("train", "--resume").out.count("open episodes end as truncations") == 1
    assert metrics("results/ppo")[-1]["step"] >= 900


def test_changes_on_resume_win_and_are_printed(cli):
    gambol.train({}, settings=BASE | CASES["discrete"], run_id="ppo")
    assert "all steps are done" in cli("train", "--resume").out
    Path("more.yaml").write_text("learner: {epochs: 3}")
    output = cli("train", "more.yaml", "--resume", "--steps", 1800, "--num-envs", 2).out
    for change in ("steps: 900 -> 1800", "epochs: 2 -> 3", "num_envs: 3 -> 2", "jumps from 0 to 0.00015"):
        assert change in output
    assert find_checkpoint(Path("results/ppo")).step == 1800


@pytest.mark.parametrize("change", [("--set", "network.hidden=[8]"), ("--env", "Acrobot-v1")])
def test_a_change_of_shape_is_refused_and_leaves_the_run_alone(change, cli):
    gambol.train({}, settings=BASE | CASES["discrete"], run_id="ppo", stop_at=100)
    before = {path: path.read_bytes() for path in Path("results/ppo").rglob("*") if path.is_file()}
    assert '--initialize-from "ppo"' in cli("train", "--resume", *change, code=2).err
    assert before == {path: path.read_bytes() for path in Path("results/ppo").rglob("*") if path.is_file()}


@pytest.mark.parametrize("where", ["kernels", "torch", "callback"])
def test_a_tick_that_is_cut_short_is_finished_on_resume(where, monkeypatch):
    settings = BASE | {
        "env.id": "support.envs:Mimic",
        "env.num_envs": 4,
        "backend": "torch" if where == "torch" else "auto",
    }
    gambol.train({}, settings=settings, run_id="whole")
    calls, step, descend = itertools.count(), Optimizer.step, KernelPpo._descend

    def impatient(self, *arguments):
        if next(calls) == 6:  # In the middle of the second update, as a second Ctrl-C would be.
            raise KeyboardInterrupt
        step(self, *arguments)

    def interrupted(self, *arguments):
        metrics = descend(self, *arguments)
        if where == "kernels" and next(calls) == 1:  # Python hears of it only when the kernels return.
            raise KeyboardInterrupt
        return metrics

    class Failing(gambol.Callback):
        def on_episode(self, progress, episode):
            if where == "callback" and progress.step == 128:
                raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Optimizer, "step", impatient)
        patch.setattr(KernelPpo, "_descend", interrupted)
        gambol.train({}, settings=settings, run_id="cut", callbacks=[Failing()])
    assert find_checkpoint(Path("results/cut")).step == 128
    assert_same_run("results/whole", gambol.train(run_id="cut", resume=True).path)


@pytest.mark.parametrize("every", [0, 50])
def test_a_target_that_was_reached_does_not_count_once_the_task_changes(every):
    settings = {"env.id": "support.envs:Steady", "evaluation.target_return": 5, "evaluation.every": every}
    assert "target" in gambol.train({}, settings=BASE | settings, run_id="r").reason
    assert gambol.train(run_id="r", resume=True, settings={"env.kwargs.length": 2, "env.num_envs": 1}).steps == 900
    assert find_checkpoint(Path("results/r")).manifest["best"]["score"] == 2


def test_settings_that_a_resume_cannot_use_draw_warnings(cli):
    gambol.train({}, settings=BASE | CASES["arena"], run_id="ppo", stop_at=50)
    flags = ("--set", "behaviors.3dball.steps=5", "--set", "other_behaviors=defaults", "--initialize-from", "other")
    output = cli("train", "--resume", "--stop-at", 60, *flags).out
    assert "now lists ['3dball']" in output and "initialize_from has no effect" in output
