"""Algorithms, reward signals and engines from outside the package."""

import json
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import gambol
from gambol.storage.run_folder import find_checkpoint

from support.envs import Mimic
from support.plug_ins import Listed, Untidy
from support.runs import LEARNERS, QUICK, assert_same_run, flags, metrics

REPLAYING = {key: value for key, value in LEARNERS["sac"].items() if key.startswith(("learner", "network"))}
POND = QUICK | {"env.engine": "support.plug_ins:PondEngine", "env.num_envs": 4}
CASES = {
    "off-policy": REPLAYING | {"algo": "support.plug_ins:Ddpg", "env.id": "Pendulum-v1", "network.normalize": True},
    "memory": REPLAYING
    | {"algo": "support.plug_ins:Ddpg", "env.id": "arena/Bouncer", "env.num_envs": 2, "learner.n_steps": 1}
    | {"network.memory": {"size": 4, "sequence_length": 2}, "rewards.support.plug_ins:Echo.gamma": 0.5},
    "own draws": REPLAYING | {"algo": "support.plug_ins:Newest", "env.id": "support.envs:Masked"},
    "untidy": REPLAYING
    | {"algo": "support.plug_ins:Untidy", "env.id": "Pendulum-v1", "network.sigma": "gsde"}
    | {"learner.gsde_redraw_every": 9, "health.limit": None},
    "signal": QUICK | {"env.id": "CartPole-v1", "rewards.support.plug_ins:Predictor.strength": 0.1},
    "engine": POND | {"env.action_repeat": 2, "evaluation.every": 100},
}


@pytest.fixture
def module(request):
    """Writes a module, and forgets it afterwards."""

    def write(text, name="mine"):
        Path(f"{name}.py").write_text("import numpy, torch\nfrom gambol.extend import *\n" + text)
        sys.modules.pop(name, None)
        request.addfinalizer(partial(sys.modules.pop, name, None))

    return write


@pytest.mark.parametrize("case", CASES)
def test_it_resumes_exactly_and_is_loaded_only_on_trust(case, cli):
    settings = CASES[case] | {"steps": 300, "seed": 0}
    whole = gambol.train({}, settings=settings, run_id="whole")
    gambol.train({}, settings=settings, run_id="cut", stop_at=170)
    assert_same_run(whole.path, gambol.train(run_id="cut", resume=True).path)
    with pytest.raises(gambol.InputError, match=r"names the .* 'support\.plug_ins:.*trust=True"):
        gambol.load(whole)
    assert gambol.load(whole, trust=True).name in whole.models
    cli("eval", whole.path, "--episodes", 1)


def weights_in(run, step="latest"):
    checkpoint = find_checkpoint(run.path, step)
    learner = checkpoint.read("training")["behaviors"]["Pendulum-v1"]["learner"]
    return learner["networks"] | {"actor": checkpoint.read("policies")["Pendulum-v1"]["actor"]}, learner["own"][
        "values"
    ]


@pytest.mark.parametrize(
    ("algo", "settings", "names"),
    [
        (Untidy, REPLAYING | {"health.limit": None}, ["actor", "critics.0", "critics.1", "scale"]),
        (Listed, QUICK, ["actor", "heads.first.0", "scale"]),
    ],
)
def test_weights_are_trained_and_inherited_wherever_they_are_kept(algo, settings, names):
    run = gambol.train(env="Pendulum-v1", algo=algo, steps=140, settings=settings)
    heir = gambol.train(env="Pendulum-v1", algo=algo, stop_at=0, settings=settings, initialize_from=run.path)
    first, last, inherited = weights_in(run, 0)[0], weights_in(run)[0], weights_in(heir)[0]
    for name in names:
        assert any((first[name][key] != last[name][key]).any() for key in last[name]), name
        np.testing.assert_equal(inherited[name], last[name])


def test_targets_follow_metrics_are_means_and_the_guard_sees_its_values(caplog, capsys):
    settings = REPLAYING | {"health.limit": None, "learner.train_every": 20}
    run = gambol.train(env="Pendulum-v1", algo=Untidy, steps=140, settings=settings)
    networks, values = weights_in(run)
    np.testing.assert_equal(
        values["targets"]["list"][1]["object"]["dict"], [[*each] for each in networks["critics.1"].items()]
    )
    assert metrics(run.path)[-1]["Odd"] == 0.5
    assert "the critic is running away" in caplog.text + capsys.readouterr().err


def test_a_method_that_is_never_called_draws_a_warning(module, cli):
    module("class X(DQN):\n    def add_noize(self): self.helper()\n    def helper(self): pass")
    warned = cli("train", "--env", "CartPole-v1", "--algo", "mine:X", "--stop-at", 0).out
    assert "'add_noize' that is never called. Did you mean 'add_noise'?" in warned and "helper" not in warned


