"""`auto`: what it sees, what it chooses, and that the choice is made once and is ordinary settings."""

import itertools
import json
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
import yaml

import gambol
from gambol.algorithms.auto.choice import choose, discount_for
from gambol.algorithms.auto.facts import Facts
from gambol.config.fields import merged
from gambol.config.schema import Config
from gambol.core.specs import ActionSpec, BehaviorSpec, SensorSpec
from gambol.diagnosis.compatibility import require_supported
from gambol.envs.choosing import engine_for
from gambol.storage.run_folder import find_checkpoint
from gambol.training.probe import probe

from support.crowd import Crowd
from support.envs import Mimic, Steady
from support.learners import build, spec_of
from support.players import free_port
from support.runs import assert_same_run

PUSH, PICK = spec_of(2), spec_of(0, (3,))
CAMERA = BehaviorSpec((SensorSpec("camera", (3, 40, 40), "image"),), ActionSpec.unit(2))


def stated(steps=50_000, **settings):
    return Config.model_validate({"algo": "auto", "steps": steps, **settings}).to_data()


def stored(run_id):
    return yaml.safe_load(Path("results", run_id, "configuration.yaml").read_text("utf-8"))


@pytest.mark.parametrize(
    ("facts", "settings", "algo"),
    [
        (Facts(PUSH), {}, "sac"),
        (Facts(spec_of(1, (2, 2))), {}, "ppo"),
        (Facts(spec_of(1, (2,))), {}, "sac"),
        (Facts(PICK), {}, "dqn"),
        (Facts(PICK, agents=32), {}, "dqn"),
        (Facts(PICK, agents=32), {"steps": 2_000_000}, "ppo"),
        (Facts(CAMERA), {}, "ppo"),
        (Facts(PICK, teams=2), {}, "ppo"),
        (Facts(PICK, has_other_teams=True), {}, "ppo"),
        (Facts(PICK, teams=2, has_groups=True), {}, "poca"),
        (Facts(PICK, has_paid=False), {"steps": 500_000}, "ppo"),
        (Facts(PICK, has_paid=False, has_goals=True), {"steps": 500_000}, "dqn"),
        (Facts(PUSH), {"network": {"memory": True}}, "ppo"),
        (Facts(PUSH), {"rewards": {"curiosity": True}}, "ppo"),
        (Facts(PUSH), {"learner": {"epochs": 3}}, "ppo"),
        (Facts(CAMERA), {"learner": {"tau": 0.1}}, "sac"),
        (Facts(PICK), {"learner": {"policy_delay": 3}}, "sac"),
        (Facts(BehaviorSpec(CAMERA.sensors, PICK.actions)), {"learner": {"n_steps": 3}}, "dqn"),
        (Facts(PICK, has_paid=False), {"steps": 500_000, "rewards": {"rnd": None}}, "dqn"),
        (Facts(BehaviorSpec(PUSH.sensors, ActionSpec((-np.inf,), (np.inf,)))), {}, "ppo"),
        (Facts(PUSH), {"rewards": {"extrinsic": {"normalize": False}}}, "sac"),
        (Facts(PUSH), {"network": {"layer_norm": False, "critic_form": "plain", "quantiles": 5}}, "sac"),
        (Facts(PICK), {"network": {"hidden": []}}, "dqn"),
        (Facts(CAMERA), {"learner": {"buffer_size": 128}}, "ppo"),
        (Facts(CAMERA), {"network": {"critic_hidden": [8]}, "rewards": {"extrinsic": {"normalize": False}}}, "ppo"),
        (Facts(CAMERA, has_groups=True), {}, "poca"),
        (Facts(PUSH, is_sparse=True), {"learner": {"learn_temperature": False, "warmup_actions": "policy"}}, "sac"),
    ],
)
@pytest.mark.parametrize("steps", [1, 3000, 10**9])
def test_each_choice_is_a_valid_config_at_any_budget(facts, settings, algo, steps):
    assert choose(facts, stated(**settings)).settings["algo"] == algo
    given = stated(**settings | {"steps": steps})
    chosen = choose(facts, given).settings
    require_supported("p", facts.spec, Config.model_validate(merged(chosen, given) | {"algo": chosen["algo"]}))


def test_goals_get_hindsight_teams_self_play_and_an_unpaid_task_a_novelty_bonus():
    def settings(**facts):
        return choose(Facts(PICK, **facts), stated(500_000)).settings

    def extras(chosen):
        return ["hindsight" in chosen["learner"], "self_play" in chosen, "rnd" in chosen["rewards"]]

    assert extras(settings()) == [False, False, False]
    assert extras(settings(has_goals=True)) == [True, False, False]
    assert extras(settings(teams=2)) == [False, True, False]
    assert extras(settings(has_paid=False)) == [False, False, True]


