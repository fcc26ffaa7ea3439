"""Every learner and feature trains, resumes and exports on a GPU: a real one, or else one that only has its rules."""

from collections import Counter

import numpy as np
import pytest
import torch

import gambol
from gambol.algorithms.sac.learner import ActorCritic
from gambol.config.algorithms import ALGORITHMS

from support.campaign import RUNS, prepare
from support.cases import CASES
from support.runs import LEARNERS, QUICK
from support.simulators import Clock, Target

SHOWN = {"demo_path": "shown.npz"}
FEATURES = {name: CASES[name] for name in ("continuous", "gsde", "senses", "senses-sac", "own", "self-play")}
FEATURES |= {name: CASES[name] for name in ("adaptive", "prioritized", "threaded-td3")}
FEATURES["hindsight"] = CASES["hindsight"] | {"env.workers": 0}
FEATURES["poca-pictures"] = QUICK | {
    "algo": "poca",
    "env.id": "support.envs:Everything",
    "network.image_encoder": "flatten",
}
FEATURES["signals"] = QUICK | {
    "env.id": "arena/Ball",
    "rewards.curiosity": True,
    "rewards.gail": SHOWN,
    "cloning": SHOWN,
}
FEATURES["bins"] = LEARNERS["sac"] | {"env.id": "Pendulum-v1", "network.bins": 9, "rewards.extrinsic.normalize": True}
FEATURES["bins"] |= {
    "rewards.extrinsic.return_limit": 5,
    "network.critic_form": "batch_norm",
    "learner.unit_weights": True,
}
for algo in ("ppo", "dqn"):
    FEATURES[f"camera-{algo}"] = {
        key: each for key, each in LEARNERS[algo].items() if key[:3] != "env" and "hind" not in key
    }
    FEATURES[f"camera-{algo}"] |= {
        "env.id": "arena/GridWorld",
        "network.image_features": 8,
        "rewards.rnd": algo == "ppo",
    }
SETTINGS = RUNS | FEATURES


def test_the_cases_cover_every_learner():
    assert {each.get("algo") for each in RUNS.values()} >= set(ALGORITHMS.built_in) - {"auto"}


# MPS's rules are CUDA's and more. Only CUDA keeps pictures on the device, and moves arrays without waiting.
ALSO_ON_CUDA = ["sac", "poca-pictures", "camera-ppo", "camera-dqn"]
LANES = [(name, "mps") for name in SETTINGS] + [
    (name, "cuda") for name in (SETTINGS if torch.cuda.is_available() else ALSO_ON_CUDA)
]


