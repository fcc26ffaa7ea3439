import json
import shutil
import sys
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch

import gambol
from gambol.networks.weights import weights_of
from gambol.storage.checkpoints import Checkpoints
from gambol.storage.run_folder import find_checkpoint

from support.envs import Counter, Faulty, Mimic, Steady
from support.runs import QUICK, assert_same_run, finish, flags, metrics, start


def train(env="CartPole-v1", steps=300, seed=1, settings=None, **more):
    return gambol.train({}, env=env, steps=steps, seed=seed, settings=QUICK | (settings or {}), **more)


def test_a_seed_repeats_whatever_the_global_generators_hold_and_another_differs():
    first = train()
    torch.manual_seed(99)
    np.random.seed(99)
    assert_same_run(first.path, train().path)
    assert gambol.load(first).distribution([1] * 4).entropy != gambol.load(train(seed=2)).distribution([1] * 4).entropy


def test_a_run_is_never_overwritten_and_force_moves_it_aside(cli):
    train(run_id="ppo")
    command = ("train", "--env", "CartPole-v1", "--steps", 16)
    assert "--resume" in cli(*command, code=2).err
    cli(*command, "--force", "--set", "env.kwargs={bad: 1}", code=2)
    assert find_checkpoint(Path("results/ppo")).step == 300
    assert "never gathered enough" in cli(*command, "--force").out
    (old,) = Path("results").glob("ppo.old-*")
    assert (find_checkpoint(old).step, find_checkpoint(Path("results/ppo")).step) == (300, 16)
    assert "Did you mean results" in cli("train", "--run-id", "ppp", "--resume", code=2).err


def test_the_last_few_checkpoints_and_the_best_are_kept_with_their_models():
    class Fading(Steady):
        """Each evaluation, which is the only second copy, scores less than the one before."""

        resets = 0

        def step(self, action):
            self.resets += self.time == 0
            observation, _, *rest = super().step(action)
            return observation, -float(self.resets), *rest

    settings = {"checkpoints.keep": 2, "evaluation.every": 100, "evaluation.episodes": 1}
    run = train(Fading, 600, checkpoint_every=50, settings=settings)
    assert Checkpoints(run.path / "checkpoints").steps() == [100, 550, 600]
    assert sorted(path.name for path in run.path.glob("Agent/*.onnx")) == [f"Agent-{n}.onnx" for n in (100, 550, 600)]
    assert (run.path / "best/Agent.onnx").read_bytes() == (run.path / "Agent/Agent-100.onnx").read_bytes()
    assert find_checkpoint(run.path, "best").step == 100
    assert run.models["Agent"].read_bytes() == (run.path / "Agent/Agent-600.onnx").read_bytes()


def test_evaluating_does_not_disturb_training():
    plain, evaluated = train(), train(settings={"evaluation.every": 50, "evaluation.episodes": 2})
    np.testing.assert_equal(gambol.load(plain).state(), gambol.load(evaluated).state())
    last = [row["Evaluation/Return"] for row in metrics(evaluated.path) if "Evaluation/Return" in row][-1]
    assert last == gambol.evaluate(gambol.load(evaluated), "CartPole-v1", episodes=2, seed=1).mean_return


@pytest.mark.parametrize("every", [0, 200])
def test_a_run_stops_at_its_target_and_stays_stopped(every):
    settings = {"evaluation.every": every, "evaluation.target_return": -0.1, "learner.learning_rate": 0.01}
    run = train(Mimic, 50_000, settings=settings)
    assert run.steps < 5000 and "reached the target" in run.reason
    assert find_checkpoint(run.path, "best").step == run.steps
    assert gambol.train(run_id=run.path.name, resume=True).steps == run.steps


def test_evaluation_does_not_favour_short_episodes():
    policy = gambol.load(train(Counter, 10))
    uneven = partial(gymnasium.vector.SyncVectorEnv, [partial(Counter, 1), partial(Counter, 9)])
    result = gambol.evaluate(policy, uneven, episodes=2)
    assert (result.returns, result.mean_return, result.std_return, result.success_rate) == ((1, 45), 23, 22, None)