def test_pictures_get_one_encoder_and_returns_that_do_not_swamp_it():
    settings = choose(Facts(CAMERA), stated()).settings
    assert (settings["network"]["activation"], settings["network"]["shared_critic"]) == ("relu", True)
    assert settings["rewards"]["extrinsic"]["return_limit"] == 1
    assert choose(Facts(CAMERA), stated(network={"shared_critic": False})).settings["learner"]["epochs"] == 6
    assert "shared_critic" not in choose(Facts(PUSH), stated(learner={"epochs": 3})).settings["network"]


def test_sac_gets_longer_returns_where_episodes_end_and_updates_are_fewer_than_steps():
    def n_steps(steps, **facts):
        return choose(Facts(PUSH, **facts), stated(steps)).settings["learner"].get("n_steps", 1)

    assert n_steps(150_000, has_ends=True) == 3
    assert n_steps(150_000) == n_steps(100_000, has_ends=True) == n_steps(150_000, has_ends=True, has_goals=True) == 1


def test_a_stated_learning_rate_still_falls():
    settings = choose(Facts(PUSH), stated(learner={"learning_rate": 1e-5})).settings
    assert settings["learner"]["learning_rate_end"] == pytest.approx(2e-6)


def test_a_reason_is_not_given_once_any_of_its_settings_is_overruled():
    def reasons(**settings):
        return " ".join(choose(Facts(PUSH), stated(**settings)).reasons)

    assert "scaled rewards" in reasons()
    assert "scaled rewards" not in reasons(rewards={"extrinsic": {"normalize": False}})


def test_inherited_networks_get_a_pace_for_the_new_budget_and_give_way():
    first = choose(Facts(PUSH), stated(100)).settings
    source = Config.model_validate(merged(first, {"network": {"hidden": [16]}}))
    settings = choose(Facts(PUSH, time_limit=20), stated(100_000), source).settings
    assert (settings["network"]["hidden"], settings["learner"]["warmup_steps"]) == ([16], 5000)
    assert settings["rewards"]["extrinsic"]["gamma"] == 0.95
    given = stated(rewards={"extrinsic": {"normalize": False}}, learner={"learning_rate": 1e-6})
    config = Config.model_validate(merged(choose(Facts(PUSH), given, source).settings, given) | {"algo": "sac"})
    assert (config.network.bins, config.learner.learning_rate_end) == (1, pytest.approx(2e-7))


class Leaving(Steady):
    """Its episodes are cut short after these lengths, in turn."""

    def __init__(self, lengths):
        super().__init__()
        self.lengths = itertools.cycle(lengths)

    def reset(self, *, seed=None, options=None):
        self.left = next(self.lengths)
        return super().reset(seed=seed)

    def step(self, action):
        self.left -= 1
        return super().step(action)[0], float(self.left), False, not self.left, {}


@pytest.mark.parametrize(
    ("lengths", "limit"),
    [([48], 48), ([48, 90, 20, 90], 90), ([48, 10**6], None), (list(range(30, 60)), None), ([700], None)],
)
def test_an_episode_that_is_cut_short_is_not_always_at_the_time_limit(lengths, limit):
    world = engine_for(
        Config.model_validate({"env": {"id": f"{__name__}:Leaving", "kwargs": {"lengths": lengths}}})
    ).open({})
    (facts,) = probe(world, 100_000, 0)[0].values()
    assert facts.time_limit == limit


