"""The same tiny tasks, for the off-policy learners and ARS."""

from functools import partial

import numpy as np
import pytest

import gambol
from gambol.storage.run_folder import find_checkpoint

from support.envs import Masked, Mimic, Reach, Steady
from support.runs import metrics

REPLAYING = {
    "network.hidden": [32],
    "learner.batch_size": 64,
    "learner.learning_rate": 0.01,
    "learner.steps_per_update": 4,
}
SOFT = REPLAYING | {"learner.initial_temperature": 0.05}
SETTINGS = dict.fromkeys(["sac", "tqc"], SOFT) | dict.fromkeys(["td3", "ddpg"], REPLAYING)
SETTINGS |= dict.fromkeys(["crossq", "droq"], SOFT | {"learner.policy_delay": 2, "network.critic_hidden": [32]})
SETTINGS["dqn"] = REPLAYING | {"learner.target_every": 5, "network.dueling": True, "learner.epsilon_end": 0.3}
SETTINGS["qrdqn"] = SETTINGS["dqn"] | {"network.quantiles": 5}
SETTINGS["ars"] = {"learner.learning_rate": 0.2, "learner.learning_rate_end": 0, "learner.noise_std": 0.3}


def train(algo, env, steps=2000, **more):
    return gambol.train(env=env, algo=algo, steps=steps, num_envs=8, seed=0, settings=SETTINGS[algo] | more)


@pytest.mark.parametrize(
    ("algo", "actions"),
    [
        *(("sac", actions) for actions in ("discrete", "multi_discrete", "continuous", "hybrid")),
        *((algo, "continuous") for algo in ("tqc", "td3", "ddpg")),
        *((algo, "hybrid") for algo in ("crossq", "droq", "ars")),
        ("dqn", "multi_binary"),
        ("qrdqn", "discrete"),
    ],
)
def test_each_kind_of_action_is_learned(algo, actions):
    env = partial(Mimic, actions)
    assert gambol.evaluate(gambol.load(train(algo, env)), env, episodes=40).mean_return > -0.25  # Blind is -1.


@pytest.mark.parametrize("algo", ["sac", "dqn"])
def test_the_best_allowed_action_is_learned_and_no_other_is_ever_taken(algo):
    policy = gambol.load(train(algo, Masked, **{"rewards.extrinsic.gamma": 0.3}))
    assert [policy.act([0], mask=mask) for mask in ([1, 1, 0, 1], [1, 1, 1, 0])] == [3, 2]


@pytest.mark.parametrize("steps", [1, 3])
@pytest.mark.parametrize(("truncate", "value"), [(True, 2), (False, (1.75 + 1.5 + 1) / 3)])
@pytest.mark.parametrize("algo", ["sac", "dqn"])
def test_a_time_limit_is_worth_one_over_one_minus_gamma_and_a_true_end_nothing(algo, truncate, value, steps):
    settings = {"rewards.extrinsic.gamma": 0.5, "learner.n_steps": steps, "learner.tau": 0.5, "summary_every": 600}
    if algo == "sac":
        settings |= {"learner.initial_temperature": 1e-4, "learner.learn_temperature": False}
    run = train(algo, partial(Steady, 3, truncate), 1200, **settings)
    assert metrics(run.path)[-1]["Policy/Extrinsic Value"] == pytest.approx(value, abs=0.08)


def test_the_temperature_holds_the_entropy_at_its_target():
    run = train("sac", partial(Mimic, "continuous"), 4000, **{"learner.target_entropy": -1, "summary_every": 1000})
    assert metrics(run.path)[-1]["Policy/Entropy"] == pytest.approx(-1, abs=0.25)


@pytest.mark.parametrize("ends", [True, False])
def test_hindsight_solves_a_sparse_task_and_learns_whether_reaching_ends_it(ends):
    env, more = partial(Reach, ends), {"network.hidden": [32, 32], "learner.tau": 0.1, "rewards.extrinsic.gamma": 0.8}
    run = train("sac", env, 5000, **more, **{"learner.hindsight": True})
    assert gambol.evaluate(gambol.load(run), env).success_rate > 0.8
    (behavior,) = find_checkpoint(run.path).read("training")["behaviors"].values()
    assert behavior["learner"]["hindsight"] == {"ended": ends, "went_on": not ends}
    assert metrics(run.path)[-1]["Environment/Success Rate"] > 0.3


def test_hindsight_does_the_work_on_bit_flip():
    def success(hindsight):
        settings = {"env.kwargs.bits": 10, "learner.hindsight": hindsight, "learner.learning_rate": 0.003}
        run = gambol.train(env="arena/BitFlip", algo="dqn", steps=8000, seed=0, settings=settings)
        return gambol.evaluate(gambol.load(run), "arena/BitFlip").success_rate

    assert success(hindsight=True) > 0.9 > 0.2 > success(hindsight=False)


def test_ars_says_when_returns_tie_and_when_its_policy_is_constant(caplog):
    train("ars", partial(Steady, 3, truncate=False), 400)
    assert "scored the same" in caplog.text and "one action whatever it observed" in caplog.text
    caplog.clear()
    train("ars", partial(Mimic, "continuous"), **{"diagnosis.ignore": ["one-step-episodes"]})
    assert "WARNING" not in caplog.text


def test_an_alive_bonus_offset_changes_the_ranking_and_not_the_reported_return():
    def last_return(offset):
        more = {"learner.alive_bonus_offset": offset, "summary_every": 2000, "learner.noise_std": 0.1}
        return metrics(train("ars", "CartPole-v1", 12_000, **more).path)[-1]["Environment/Cumulative Reward"]

    assert 8 < last_return(-2) < 11 < 60 < last_return(0)


def test_an_ars_network_starts_at_random_and_a_linear_policy_at_zero():
    def first_actions(hidden):
        run = gambol.train({"network": {"hidden": hidden}}, env="Pendulum-v1", algo="ars", stop_at=0)
        return gambol.load(run).act(np.eye(3))

    assert not first_actions([]).any() and len(np.unique(first_actions([8]))) == 3