def test_initialize_from_loads_what_matches_lists_the_rest_and_starts_at_zero(caplog):
    donor = train(run_id="donor", settings={"network.normalize": True})
    same = train(initialize_from="donor", stop_at=0, settings={"network.normalize": True})
    assert same.steps == 0 and gambol.load(same).normalizers[0].count == 300
    np.testing.assert_equal(weights_of(gambol.load(same).actor), weights_of(gambol.load(donor).actor))
    assert "Dropped: nothing" in caplog.text
    other = train("Acrobot-v1", initialize_from=donor.path, stop_at=0)
    assert "from 4 to 6, with slots 4-5 new at zero weight" in caplog.text
    assert (gambol.load(other).weights()["hidden.0.bias"] == gambol.load(donor).weights()["hidden.0.bias"]).all()


def test_metrics_hold_episodes_info_and_what_callbacks_add(caplog):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    class Mine(gambol.Callback):
        episodes = 0

        def on_episode(self, progress, episode):
            assert (episode.reward, episode.length, episode.truncated, episode.info["time"]) == (5, 5, True, 5)
            self.episodes += 1
            progress.log("Mine/Episodes", self.episodes)
            if self.episodes == 50:
                progress.stop("fifty episodes")

        def on_summary(self, progress, metrics):
            progress.log("Mine/Double", 2 * metrics["Environment/Cumulative Reward"])

        def state(self):
            return {"episodes": self.episodes}

        def restore(self, state):
            self.episodes = state["episodes"]

    settings = {"summary_every": 100, "env.info_keys": ["time", "tmie"]}
    train(Steady, 1000, settings=settings, callbacks=[Mine()], run_id="r", stop_at=130)
    run = gambol.train(run_id="r", resume=True, callbacks=[Mine()])
    assert (run.steps, run.reason) == (250, "fifty episodes") and "['tmie']" in caplog.text
    expected = {
        "Environment/Cumulative Reward": 5,
        "Environment/Success Rate": 1,
        "Info/time": 3,
        "Info/time/final": 5,
        "Mine/Episodes": 30.5,  # The mean of 21 to 40.
        "Mine/Double": 10,
    }
    assert metrics(run.path)[1].items() >= (expected | {"step": 200}).items()
    events = EventAccumulator(str(run.path / "Steady")).Reload()
    assert {name: events.Scalars(name)[1].value for name in expected} == expected
    assert events.Histograms("Environment/Cumulative Reward_hist")[0].histogram_value.num == 20


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("nan", "observation 'observation' of agent 0 is NaN at index [0]"),
        ("inf_reward", "the reward of agent 0 is infinite"),
        ("shape", "has shape (3,), but its space declares (1,)"),
        ("old_api", "terminated, truncated"),
        ("all_masked", "agent 0 has all 2 actions of branch 0 masked"),
        ("mask_width", "mask has 3 entries"),
        ("raise", "RuntimeError: the simulator fell over"),
    ],
)
def test_a_faulty_environment_gets_one_message_and_nothing_is_lost_or_poisoned(fault, expected, cli):
    settings = QUICK | {"env.kwargs": {"fault": fault, "at": 101}, "network.normalize": True, "steps": 200}
    error = cli("train", "--env", "support.envs:Faulty", *flags(settings), code=1).err
    assert expected in error and "Traceback" not in error
    assert find_checkpoint(Path("results/ppo")).step == 101
    cli("train", "--resume")
    assert np.isfinite(gambol.load("results/ppo").distribution([0]).entropy)


def test_training_goes_on_through_a_worker_restart(tmp_path, caplog):
    run = train(partial(Faulty, "die", 30, tmp_path / "once"), 400, num_envs=2, workers=2)
    assert run.steps == 400 and "Restarting worker" in caplog.text
    assert metrics(run.path)[0]["Environment/Cumulative Reward"] == 7  # The lost episode does not count.