def test_the_discount_looks_a_fifth_of_an_episode_ahead():
    assert [*map(discount_for, (10, 200, 250, 5000, None))] == [0.95, 0.975, 0.98, 0.99, 0.99]


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        ({"id": "Pendulum-v1"}, {"time_limit": 200, "has_paid": True, "is_sparse": False, "has_goals": False}),
        ({"id": "CartPole-v1"}, {"time_limit": None, "has_ends": True, "has_paid": True, "is_sparse": False}),
        ({"id": "MountainCarContinuous-v0"}, {"is_sparse": True}),
        ({"id": "support.envs:Steady"}, {"time_limit": 5, "has_ends": False, "has_paid": False}),
        ({"id": "support.envs:Masked"}, {"has_masks": True}),
        ({"id": "support.envs:Reach"}, {"has_goals": True, "time_limit": 12}),
        ({"id": "pettingzoo:classic/tictactoe-v3"}, {"teams": 2, "has_groups": False}),
        ({"id": "mpe2.simple_spread_v4:parallel_env"}, {"teams": 1, "has_groups": False}),
        (
            {"id": "support.games:Duel", "num_envs": 2, "kwargs": {"asymmetric": True}},
            {"teams": 2, "has_other_teams": True},
        ),
        (
            {"id": "support.games:Duel", "kwargs": {"asymmetric": True, "both_win": True}},
            {"teams": 1, "has_other_teams": True},
        ),
        ({"id": "arena/WallJump", "num_envs": 2}, {"teams": 1, "has_other_teams": False}),
        ({"id": "arena/Tennis", "num_envs": 2}, {"teams": 2, "has_groups": False}),
        ({"id": "arena/Soccer", "num_envs": 2}, {"teams": 2, "has_groups": True, "agents": 8}),
    ],
)
def test_what_the_probe_finds(env, expected):
    world = engine_for(Config.model_validate({"env": env})).open({})
    facts, played = probe(world, 8000, 0)
    world.close()
    assert next(iter(facts.values()))._asdict().items() >= expected.items()
    assert 0 < played <= 800


def test_it_says_what_it_chose_and_stores_settings_that_repeat_the_run(cli):
    said = cli("train", "--env", "CartPole-v1", "--algo", "auto", "--steps", 600, "--seed", 3, "--run-id", "a").out
    assert "dqn, because" in said and "a discount of 0.99, because" in said
    assert stored("a")["algo"] == "dqn" and stored("a")["env"]["num_envs"] == 4
    assert "auto played" not in cli("train", "results/a/configuration.yaml", "--run-id", "b").out
    assert_same_run("results/a", "results/b")


def test_the_tasks_name_changes_nothing():
    gambol.train(env="Pendulum-v1", algo="auto", steps=3000, stop_at=1, seed=1, run_id="named")
    gambol.train(env=lambda: gymnasium.make("Pendulum-v1"), algo="auto", steps=3000, stop_at=1, seed=1, run_id="not")
    named, unnamed = (
        {key: stored(each)[key] for key in ("algo", "network", "learner", "rewards")} for each in ("named", "not")
    )
    assert named == unnamed and named["rewards"]["extrinsic"]["gamma"] == 0.975


def test_what_is_stated_comes_first_even_where_it_is_a_default(cli):
    settings = ["--set=network.hidden=[64,64]", "--set=rewards.extrinsic.gamma=0.99", "--set=learner.tau=0.005"]
    arguments = ["--env=Pendulum-v1", "--algo=auto", "--steps=3000", *settings]
    checked = json.loads(cli("check", *arguments, "--json").out)
    assert (checked["network"], checked["learner"]) == ({"hidden": [64, 64]}, {"tau": 0.005})
    said = cli("train", *arguments, "--stop-at=1").out
    assert "Your own settings come first: network.hidden" in said
    assert "2 updates at each step" in said and "a discount of" not in said
    config = stored("ppo")
    assert config["network"]["hidden"] == [64, 64] and config["network"]["bins"] > 1
    assert (config["rewards"]["extrinsic"]["gamma"], config["learner"]["tau"]) == (0.99, 0.005)


def test_a_setting_that_no_choice_has_or_that_does_not_suit_the_choice_is_refused(cli):
    arguments = ["--env=CartPole-v1", "--algo=auto", "--steps=100"]
    assert "Did you mean 'batch_size'" in cli("check", *arguments, "--set=learner.bach_size=8", code=2).err
    assert "epochs is wrong" in cli("check", *arguments, "--set=learner.epochs=banana", code=2).err
    assert "has all of" in cli("check", *arguments, "--set=learner.epochs=3", "--set=learner.tau=0.1", code=2).err
    said = cli("train", *arguments, "--set=network.critics=3", code=2).err
    assert "dqn, because" in said and "network.critics does not apply with dqn" in said


@pytest.mark.parametrize("env", ["support.envs:Reach", "support.envs:Masked"])
def test_a_resume_keeps_the_first_choice_and_is_exact(env):
    options = {"env": env, "algo": "auto", "steps": 200, "seed": 2}
    gambol.train(run_id="whole", **options)
    gambol.train(run_id="cut", stop_at=70, **options)
    gambol.train(run_id="cut", resume=True, **options)
    assert_same_run("results/whole", "results/cut")
    gambol.train(run_id="cut", resume=True, stop_at=220, **options | {"steps": 400_000})
    assert stored("cut")["learner"] == stored("whole")["learner"]


