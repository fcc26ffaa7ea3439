"""What format 4 stores and no older archive holds. The archive is never rewritten.

It was made by running this file under commit 09a2551, in an empty folder.
"""

import json
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import gambol
from gambol.cli.main import main
from gambol.evaluation.tiers import read_candidates
from gambol.storage.run_folder import RunFolder, find_checkpoint

from support.archives import (
    assert_acts_as_expected,
    assert_reads_as_expected,
    assert_same_layouts,
    assert_takes_another_trial,
    extract,
    files_of_study,
    files_to_resume,
    weight_layouts,
    write_expected,
    write_expected_recording,
)
from support.runs import flags

ARCHIVE = Path(__file__).resolve().with_name("format_4.zip")
COMMON = {"seed": 3, "steps": 160, "env.num_envs": 2, "device": "cpu", "network.hidden": [4, 4]}
COMMON |= {"learner.learning_rate": 0.01}  # So that state which a resume lost would show in the policy.
ROLLOUT = {"learner.buffer_size": 32, "learner.batch_size": 16, "learner.epochs": 1}
REPLAY = {"learner.buffer_size": 200, "learner.batch_size": 8, "learner.warmup_steps": 20}
REPLAY |= {"learner.steps_per_update": 10, "learner.train_every": 2}
SAC = REPLAY | {"algo": "sac", "env.id": "Pendulum-v1"}
RUNS = {
    "auto_sac": SAC | {"algo": "auto"},
    "auto_dqn": REPLAY | {"algo": "auto", "env.id": "CartPole-v1"},
    "bins": SAC
    | {"network.bins": 7, "network.critic_form": "batch_norm", "learner.unit_weights": True}
    | {"rewards.extrinsic": {"normalize": True, "return_limit": 3}},
    "prioritized": SAC | {"learner.prioritized": True},
    "pink": SAC | {"learner.sample_noise": "pink", "learner.longest_repeat": 5},
    "adaptive_kl": ROLLOUT
    | {"env.id": "support.envs:Everything", "learner.adaptive_kl": 0.002, "network.critic_only": ["camera"]},
}
STOP = 100
# Long enough to be judged. Its episodes last one step and its goal never changes, which are findings.
WATCHED = COMMON | ROLLOUT | {"env.id": "support.envs:Cue", "env.num_envs": 8, "steps": 3200, "checkpoints.history": 3}
WATCHED |= {"learner.buffer_size": 256, "learner.batch_size": 128}
HISTORY = (1000, 2000, 3000)
RECORDINGS = {"shown.npz": "support.envs:Everything", "shown.demo": "arena/GridWorld"}
STUDY = ["--env=support.envs:Mimic", "--steps=60", "--set=network.hidden=[4]", "--set=summary_every=30", "--jobs=1"]
STUDY += ["--space=space.yaml", "--seeds=1", "--episodes=2", "--finalists=1", "--final-seeds=1", *flags(ROLLOUT)]


@pytest.mark.parametrize("name", RUNS)
def test_it_opens_acts_as_it_did_and_goes_on_as_it_would_have(name, cli):
    run = extract(ARCHIVE, name)
    assert_acts_as_expected(gambol.load(run), run / "expected.npz", atol=1e-5)
    old = find_checkpoint(run)
    migrated = weight_layouts(old)
    assert "Changed since" not in cli("train", *flags(COMMON | RUNS[name]), "--run-id", name, "--resume").out
    new = find_checkpoint(run)
    assert old.manifest["format"] == 4 and new.step > old.step
    assert_same_layouts(migrated, weight_layouts(new))
    if RUNS[name].get("env.id") == "Pendulum-v1" and np.lib.NumpyVersion(np.__version__) < "2.0.0":
        pytest.skip("it resumed, but NumPy 1 rounds this task's torque otherwise, so the stored episode cannot go on")
    # Torch and the kernels end within 2e-6 of each other. Losing the pink noise moves it by 1e-4.
    assert_acts_as_expected(gambol.load(run), run / "expected_at_end.npz", atol=3e-5)


def findings(run, cli):
    return {each["code"]: each["evidence"] for each in json.loads(cli("diagnose", run, "--json").out)["findings"]}


def earlier_policies(run):
    """By step, as `export --tiers` finds them."""
    return {each.step: each.policies["Cue"] for each in read_candidates(RunFolder(run), {"Cue": gambol.load(run)})}


def test_its_evidence_and_history_are_read_and_outlast_a_resume(cli):
    run = extract(ARCHIVE, "watched")
    found = findings(run, cli)
    assert found["one-step-episodes"]["episodes"] == 3200 and found["constant-observation"]["sensor"] == "goal"
    cli("train", "--run-id=watched", "--resume", "--steps=3280")
    assert findings(run, cli)["one-step-episodes"]["episodes"] == 3280
    policies = earlier_policies(run)
    for step in HISTORY:
        assert_acts_as_expected(policies[step], run / f"expected_at_{step}.npz", atol=1e-5)


@pytest.mark.parametrize("recording", RECORDINGS)
def test_a_recording_reads_as_it_did(recording):
    extract(ARCHIVE, "study")
    assert_reads_as_expected(recording)


def test_a_study_takes_another_trial(cli):
    assert_takes_another_trial(extract(ARCHIVE, "study"), cli, *STUDY)


def _stopped_run(name):
    settings = COMMON | RUNS[name]
    run = gambol.train(settings=settings, run_id=name, stop_at=STOP, quiet=True)
    whole = gambol.train(settings=settings, run_id=f"whole-{name}", quiet=True)
    write_expected(gambol.load(run), run.path / "expected.npz")
    write_expected(gambol.load(whole), run.path / "expected_at_end.npz")
    return [*files_to_resume(run.path), *run.path.glob("*.npz")]


def _watched_run():
    run = gambol.train({}, settings=WATCHED, run_id="watched", quiet=True).path
    for step in HISTORY:
        write_expected(earlier_policies(run)[step], run / f"expected_at_{step}.npz")
    return [*files_to_resume(run), *run.glob("*.npz"), *run.glob("history/*"), run / "run_logs/evidence.safetensors"]


def release():
    sys.argv = ["gambol"]  # Each run records it.
    files = [file for name in RUNS for file in _stopped_run(name)] + _watched_run()
    for recording, env in RECORDINGS.items():
        assert not main(["record", env, "--random", "--episodes=1", "--out", recording])
        files += [recording, write_expected_recording(recording)]
    Path("space.yaml").write_text("learner.learning_rate: {low: 1e-4, high: 1e-2, log: true}")
    assert not main(["tune", *STUDY, "--run-id=study", "--trials=2"])
    with zipfile.ZipFile(ARCHIVE, "x", zipfile.ZIP_DEFLATED, compresslevel=9) as archive:
        for file in (*files, "space.yaml", *files_of_study(Path("results/study"))):
            archive.write(file)


if __name__ == "__main__":
    release()