@pytest.mark.parametrize("call", ["train(workers=2, run_id='old', force=True", "sweep(seeds=1, quiet=True"])
def test_a_script_without_a_main_guard_gets_one_message_and_keeps_its_old_run(call):
    train(run_id="old")
    Path("script.py").write_text(f"import gambol\ngambol.{call}, env='CartPole-v1')")
    output = finish(start(program=["script.py"]), code=1)
    assert output.count("if __name__ == '__main__'") == 1 and output.count("Traceback") == 1
    assert find_checkpoint(Path("results/old")).step == 300


def test_wrappers_and_arguments_follow_the_policy_but_load_imports_nothing(cli):
    Path("my_wrappers.py").write_text("from support.envs import Scale")
    wrappers = [
        {"id": "my_wrappers:Scale", "kwargs": {"by": 2}},
        {"id": "TimeLimit", "kwargs": {"max_episode_steps": 3}},
    ]
    run = train("support.envs:Steady", settings={"env.kwargs": {"length": 9}, "env.wrappers": wrappers})
    del sys.modules["my_wrappers"]
    with pytest.raises(gambol.InputError, match="trust=True"):
        gambol.evaluate(gambol.load(run), "support.envs:Steady")
    assert "my_wrappers" not in sys.modules
    assert gambol.evaluate(gambol.load(run, trust=True), "support.envs:Steady").mean_return == 3
    assert json.loads(cli("eval", run.path, "--json").out)["behaviors"]["Steady"]["mean_return"] == 3


def test_an_environment_object_stays_open_and_must_be_given_again_to_resume(cli):
    env = gymnasium.make_vec("CartPole-v1", 2, "sync")
    train(env, run_id="ppo", stop_at=100)
    assert not env.closed and "was a Python object" in cli("train", "--resume", code=2).err
    assert gambol.train(env=env, run_id="ppo", resume=True).steps >= 300


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_a_device_that_is_not_there_is_refused(cli):
    assert "--device cpu" in cli("train", "--env", "CartPole-v1", "--device", "cuda", code=2).err
    assert not Path("results/ppo").exists()


@pytest.mark.parametrize("state", [{"seen": {3: 1}}, {"seen": {3}}])
def test_a_callback_whose_state_cannot_be_saved_costs_only_that_state(state, caplog):
    class Careless(gambol.Callback):
        def state(self):
            return state

    assert find_checkpoint(train(callbacks=[Careless()]).path).step == 300
    assert "callback Careless is not saved" in caplog.text


def test_a_hook_that_would_never_be_called_is_refused():
    class Misspelt(gambol.Callback):
        def on_step(self): ...

    with pytest.raises(gambol.InputError, match="on_step would never be called"):
        train(callbacks=[Misspelt()])


@pytest.mark.parametrize(
    ("second", "said", "scores"),
    [(Steady(10**9), "cut episodes short at 5,000 steps", [5000]), (Faulty("raise", 3), "which is skipped", [])],
)
def test_an_evaluation_that_never_ends_or_fails_does_not_end_training(second, said, scores, caplog):
    copies = iter([Steady(), second])
    run = train(lambda: next(copies), settings={"evaluation.every": 300, "evaluation.episodes": 1})
    assert run.steps == 300 and said in caplog.text
    assert [row["Evaluation/Return"] for row in metrics(run.path) if "Evaluation/Return" in row] == scores


def test_a_run_killed_before_its_first_checkpoint_resumes_from_its_donor():
    donor = train(run_id="donor")
    shutil.rmtree(train(run_id="r", initialize_from="donor", stop_at=0).path / "checkpoints")
    run = gambol.train(run_id="r", resume=True, stop_at=0)
    np.testing.assert_equal(gambol.load(run).state(), gambol.load(donor).state())