def test_a_task_that_cannot_be_copied_is_told_what_to_do():
    only = Steady()
    with pytest.raises(gambol.InputError, match=r"auto chose 4 copies.* --num-envs 1"):
        gambol.train(env=lambda: only, algo="auto", steps=100)


def test_a_sweep_of_auto_takes_more_seeds_from_the_same_command(cli):
    command = ["sweep", "--env=support.envs:Steady", "--algo=auto", "--steps=40", "--episodes=1", "--jobs=1"]
    cli(*command, "--seeds=1")
    cli(*command, "--seeds=2", "--resume")
    assert stored("sweep/seed-2")["algo"] == "dqn"


@pytest.mark.parametrize("algo", ["ppo", "qrdqn"])
@pytest.mark.parametrize("how", ["--initialize-from=first", "--set=init_path=results/first"])
def test_a_run_that_starts_from_another_takes_its_networks(cli, algo, how):
    gambol.train({}, env="CartPole-v1", algo=algo, steps=8, settings={"network.hidden": [5]}, run_id="first")
    said = cli("train", "--env=CartPole-v1", "--algo=auto", "--steps=64", how, "--run-id=second").out
    assert (stored("second")["algo"], stored("second")["network"]["hidden"]) == (algo, [5])
    assert "did not load" not in said


def test_a_short_run_from_trained_weights_fills_its_replay_for_half_of_it_and_then_learns(cli):
    gambol.train(env="CartPole-v1", algo="auto", steps=8, run_id="first")
    said = cli("train", "--env=CartPole-v1", "--algo=auto", "--steps=200", "--initialize-from=first").out
    assert "gathers 100 steps before it learns" in said
    assert find_checkpoint(Path("results/ppo")).manifest["behaviors"]["CartPole-v1"]["updates"] > 50


@pytest.mark.parametrize(
    ("env", "algo"),
    [
        ("arena/Soccer", "poca"),
        ("arena/GridWorld", "ppo"),
        ("pettingzoo:classic/tictactoe-v3", "ppo"),
        ("support.envs:vector_cartpole", "dqn"),
        ("support.envs:Bounded", "ppo"),
        (Steady(), "dqn"),
    ],
)
def test_it_trains_in_each_kind_of_world(env, algo):
    manifest = find_checkpoint(gambol.train(env=env, algo="auto", steps=800).path).manifest
    assert manifest["config"]["algo"] == algo
    assert all(each["steps"] >= 800 for each in manifest["behaviors"].values())


def test_players_with_names_of_their_own_get_self_play():
    roles = {"player_1": {"behavior": "Cross"}, "player_2": {"behavior": "Nought"}}
    run = gambol.train(env="pettingzoo:classic/tictactoe-v3", algo="auto", steps=400, settings={"env.agents": roles})
    sections = stored(run.path.name)["behaviors"]
    assert {name: bool(each["self_play"]) for name, each in sections.items()} == {"Cross": True, "Nought": True}


def test_a_behavior_that_appears_after_the_probe_gets_ppo():
    run = gambol.train(
        {"algo": "auto", "other_behaviors": "defaults", "behaviors": {"a": {}}, "steps": 100}, env=Crowd(("a", "b"))
    )
    assert set(run.models) == {"a", "b"}
    assert "auto" not in {stored(run.path.name)["algo"], stored(run.path.name)["behaviors"]["a"]["algo"]}


@pytest.mark.parametrize("heading", ["behaviors:\n  3DBall:", "default_settings:"])
def test_trainer_type_auto_trains_and_resumes_a_unity_build(cli, heading):
    lines = [
        "trainer_type: auto",
        "max_steps: 300",
        "hyperparameters: {beta: 0.1}",
        "network_settings: {num_layers: 1}",
    ]
    Path("ball.yaml").write_text("\n    ".join([heading, *lines]))
    cli("serve", "arena/Ball", "--make-build", "Game")
    command = ["train", "ball.yaml", "--env", "Game", "--base-port", free_port(), "--num-areas", 3]
    first = cli(*command, "--stop-at", 150)
    assert "hyperparameters has no effect with trainer_type auto" in first.out + first.err
    assert [each.name for each in Path("results").iterdir() if each.is_dir()] == ["ppo"]
    chosen = stored("ppo")["behaviors"]["3DBall"]
    assert (chosen["algo"], chosen["network"]["hidden"], chosen["network"]["activation"]) == ("sac", [128], "relu")
    assert "auto played" not in cli(*command, "--resume").out
    assert stored("ppo")["behaviors"]["3DBall"] == chosen and find_checkpoint(Path("results/ppo")).step >= 300


