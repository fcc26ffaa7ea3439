import shutil
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import torch

import gambol
from gambol.algorithms import device_cache as resident
from gambol.algorithms.ppo.learner import Ppo
from gambol.algorithms.threaded import Background
from gambol.config.behavior import BehaviorConfig
from gambol.core.specs import ActionSpec, BehaviorSpec, SensorSpec
from gambol.networks.devices import choose_device
from gambol.storage.run_folder import find_checkpoint

from support.envs import Mimic
from support.runs import LEARNERS, QUICK, assert_same_run, finish, flags, start

MIMIC = QUICK | {"env.id": "support.envs:Mimic", "seed": 0, "steps": 640, "learner.learning_rate": 0.01}


def weights(run):
    return np.concatenate([each.ravel() for each in gambol.load(run).state()["actor"].values()])


def test_the_game_plays_on_during_an_update_for_exactly_the_lag(monkeypatch):
    steps, during, usual = [], [], Ppo._update

    class Counted(Mimic):
        def step(self, action):
            steps.append(threading.current_thread())
            return super().step(action)

    def slow(self, *arguments):
        if threading.current_thread() is not threading.main_thread():
            began, deadline = 64 * (len(during) + 1), time.monotonic() + 60
            while len(steps) < began + 20 and time.monotonic() < deadline:
                time.sleep(0.001)
            time.sleep(0.02)  # Time to overrun, if it could.
            during.append(len(steps) - began)
        return usual(self, *arguments)

    settings = MIMIC | {"threaded": True, "policy_lag": 20}
    del settings["env.id"]
    prompt = gambol.train({}, env=Counted(), settings=settings, run_id="prompt")
    monkeypatch.setattr(Ppo, "_update", slow)
    steps.clear()
    late = gambol.train({}, env=Counted(), settings=settings, run_id="late")
    assert during == [20] * 9
    np.testing.assert_array_equal(weights(prompt), weights(late))
    assert gambol.evaluate(gambol.load(late), Mimic).mean_return == 0


@pytest.mark.parametrize("algo", ["ppo", "dqn"])
def test_an_update_that_fails_on_its_thread_stops_the_run(algo, cli):
    settings = LEARNERS[algo] | {"threaded": True, "learner.learning_rate": 1e30, "steps": 2000}
    with pytest.raises(gambol.GambolError, match="NaN or infinite"):
        gambol.train({}, settings=settings)
    assert not [each for each in threading.enumerate() if "learner" in each.name]


@pytest.mark.parametrize("algo", ["ppo", "sac", "tqc", "td3", "qrdqn"])
def test_the_graph_for_the_compiler_makes_the_same_update(algo, monkeypatch, caplog):
    # The next test runs the real one.
    monkeypatch.setattr("torch._inductor.compile_fx.compile_fx", lambda graph, *_, **__: graph.forward)
    torch.compiler.reset()
    settings = LEARNERS[algo] | {
        "steps": 200,
        "seed": 0,
        "network.image_encoder": "flatten",
        "network.entity_encoder": "flatten",
    }
    usual = gambol.train({}, settings=settings, run_id="usual")
    compiled = gambol.train({}, settings=settings | {"compile": True}, run_id="compiled")
    assert "Compiling" in caplog.text and "as usual" not in caplog.text
    np.testing.assert_allclose(weights(usual), weights(compiled), atol=1e-4)


@pytest.mark.skipif(not shutil.which("g++"), reason="needs a C++ compiler")
def test_a_compiled_update_is_the_same_update(caplog):
    usual = gambol.train({}, settings=MIMIC, run_id="usual")
    compiled = gambol.train({}, settings=MIMIC | {"compile": True}, run_id="compiled")
    assert "Compiling" in caplog.text and "as usual" not in caplog.text
    np.testing.assert_allclose(weights(usual), weights(compiled), atol=1e-4)


def test_without_a_compiler_it_says_so_and_trains_as_usual(tmp_path):
    (tmp_path / "c.yaml").write_text("compile: true")
    missing = {"CXX": "no-such-compiler", "TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "cache")}
    assert finish(start("train", "c.yaml", *flags(MIMIC), env=missing)).count("cannot be compiled") == 1
    np.testing.assert_array_equal(
        weights("results/ppo"), weights(gambol.train({}, settings=MIMIC | {"backend": "torch"}))
    )


@pytest.mark.parametrize("algo", ["ppo", "dqn"])
def test_images_kept_on_the_device_give_the_same_bits(algo, monkeypatch, caplog):
    settings = LEARNERS[algo] | {
        "env.id": "arena/GridWorld",
        "network.image_encoder": "match3",
        "env.num_envs": 4,
        "steps": 400,
        "seed": 0,
    }
    settings = {key: value for key, value in settings.items() if "bits" not in key and "hindsight" not in key}
    caplog.set_level("INFO")
    gambol.train({}, settings=settings, run_id="host")
    monkeypatch.setattr(resident, "room_on", lambda _: 1 << 30)  # The CPU stands in for a GPU.
    gambol.train({}, settings=settings, run_id="device", stop_at=300)
    gambol.train(run_id="device", resume=True)
    assert_same_run("results/host", "results/device")
    assert ("images stay on cpu" in caplog.text) == (algo == "dqn")


@pytest.mark.parametrize(
    ("shape", "gpu", "device", "reason"),
    [
        ((8,), True, "cpu", "too few for a GPU"),
        ((3, 84, 84), True, "cuda", "million"),
        ((3, 84, 84), False, "cpu", "One would help"),
    ],
)
def test_auto_goes_by_the_work_and_says_why(shape, gpu, device, reason, monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpu)
    monkeypatch.setattr("gambol.networks.devices.cuda_problem", lambda: None)
    caplog.set_level("INFO")
    spec = BehaviorSpec((SensorSpec("x", shape, "image" if shape[1:] else "vector"),), ActionSpec.unit(2, ()))
    settings = BehaviorConfig.model_validate({"learner": {"batch_size": 256}})
    assert choose_device("auto", "A", spec, settings) == device and reason in caplog.text


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"policy_lag": 5}, "set threaded"),
        ({"threaded": True, "algo": "ars"}, "does not apply"),
        ({"compile": True, "learner.target_kl": 0.1}, "does not apply"),
    ],
)
def test_what_would_have_no_effect_is_refused(settings, message, cli):
    assert message in cli("check", "--env", "MountainCarContinuous-v0", *flags(settings), code=2).err


def test_help_and_check_import_nothing_heavy_and_arenas_still_register():
    script = """
import sys
from gambol.cli.main import main
assert main(["check"]) == 0 and not {"torch", "gymnasium", "numpy"} & sys.modules.keys()
import gymnasium
gymnasium.make("arena/Ball")
"""
    assert "algo: ppo" in finish(start(program=("-c", script)))


def test_a_second_ctrl_c_during_a_threaded_update_still_saves_and_threading_can_then_be_turned_off(monkeypatch):
    def interrupted(self):
        if self._job:
            monkeypatch.setattr(Background, "wait", usual)
            raise KeyboardInterrupt

    usual = Background.wait
    monkeypatch.setattr(Background, "wait", interrupted)
    with pytest.raises(KeyboardInterrupt):
        gambol.train({}, settings=MIMIC | {"threaded": True}, run_id="run", stop_at=64)
    gambol.train(run_id="run", resume=True, settings={"threaded": False}, stop_at=65)
    assert (
        find_checkpoint(Path("results/run"), 64)
        and find_checkpoint(Path("results/run")).manifest["behaviors"]["Mimic"]["updates"] == 1
    )