@pytest.mark.parametrize(("name", "gpu"), LANES, indirect=["gpu"])
def test_it_trains_resumes_and_acts_on_the_cpu_as_it_did_there(name, gpu):
    settings = SETTINGS[name] | {"device": gpu.device.type, "evaluation.check_sampling": False, "backend": "auto"}
    if "shown.npz" in str(settings):
        prepare()
    steps = {"bc": 640, "ars": 300, "poca": 300, "self-play": 300}.get(name, 140)
    first = gambol.train({}, settings=settings | {"steps": steps}, run_id="run", stop_at=steps // 2)

    class Compare(gambol.Callback):
        def on_end(self, progress, reason):
            policy, rng = progress.policy, np.random.default_rng(0)
            assert policy.device.type == gpu.device.type
            seen = [(rng.random((3, *each.shape)) * 4).astype(each.dtype) for each in policy.view.spec.sensors]
            loaded = gambol.load(first, behavior=progress.behavior, trust=True)
            for ours, theirs in zip(policy.outputs(seen)[:4], loaded.outputs(seen)[:4], strict=True):
                np.testing.assert_allclose(
                    *np.broadcast_arrays(ours, theirs), atol=2e-3, rtol=2e-3
                )  # Convolutions round to TF32.

    run = gambol.train(run_id="run", resume=True, callbacks=[Compare()])
    assert run.finished and all(path.exists() for path in run.models.values())
    assert any(name.startswith(("Losses/", "Policy/Learning")) for name in run.metrics())


class Waits(gambol.Callback):
    """Those between two updates."""

    def __init__(self, gpu, first, last):
        self.gpu, self.span, self.marks = gpu, (first, last), []

    def on_update(self, progress, metrics):
        self.marks.append(len(self.gpu.waits))

    def counted(self):
        start, end = (self.marks[each] for each in self.span)
        return Counter(self.gpu.waits[start:end])


@pytest.mark.parametrize("algo", ["sac", "tqc", "td3", "droq", "crossq", "dqn"])
def test_a_step_with_a_replay_waits_for_the_device_about_once(algo, gpu):
    waits = Waits(gpu, 5, 55)  # They hold one reading of the metrics.
    settings = {
        "learner.warmup_steps": 10,
        "learner.batch_size": 8,
        "learner.steps_per_update": 1,
        "network.hidden": [8],
    }
    settings |= {"learner.train_every": 1, "evaluation.check_sampling": False, "evaluation.every": 10**6}
    settings |= {} if algo == "dqn" else {"network.critic_hidden": [8]}
    settings |= {"env.id": "CartPole-v1" if algo == "dqn" else "Pendulum-v1", "steps": 10**6, "device": "cuda"}
    gambol.train({}, algo=algo, settings=settings, callbacks=[waits], stop_at=70)
    assert 50 <= waits.counted().total() <= 55, waits.counted()


class Poisoned(ActorCritic):
    def critic_loss(self, batch):
        assert all(each.isfinite().all() for each in self.critic.parameters())
        return super().critic_loss(batch) * (torch.nan if self.updates == 7 else 1)


@pytest.mark.parametrize(("more", "stop_at"), [({}, None), ({}, 100), ({"learner.prioritized": True}, None)])
def test_a_gradient_that_is_not_finite_is_dropped_and_soon_reported(more, stop_at, gpu):
    settings = LEARNERS["sac"] | {"algo": Poisoned, "device": "cuda", "health.rollbacks": 0}
    with pytest.raises(gambol.GambolError, match="NaN or infinite"):
        gambol.train({}, settings=settings | more, steps=1000, stop_at=stop_at)


@pytest.mark.parametrize("gpu", ["cuda", "mps"], indirect=True)
@pytest.mark.parametrize(
    ("algo", "options"),
    [("ppo", {"camera": True}), ("a2c", {"discrete": True}), ("trpo", {}), ("sac", {})],
)
def test_a_simulator_on_the_device_is_learned_from(algo, options, gpu):
    settings = {key: each for key, each in LEARNERS[algo].items() if key[:3] != "env"} | {"network.normalize": True}
    env = Target(16, gpu.device, **options)
    run = gambol.train(env=env, steps=200, settings=settings | {"network.image_encoder": "flatten"})
    assert -3 < gambol.evaluate(gambol.load(run), env).mean_return <= 0


def test_a_simulators_observations_stay_on_the_device(gpu, monkeypatch):
    class Wide(Clock):
        def observe(self):
            return {"policy": self.time.expand(-1, 37)}

    copied, numpy = [], torch.Tensor.numpy
    monkeypatch.setattr(torch.Tensor, "numpy", lambda self, **more: copied.append(self.shape) or numpy(self, **more))
    marks, steps = [], 8 * 8192

    class Mark(gambol.Callback):
        def on_update(self, progress, metrics):
            marks.append(len(copied))

    settings = {"learner.buffer_size": steps, "learner.batch_size": steps, "learner.epochs": 1, "network.hidden": [4]}
    settings |= {"network.normalize": True, "evaluation.check_sampling": False, "checkpoints.every": 10**9}
    settings |= {"evaluation.every": 10**9}
    gambol.train(env=Wide(8192, gpu.device), steps=10**9, stop_at=3 * steps, settings=settings, callbacks=[Mark()])
    rows = sum(shape[0] for shape in copied[marks[0] : marks[1]] if shape[-1:] == (37,))
    assert 0 < rows < steps / 10  # The normaliser's sums, and the diagnosis's sample.