def test_an_off_policy_algorithm_learns():
    settings = {"learner.steps_per_update": 4, "learner.learning_rate": 0.01, "learner.batch_size": 32}
    env = partial(Mimic, "continuous")
    run = gambol.train(
        env=env, algo="support.plug_ins:Ddpg", steps=1500, seed=0, settings=settings | {"network.hidden": [16]}
    )
    assert gambol.evaluate(gambol.load(run, trust=True), env, episodes=20).mean_return > -0.2


def test_an_engine_is_learned_in_with_its_own_settings(cli):
    settings = POND | {"env.kwargs.prize": 3, "learner.learning_rate": 0.02}
    cli("train", *flags(settings), "--steps", 1500, "--seed", 0)
    assert json.loads(cli("eval", "results/ppo", "--json").out)["behaviors"]["Frog"]["mean_return"] == 3
    assert gambol.evaluate(gambol.load("results/ppo", trust=True), None).mean_return == 3


SETTINGS = """
class Algo(PPO):
    class Settings(PPO.Settings):
        pull: Positive = setting(1.0, "How hard.")
class Bonus(RewardSignal):
    class Settings(RewardSignal.Settings):
        reach: Count = setting(2, "How far.")
    def reward(self, batch): return numpy.ones(len(batch))
from support.plug_ins import PondEngine
"""


@pytest.mark.parametrize(
    ("name", "section", "key", "default"),
    [
        ("algo: mine:Algo", "learner", "pull", 1.0),
        ("rewards: {mine:Bonus: true}", "rewards.mine:Bonus", "reach", 2),
        ("env: {engine: mine:PondEngine}", "env.kwargs", "prize", 1.0),
    ],
)
def test_its_settings_are_typed_in_yaml_and_in_flags(name, section, key, default, module, cli):
    def checked(*more):
        shown = json.loads(cli("check", "c.yaml", "--json", *more).out)
        for part in section.split("."):
            shown = shown[part]
        return shown[key]

    module(SETTINGS)
    Path("c.yaml").write_text(name)
    assert checked() == default and checked("--set", f"{section}.{key}=7") == 7
    assert f"{section}.{key} must be greater" in cli("check", "c.yaml", "--set", f"{section}.{key}=-1", code=2).err
    assert f"Did you mean {key!r}?" in cli("check", "c.yaml", "--set", f"{section}.{key}x=1", code=2).err


def test_its_settings_can_be_tuned(module, cli):
    module(SETTINGS)
    Path("space.yaml").write_text(
        "learner.pull: {low: 2.0, high: 3.0}\nrewards.mine:Bonus.reach: [5]\nenv.kwargs.prize: [4]"
    )
    settings = flags(POND | {"algo": "mine:Algo", "rewards.mine:Bonus": True})
    cli(
        "tune",
        *settings,
        "--space",
        "space.yaml",
        "--steps",
        200,
        "--trials",
        2,
        "--seeds",
        1,
        "--jobs",
        1,
        "--run-id",
        "t",
    )
    configs = [json.loads(file.read_text())["config"] for file in Path("results/t/trials").rglob("record.json")]
    tried = [each for each in configs if 2 <= each["learner"]["pull"] <= 3]
    assert tried and all(
        (each["rewards"]["mine:Bonus"]["reach"], each["env"]["kwargs"]) == (5, {"prize": 4}) for each in tried
    )


def test_an_installed_package_adds_names(module, cli):
    module(SETTINGS)
    (info := Path("mine-1.0.dist-info")).mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(
        "[gambol.algorithms]\npulling = mine:Algo\nbroken = absent:Algo\n"
        "[gambol.reward_signals]\nbonus = mine:Bonus\n[gambol.engines]\npond = mine:PondEngine\n"
    )
    listed = json.loads(cli("list", "--json").out)
    assert "pulling" in listed["algorithms"] and "Cannot import 'absent'" in listed["algorithms"]["broken"]
    assert "bonus" in listed["reward_signals"] and "pond" in listed["engines"]
    cli(
        "train", "--algo", "pulling", "--engine", "pond", "--set", "rewards.bonus.reach=1", *flags(QUICK), "--steps", 70
    )
    assert "Did you mean 'pulling'?" in cli("check", "--algo", "puling", code=2).err
    with pytest.raises(gambol.InputError, match="trust=True"):
        gambol.load("results/ppo")


def test_a_dqn_with_a_critic_of_its_own_still_has_q_values(module):
    module("class X(DQN):\n    def build(self): self.critic = self.new_network(1)")
    policy = gambol.load(gambol.train(env="CartPole-v1", algo="mine:X", stop_at=0), trust=True)
    seen = np.ones(4)
    assert policy.q_values(seen).argmax() == policy.act(seen)