def test_a_build_that_is_tried_for_its_rays_leaves_nothing_in_the_way_of_the_run(cli):
    cli("serve", "arena/Ball", "--make-build", "Game")
    cli("train", "--env", "arena/Ball", "--run-id", "old", "--stop-at", 0)
    cli("train", "--env", "Game", "--base-port", free_port(), "--initialize-from", "old", "--stop-at", 0)
    assert sorted(each.name for each in Path("results").iterdir() if each.is_dir()) == ["old", "ppo"]


@pytest.mark.parametrize("actions", ["discrete", "continuous"])
def test_it_learns_a_task_in_awkward_units(actions):
    def make():
        return gymnasium.wrappers.TransformReward(Mimic(actions, offset=5000.0), lambda reward: 1e-3 * reward)

    run = gambol.train(env=make, algo="auto", steps=1000, seed=1)
    assert gambol.evaluate(gambol.load(run.path), partial(Mimic, actions, 5000.0)).mean_return > -0.2


def test_ppo_without_a_preset_is_fitted_to_its_budget_and_a_file_is_not(cli):
    def check(*arguments, env="FrozenLake-v1"):
        config = json.loads(cli("check", *arguments, "--env", env, "--json").out)
        sizes = config["learner"]["buffer_size"], config["learner"]["batch_size"]
        return config["algo"], config["env"]["num_envs"], config["network"]["normalize"], *sizes

    assert check("--steps=20000") == ("ppo", 8, True, 256, 64)
    assert check("--steps=1e6") == ("ppo", 8, True, 8192, 1024)
    assert check("--steps=1e6", "--set=learner.buffer_size=128") == ("ppo", None, False, 128, 64)
    assert check("--steps=20000", env="robots:Arm-v0") == ("ppo", None, True, 256, 64)
    Path("own.yaml").write_text("steps: 1e6")
    assert check("own.yaml") == ("ppo", None, False, 2048, 64)


def test_weights_from_a_preset_that_has_been_retuned_still_load(cli):
    earlier = {"env": "Acrobot-v1", "algo": "dqn", "network": {"hidden": [9]}, "learner": {"target_every": 250}}
    gambol.train(earlier, steps=8, run_id="old")

    def check(*more):
        command = ["check", "--env=Acrobot-v1", "--algo=dqn", "--initialize-from=old", "--json"]
        said = cli(*command, *more)
        assert "rule out" not in said.err
        config = json.loads(said.out)
        return config["network"]["hidden"], config["learner"]["target_every"]

    assert check() == ([9], 250)
    assert check("--set=network.hidden=[12]") == ([12], 250)


def test_with_ml_agents_settings_the_critic_starts_at_zero_however_large_the_observations():
    _, learner = build("ppo", PUSH, {"network.init": "normal", "network.activation": "swish"})
    assert not learner.critic(torch.full((3, 4), 100.0)).any()


class Alternating(gymnasium.Env):
    """It pays for changing the action, and shows nothing. Only a policy that samples can earn that."""

    observation_space, action_space = gymnasium.spaces.Discrete(1), gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.last, self.time = None, 0
        return 0, {}

    def step(self, action):
        reward, self.last, self.time = float(self.last not in (None, action)), action, self.time + 1
        return 0, reward, False, self.time == 11, {}


@pytest.mark.parametrize(("env", "needs_it"), [(f"{__name__}:Alternating", True), ("support.envs:Steady", False)])
def test_a_policy_that_needs_to_sample_is_measured_both_ways(cli, env, needs_it):
    said = cli("train", "--env", env, "--steps=20000", "--num-envs=16", "--seed=1")
    assert ("let it sample in your game" in said.out + said.err) == needs_it
    (result,) = json.loads(cli("eval", "results/ppo", "--json").out)["behaviors"].values()
    assert ("sampled" in result) == needs_it
    if needs_it:
        assert result["mean_return"] == 0 and np.isclose(result["sampled"]["mean_return"], 5, atol=1)


@pytest.mark.parametrize(("stated", "rows"), [((), 10), (("--set=summary_every=10000",), 1)])
def test_a_short_run_has_ten_summaries_unless_the_user_says(stated, rows, cli):
    said = cli("train", "--env=arena/BitFlip", "--algo=auto", "--steps=400", "--set=env.kwargs.bits=3", *stated).out
    assert said.count("steps/s.") == rows and " Success: " in said
