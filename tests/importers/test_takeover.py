"""Moving over mid-project. `benchmarks/mlagents_interop.py` does the same with runs of the real trainer."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch.nn import functional

import gambol
from gambol.storage.run_folder import find_checkpoint

from support.homemade import Plain
from support.players import Player, editor, free_port
from support.runs import metrics

RUN = Path("results/old")
CONFIG = """
behaviors:
  3DBall:
    trainer_type: ppo
    hyperparameters: {batch_size: 32, buffer_size: 64}
    network_settings: {hidden_units: 4, num_layers: 2, normalize: true}
    max_steps: 5300
    keep_checkpoints: 1
environment_parameters:
  gravity:
    curriculum:
      - {name: A, value: 5, completion_criteria: {behavior: 3DBall, threshold: 1000}}
      - {name: B, value: 9}
checkpoint_settings: {force: true}
"""
BODY, NORMALIZER = "network_body._body_endoder.seq_layers", "network_body.observation_encoder.processors.0.normalizer"
MEAN = "action_model._continuous_distribution.mu"


@pytest.fixture
def saved():
    """A run folder as mlagents-learn 1.1.0 leaves it."""
    torch.manual_seed(0)

    def linear(name, outputs, inputs):
        return {f"{name}.weight": torch.randn(outputs, inputs), f"{name}.bias": torch.randn(outputs)}

    def body():
        return linear(f"{BODY}.0", 4, 8) | linear(f"{BODY}.2", 4, 4)

    statistics = {
        "normalization_steps": torch.tensor(100),
        "running_mean": torch.randn(8),
        "running_variance": 9 + torch.rand(8),
    }
    constants = {"version_number": torch.tensor([3.0])} | {
        f"{NORMALIZER}.{key}": value for key, value in statistics.items()
    }
    actor = body() | {"action_model._continuous_distribution.log_sigma": torch.randn(1, 2)} | linear(MEAN, 2, 4)
    critic = body() | linear("value_heads.value_heads.extrinsic", 1, 4)
    slots = [
        {"step": torch.tensor(77.0), "exp_avg": each / 100, "exp_avg_sq": each**2}
        for each in (*actor.values(), *critic.values())
    ]
    saved = {
        "Policy": constants | actor,
        "global_step": {"_GlobalSteps__global_step": torch.tensor([5003])},
        "Optimizer:value_optimizer": {"state": dict(enumerate(slots, 6)), "param_groups": []},
        "Optimizer:critic": constants | critic,
    }
    (RUN / "3DBall").mkdir(parents=True)
    (RUN / "run_logs").mkdir()
    torch.save(saved, RUN / "3DBall/checkpoint.pt")
    (RUN / "run_logs/training_status.json").write_text(json.dumps({"gravity": {"lesson_num": 1}, "metadata": {}}))
    (RUN / "configuration.yaml").write_text(CONFIG)
    for name in (
        "3DBall.onnx",
        "3DBall/3DBall-5003.onnx",
        "3DBall/3DBall-99.onnx",
        "3DBall/events.out.tfevents.1.host",
    ):
        (RUN / name).write_text(name)
    return saved


def contents():
    return {path.relative_to(RUN): path.read_bytes() for path in RUN.rglob("*") if path.is_file()}


def reference_actions(policy, observations):
    spread = (policy[f"{NORMALIZER}.running_variance"] / 100).sqrt()
    x = ((observations - policy[f"{NORMALIZER}.running_mean"]) / spread).clamp(-5, 5)
    for layer in (f"{BODY}.0", f"{BODY}.2"):
        x = functional.silu(functional.linear(x, policy[f"{layer}.weight"], policy[f"{layer}.bias"]))
    return functional.linear(x, policy[f"{MEAN}.weight"], policy[f"{MEAN}.bias"]).clamp(-3, 3) / 3


def test_resume_carries_everything_over_and_loses_nothing(saved, cli):
    before = contents()
    cli("train", "--run-id", "old", "--resume", "--env", "arena/Ball", "--stop-at", 0)
    observations = torch.randn(200, 8)
    np.testing.assert_allclose(
        gambol.load(RUN).act(observations.numpy()), reference_actions(saved["Policy"], observations), atol=1e-5
    )
    checkpoint = find_checkpoint(RUN)
    learner = checkpoint.read("training")["behaviors"]["3DBall"]["learner"]
    head = saved["Optimizer:critic"]["value_heads.value_heads.extrinsic.weight"]
    assert (checkpoint.step, learner["optimizer"]["steps"]) == (5003, 77)
    np.testing.assert_array_equal(learner["networks"]["critic"]["head.weight"], head)
    np.testing.assert_array_equal(learner["optimizer"]["square"]["critic.head.weight"], head**2)

    cli("train", "--run-id", "old", "--resume")
    assert metrics(RUN)[-1].items() >= {"Environment/Lesson Number/gravity": 1}.items()
    assert find_checkpoint(RUN).manifest["behaviors"]["3DBall"]["counted"] >= 5300
    after = contents()
    assert all(data in (after.get(path), after.get("mlagents-backup" / path)) for path, data in before.items())
    assert after[Path("3DBall/3DBall-99.onnx")] == b"3DBall/3DBall-99.onnx"


@pytest.mark.parametrize("how", [("--initialize-from", "old"), ("--set", "init_path=results/old/3DBall/checkpoint.pt")])
def test_starting_from_it_takes_the_weights_but_not_the_step_or_lesson(saved, cli, how):
    before = contents()
    cli("train", RUN / "configuration.yaml", "--env", "arena/Ball", "--stop-at", 0, *how)
    checkpoint = find_checkpoint(Path("results/ppo"))
    assert (checkpoint.step, checkpoint.read("training")["curriculum"]["lessons"]) == (0, {"gravity": 0})
    assert gambol.load("results/ppo").actor.head.weight.equal(saved["Policy"][f"{MEAN}.weight"])
    assert contents() == before


def test_it_is_fitted_to_a_game_with_a_longer_vector_another_action_and_another_name(saved, cli):
    class Grown(Plain):
        observation_space, action_space = spaces.Box(-9, 9, (10,)), spaces.Box(-1, 1, (3,))

        def look(self):
            return np.zeros(10, np.float32)

    config = {
        "behaviors": {"Juggler": {"trainer_type": "ppo", "network_settings": {"hidden_units": 6, "normalize": True}}}
    }
    run = gambol.train(config, env=lambda: Grown(5), initialize_from="old", stop_at=0)
    observations = torch.randn(200, 10)
    actions = gambol.load(run).act(observations.numpy())
    np.testing.assert_allclose(actions[:, :2], reference_actions(saved["Policy"], observations[:, :8]), atol=1e-5)
    assert not actions[:, 2].any()


def test_a_config_that_does_not_fit_is_refused_before_anything_changes(saved, cli):
    before = contents()
    error = cli(
        "train", "--run-id", "old", "--resume", "--env", "arena/Ball", "--set", "network.hidden=[4]", code=2
    ).err
    assert "actor.hidden.1.weight ([4, 4] there, absent here)" in error and "--initialize-from old" in error
    assert contents() == before


def test_a_game_that_has_changed_leaves_it_a_run_of_ml_agents(saved, cli):
    cli("serve", "arena/BallHard", "--behavior=3DBall", "--make-build=changed")
    said = cli("train", "--run-id=old", "--resume", "--env=changed", "--base-port", free_port(), code=2)
    assert "observations or actions have changed" in said.err and not (RUN / "run_logs/record.json").exists()


def test_a_file_that_holds_an_object_is_never_unpickled(saved, cli):
    torch.save(saved | {"extra": Path("anything")}, RUN / "3DBall/checkpoint.pt")
    assert "plain weights" in cli("train", "--run-id", "old", "--resume", "--env", "arena/Ball", code=2).err


def test_later_training_by_ml_agents_is_never_passed_over(saved, cli):
    cli("train", "--run-id", "old", "--resume", "--env", "arena/Ball", "--stop-at", 0)
    torch.save(
        saved | {"global_step": {"_GlobalSteps__global_step": torch.tensor([5200])}}, RUN / "3DBall/checkpoint.pt"
    )
    assert "two histories" in cli("train", "--run-id", "old", "--resume", code=2).err


def test_a_sac_run_is_taken_over_with_its_critics_and_goes_on_over_the_wire(cli):
    def linear(name, outputs, inputs):
        return {f"{name}.weight": torch.randn(outputs, inputs), f"{name}.bias": torch.randn(outputs)}

    heads = (MEAN, "action_model._continuous_distribution.log_sigma")
    actor = linear(f"{BODY}.0", 4, 1) | linear(heads[0], 1, 4) | linear(heads[1], 1, 4)
    actor |= linear("action_model._discrete_distribution.branches.0", 2, 4)
    twins = {}
    for name in ("q1_network", "q2_network"):
        twins |= linear(f"{name}.{BODY}.0", 4, 2) | linear(f"{name}.value_heads.value_heads.extrinsic", 2, 4)
    (RUN / "Count").mkdir(parents=True)
    step = {"_GlobalSteps__global_step": torch.tensor([500])}
    torch.save({"Policy": actor, "Optimizer:q_network": twins, "global_step": step}, RUN / "Count/checkpoint.pt")
    Path("sac.yaml").write_text(
        "behaviors: {Count: {trainer_type: sac, max_steps: 700, network_settings: {hidden_units: 4, num_layers: 1},"
        " hyperparameters: {buffer_size: 100, batch_size: 8, steps_per_update: 10}}}"
    )
    with editor(lambda port: Player(port).connect().play()) as port:
        cli("train", "sac.yaml", "--run-id", "old", "--resume", "--editor-port", port)
    hidden = functional.silu(actor[f"{BODY}.0.weight"][:, 0] + actor[f"{BODY}.0.bias"])
    expected = functional.linear(hidden, actor[f"{MEAN}.weight"], actor[f"{MEAN}.bias"]).tanh()
    np.testing.assert_allclose(gambol.load(RUN, checkpoint=500).act([1])[0], expected, atol=1e-6)
    target = find_checkpoint(RUN, 500).read("training")["behaviors"]["Count"]["learner"]["targets"]["critic"]
    np.testing.assert_array_equal(target["q1.hidden.0.weight"], twins[f"q2_network.{BODY}.0.weight"])
    assert find_checkpoint(RUN).manifest["behaviors"]["Count"] == {"steps": 700, "updates": 10}  # After a refill.