LOSS = "class X(OnPolicy):\n    def loss(self, batch): return self.values(batch).mean()\n"
ALGO, SIGNAL, ENGINE = ["--algo", "mine:X"], ["--set", "rewards.mine:X=true"], ["--engine", "mine:X"]


@pytest.mark.parametrize(
    ("text", "naming", "message"),
    [
        ("1 / 0", ALGO, "algorithm mine:X cannot be loaded. Importing 'mine' failed with ZeroDivisionError"),
        (
            "import absent",
            SIGNAL,
            "reward signal mine:X cannot be loaded. Cannot import 'mine': No module named 'absent'",
        ),
        ("Y = 1", ENGINE, "engine mine:X cannot be loaded. 'mine' has nothing named 'X'"),
        ("def X(): pass", ALGO, "algorithm mine:X cannot be used: it must be a subclass of OnPolicy or OffPolicy"),
        (LOSS, SIGNAL, "reward signal mine:X cannot be used: it must be a subclass of gambol.extend.RewardSignal"),
        ("class X(OffPolicy): pass", ALGO, "mine:X cannot be used: it lacks the method update"),
        (LOSS + "    class Settings: pass", ALGO, "its Settings must be a subclass"),
        (LOSS + "    defaults = {'epochs': 1}", ALGO, "its `defaults` must be a dict such as"),
        (LOSS + "    actions = 'continuous'", ALGO, "mine:X takes only continuous ones"),
        (LOSS, [*ALGO, "--set", "compile=true"], "compile is for Gambol's own algorithms"),
        (LOSS.replace(".mean()", ""), ALGO, "algorithm mine:X failed with ValueError('a loss must be one number"),
        (LOSS.replace(".mean()", ".men()"), ALGO, "mine.py, line 4"),
        (LOSS + "    def build(self): self.critic = 1", ALGO, "mine:X sets self.critic, which Gambol uses"),
        (LOSS + "    def build(self): self._rollout = 1", ALGO, "mine:X sets self._rollout, which Gambol uses"),
        (LOSS + "    def build(self): self.state = 1", ALGO, "mine:X sets self.state, which Gambol uses"),
        (LOSS + "    def build(self): self.optimizer = 1", ALGO, "mine:X sets self.optimizer, which Gambol uses"),
        (LOSS + "    def record(self): pass", ALGO, "it replaces Gambol's own 'record'"),
        (LOSS + "    def __init__(self): pass", ALGO, "Set its attributes in `build`"),
        (LOSS + "    defaults = {'learner': {'epoch': 1}}", ALGO, "unknown key learner.epoch. Did you mean 'epochs'"),
        (LOSS + "    def build(self): self.thing = object()", ALGO, "has a object in self.thing"),
        ("class X(RewardSignal):\n    def reward(self, batch): return 1", SIGNAL, "mine:X must give a number for each"),
        ("class X(Engine):\n    def make_world(self): return 1", ENGINE, "engine mine:X made a int, which is no world"),
        ("class X(Engine):\n    def make_world(self): pass", [*ENGINE, "--workers", 2], "env.workers does not apply"),
        ("class X(Engine):\n    def make_world(self): pass", ["--env", "mine:X"], "Name it with --engine"),
    ],
)
def test_one_that_is_broken_gets_a_message_that_names_it(text, naming, message, module, cli):
    module(text)
    assert message in cli("train", "--env", "CartPole-v1", *naming, *flags(QUICK), "--steps", 70, code=2).err


@pytest.mark.parametrize("command", [["eval", "results/run"], ["train", "--resume", "--run-id", "run"]])
def test_one_that_the_runs_config_does_not_show_is_not_imported(command, module, cli):
    module(LOSS)
    file = gambol.train(env="CartPole-v1", algo="mine:X", stop_at=0, run_id="run").path / "configuration.yaml"
    file.write_text(file.read_text().replace("mine:X", "ppo"))
    del sys.modules["mine"]
    assert "names the algorithm 'mine:X'" in cli(*command, code=2).err
    cli("inspect", "results/run")
    assert "mine" not in sys.modules


def test_a_dqn_loss_that_is_written_afresh_is_still_guarded_and_a_redeclared_setting_is_named(cli):
    Path("blow.py").write_text(
        "from gambol.extend import DQN, setting\n"
        "class Blow(DQN):\n"
        "    class Settings(DQN.Settings):\n"
        "        tau: float = setting(0.03, 'A temperature.')\n"
        "    def loss(self, batch): return -self.actor(batch.inputs).logits.mean()\n"
    )
    said = cli("train", "--env=CartPole-v1", "--algo=blow:Blow", "--set=learner.learning_rate=1", "--steps=900", code=1)
    assert "diverged" in said.err and "declares the setting 'tau'" in said.out
