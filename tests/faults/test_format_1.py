"""What release 0.1.0 stored, in the cases whose defaults or state have changed since. The archive is never rewritten.

It was made by running this file under that release.
"""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import gambol
from gambol.cli.main import main
from gambol.storage.run_folder import find_checkpoint

from support.homemade import Board
from support.runs import QUICK, flags

ARCHIVE = Path(__file__).resolve().with_name("released") / "changed_since.zip"
COMMON = ["--seed=3", "--steps=400", "--set=network.hidden=[8]", "--set=checkpoints.every=0"]
MLAGENTS = """
behaviors:
  3DBall:
    trainer_type: ppo
    hyperparameters: {batch_size: 32, buffer_size: 64}
    network_settings: {normalize: true, hidden_units: 8}
    reward_signals: {extrinsic: {}, curiosity: {network_settings: {normalize: true, hidden_units: 4, num_layers: 1}}}
    time_horizon: 16
"""
RUNS = {
    "board": ["--env=support.homemade:Board", "--num-envs=2", *flags(QUICK), *COMMON],
    "cartpole": ["--env=CartPole-v1", "--num-envs=2", *flags(QUICK), *COMMON],
    "guests": ["--env=support.homemade:Guests", "--num-envs=2", *flags(QUICK), *COMMON],
    "mlagents": ["ml.yaml", "--env=arena/Ball", "--num-envs=2", "--seed=3", "--steps=400", "--set=checkpoints.every=0"],
}
SWEEP = ["sweep", "--run-id=sweep", "--episodes=2", "--jobs=1", *RUNS["board"]]


def weights(run):
    (policy,) = find_checkpoint(Path("results", run)).read("policies").values()
    actor = policy["actor"]
    # The order in which that release's names sorted.
    roles = [("hidden", "bias"), ("hidden", "weight"), ("head", "bias"), ("head", "weight"), ("log_std", "")]
    names = [name for start, end in roles for name in actor if name.startswith(start) and name.endswith(end)]
    return np.concatenate([actor[name].ravel() for name in names])


@pytest.fixture(autouse=True)
def unpacked(in_empty_folder):
    with zipfile.ZipFile(ARCHIVE) as archive:
        archive.extractall()


@pytest.mark.parametrize("name", RUNS)
def test_a_run_goes_on_as_the_release_would_have_with_or_without_its_config(name, cli):
    first = cli("train", *RUNS[name], "--run-id", name, "--resume", "--stop-at=300").out
    second = cli("train", "--run-id", name, "--resume").out
    assert "Changed since" not in first + second and "truncations" not in first + second
    if name != "guests":  # Their numbers decide the order of a rollout, and are now used again.
        np.testing.assert_allclose(weights(name), np.load("expected.npz")[name], atol=2e-3)


def test_a_policy_that_saw_a_board_flat_is_scored_and_passed_on_so(cli):
    policy = gambol.load("results/board")
    assert gambol.evaluate(policy, Board, episodes=2).mean_return == 7
    assert json.loads(cli("eval", "results/board", "--episodes=2", "--json").out)["behaviors"]["Board"]["episodes"] == 2
    cli("train", *RUNS["board"], "--run-id=heir", "--initialize-from=board", "--stop-at=0")
    board = np.random.default_rng(0).integers(3, size=(6, 7, 2))
    heir = gambol.load("results/heir").distribution(board)
    np.testing.assert_array_equal(heir.probabilities[0], policy.distribution(board).probabilities[0])


def test_a_flat_recording_of_a_board_teaches_a_network_that_sees_planes(cli):
    settings = {"cloning.demo_path": "board.npz", "network.image_encoder": "match3"}
    assert "Pretraining Loss" in str(
        (gambol.train(env=Board, steps=130, settings=QUICK | settings).path / "metrics.jsonl").read_text()
    )


def test_a_sweep_takes_more_seeds_from_the_same_command(cli):
    cli(*SWEEP, "--seeds=2", "--resume")
    assert find_checkpoint(Path("results/sweep/seed-4")).manifest["config"]["env"]["seeding"] == "every_episode"


def release():
    Path("ml.yaml").write_text(MLAGENTS)
    for name, arguments in RUNS.items():
        assert not main(["train", *arguments, "--run-id", name, "--stop-at=170"])
        assert not main(["train", *arguments, "--run-id", f"whole-{name}"])
    np.savez("expected.npz", **{name: weights(f"whole-{name}") for name in RUNS})
    assert not main(["record", "results/board", "--episodes=3", "--out=board.npz"])
    assert not main([*SWEEP, "--seeds=1"])
    with zipfile.ZipFile(ARCHIVE, "x", zipfile.ZIP_DEFLATED) as archive:
        for file in ("ml.yaml", "expected.npz", "board.npz", "results/sweep/sweep.json"):
            archive.write(file)
        for run in (*RUNS, "sweep/seed-3"):
            for file in (*find_checkpoint(Path("results", run)).path.iterdir(), f"results/{run}/configuration.yaml"):
                archive.write(file)


if __name__ == "__main__":
    release()
