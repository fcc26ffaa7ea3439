import json
from functools import partial

import gymnasium
import numpy as np
import onnx
import pytest

import gambol
from gambol.exporters import model as export
from gambol.exporters.model import find_mismatch
from gambol.policy.onnx_model import open_session

from support.envs import ACTION_SPACES, Everything, Mimic
from support.runs import LEARNERS, QUICK


def outputs(path, feed):
    session = open_session(path.read_bytes())
    return dict(zip([each.name for each in session.get_outputs()], session.run(None, feed), strict=True))


def train(env, **settings):
    run = gambol.train(env=env, steps=300, seed=0, settings=QUICK | {"learner.learning_rate": 0.01} | settings)
    return gambol.load(run), *run.models.values()


@pytest.mark.parametrize("activation", ["tanh", "relu", "swish", "elu", "gelu"])
def test_the_file_alone_acts_as_the_policy_does_over_an_episode(activation):
    policy, path = train(Everything, **{"network.normalize": True, "network.activation": activation})
    env = Everything()
    seen, info = env.reset(seed=5)
    for _ in range(30):
        single, bits, several = seen["parts"]
        inputs = [
            seen["place"].ravel(),
            seen["camera"].transpose(2, 0, 1) / 255,
            np.eye(3)[single - 5],
            bits,
            np.concatenate([np.eye(2)[several[0]], np.eye(3)[several[1]]]),
        ]
        feed = {f"obs_{i}": np.float32([each]) for i, each in enumerate(inputs)}
        given = outputs(path, feed | {"action_masks": np.float32([info["action_mask"]])})
        action = policy.act(seen, mask=info["action_mask"])
        np.testing.assert_allclose(given["deterministic_continuous_actions"][0], action[0], atol=1e-5)
        assert given["deterministic_discrete_actions"][0].tolist() == action[1].tolist()
        seen, *_, info = env.step((given["continuous_actions"][0], given["discrete_actions"][0]))
    described = json.loads(onnx.load(path).metadata_props[0].value)["inputs"]
    assert [each["key"] for each in described.values()] == [["place"], ["camera"], *(["parts", i] for i in range(3))]
    assert described["obs_1"]["source_layout"] == "HWC"


@pytest.mark.parametrize("sigma", ["fixed", "state", "gsde"])
@pytest.mark.parametrize("squash", [False, True])
def test_sampled_outputs_follow_the_policys_distribution(sigma, squash):
    policy, path = train(
        partial(Mimic, "hybrid"), **{"network.sigma": sigma, "network.log_std_init": -3, "network.squash": squash}
    )
    given = outputs(
        path, {"obs_0": np.full((20_000, 1), 0.1, np.float32), "action_masks": np.float32([[1, 0, 1]] * 20_000)}
    )
    expected = policy.distribution([0.1], mask=[1, 0, 1])
    assert given["continuous_actions"].mean() == pytest.approx(expected.mean[0], abs=0.01)
    assert given["continuous_actions"].std() == pytest.approx(expected.std[0], rel=0.05)
    shares = np.bincount(given["discrete_actions"][:, 0] + 1, minlength=3) / 20_000
    np.testing.assert_allclose(shares, expected.probabilities[0], atol=0.03)


@pytest.mark.parametrize("algo", LEARNERS)
def test_every_learner_ships_one_policy_to_training_load_and_onnx(algo):
    class Keeper(gambol.Callback):
        def on_summary(self, progress, metrics):
            self.live = progress.policy

    keeper = Keeper()
    run = gambol.train({}, steps=700, seed=0, settings=LEARNERS[algo] | {"network.normalize": True}, callbacks=[keeper])
    loaded, (path,) = gambol.load(run), run.models.values()
    assert find_mismatch(keeper.live, path.read_bytes()) is None
    loaded.observation_space.seed(0)
    for seen in (loaded.observation_space.sample() for _ in range(20)):
        np.testing.assert_equal(loaded.act(seen), keeper.live.act(seen))
        assert loaded.action_space.contains(loaded.act(seen, deterministic=False))
        assert np.isfinite(loaded.distribution(seen).entropy)
    samples = {"RandomNormalLike", "Multinomial"} & {node.op_type for node in onnx.load(path).graph.node}
    assert bool(samples) == (algo not in ("td3", "ddpg", "dqn", "qrdqn", "ars"))


@pytest.mark.parametrize("actions", ACTION_SPACES)
def test_the_comparison_notices_a_model_that_differs(actions):
    policy, path = train(partial(Mimic, actions))
    assert find_mismatch(policy, path.read_bytes()) is None
    policy.actor.head.weight.data.neg_()
    assert "differ" in find_mismatch(policy, path.read_bytes())


def test_actions_are_in_the_tasks_own_range():
    policy, _ = train("Pendulum-v1", **{"network.normalize": False, "evaluation.every": 0})
    policy.actor.head.bias.data.fill_(50)
    given = outputs(gambol.export(policy, "deep/model.onnx"), {"obs_0": np.zeros((1, 3), np.float32)})
    assert given["deterministic_continuous_actions"] == gymnasium.make("Pendulum-v1").action_space.high


def test_a_broken_exporter_is_found_before_training(monkeypatch, cli):
    monkeypatch.setattr(export, "build_model", None)
    result = cli("train", "--env", "CartPole-v1", code=1)
    assert "Exporting 'CartPole-v1' to ONNX failed" in result.err and "Step" not in result.out


def test_a_failed_export_never_costs_a_checkpoint(tmp_path, caplog):
    class Blocker(gambol.Callback):
        def on_episode(self, progress, episode):
            (tmp_path / "results/r/Mimic/Mimic-200.onnx").mkdir(exist_ok=True)

    run = gambol.train(env=Mimic, steps=200, run_id="r", settings=QUICK, callbacks=[Blocker()])
    assert "Checkpoint 200 is safe" in caplog.text
    assert gambol.load(run, checkpoint=200).act([1]) in (-1, 0, 1)
