"""The examples, as their docstrings say to run them."""

import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import gambol
from gambol.policy.onnx_model import open_session
from gambol.storage.run_folder import find_checkpoint

from support.runs import LEARNERS, QUICK, TESTS, assert_same_run, metrics

EXAMPLES = sorted((TESTS.parent / "examples").glob("*.py"))


@pytest.fixture(autouse=True)
def beside_the_examples(in_empty_folder):
    for file in EXAMPLES:
        shutil.copy(file, ".")


@pytest.mark.parametrize("file", EXAMPLES, ids=lambda file: file.name)
def test_its_command_runs_and_it_imports_only_the_public_interface(file, cli):
    text = file.read_text("utf-8")
    assert set(re.findall(r"(?:from|import) (gambol[\w.]*)", text)) <= {"gambol.extend"}
    (command,) = re.findall(r"(?m)^    gambol (.*)", text)
    cli(*shlex.split(command), "--stop-at", 1000, "--run-id", "run")
    assert json.loads(cli("eval", "results/run", "--episodes", 1, "--json").out)


def test_reinforce_learns_resumes_exactly_and_exports():
    assert len(Path("own_algorithm.py").read_text("utf-8").splitlines()) < 60
    arguments = {"env": "CartPole-v1", "algo": "own_algorithm:REINFORCE", "steps": 24_000, "num_envs": 8, "seed": 0}
    whole = gambol.train(**arguments, run_id="whole")
    gambol.train(**arguments, run_id="cut", stop_at=9_100)
    assert_same_run(whole.path, gambol.train(run_id="cut", resume=True).path)
    policy = gambol.load(whole, trust=True)
    assert gambol.evaluate(policy, "CartPole-v1", episodes=5).mean_return > 100  # At random it is 22.
    seen = np.random.default_rng(0).normal(0, 0.1, (50, 4)).astype(np.float32)
    feed = {"obs_0": seen, "action_masks": np.ones((50, 2), np.float32)}
    (exported,) = open_session(whole.models["CartPole-v1"].read_bytes()).run(["deterministic_discrete_actions"], feed)
    assert exported[:, 0].tolist() == policy.act(seen).tolist()


@pytest.mark.parametrize(
    "settings",
    [
        {"env.id": "support.envs:Everything", "threaded": True, "rewards.own_reward:CountBonus": True},
        {"env.id": "support.envs:Scene", "network.memory": {"size": 4, "sequence_length": 3}, "network.stack": 2},
        {"env.id": "pettingzoo:classic/tictactoe-v3", "self_play": {"save_steps": 70, "team_change": 120}},
    ],
)
def test_reinforce_takes_masks_memory_threads_and_opponents_with_no_code_for_them(settings):
    settings = QUICK | settings | {"algo": "own_algorithm:REINFORCE", "steps": 300, "seed": 0, "learner.epochs": 1}
    whole = gambol.train({}, settings=settings, run_id="whole")
    gambol.train({}, settings=settings, run_id="cut", stop_at=150)
    assert_same_run(whole.path, gambol.train(run_id="cut", resume=True).path)
    assert metrics(whole.path)[-1]["Losses/Baseline Loss"] > 0


def test_the_penalty_smooths_actions_and_without_it_the_learner_is_ppo():
    def train(algo, **more):
        settings = QUICK | {"learner.learning_rate": 0.01, "learner.max_gradient_norm": None} | more
        return gambol.train({}, env="Pendulum-v1", algo=algo, steps=700, seed=0, settings=settings).path

    plain, free, smooth = train("ppo"), *(train("own_loss:SmoothPPO", **{"learner.smoothness": w}) for w in (0, 100))
    assert metrics(smooth)[-1]["Losses/Roughness"] < metrics(free)[-1]["Losses/Roughness"] / 3
    weights = [find_checkpoint(run).read("policies")["Pendulum-v1"]["actor"]["head.weight"] for run in (plain, free)]
    np.testing.assert_allclose(*weights, atol=1e-4)


@pytest.mark.parametrize("learner", [QUICK, LEARNERS["dqn"] | {"learner.hindsight": False}])
def test_the_bonus_is_one_over_the_root_of_the_visits(learner):
    settings = {key: value for key, value in learner.items() if not key.startswith("env")}
    settings |= {"rewards.own_reward:CountBonus": {"strength": 2, "cell_size": 1e9}, "summary_every": 100}
    run = gambol.train({}, env="support.envs:Steady", steps=400, seed=0, settings=settings)
    state = find_checkpoint(run.path).read("training")["behaviors"]["Steady"]["learner"]["signals"]
    visits = state["own_reward:CountBonus"]["own"]["values"]["visits"].max()
    assert 400 < visits < 500  # Every observation, in one cell.
    assert 2 / np.sqrt(visits) <= metrics(run.path)[-1]["Policy/CountBonus Step Reward"] < 2 / np.sqrt(300)
