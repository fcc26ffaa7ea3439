"""A study and a `.demo` recording of release 0.1.0. The archive is never rewritten.

It was made by running this file under that release, in an empty folder.
"""

import sys
import zipfile
from pathlib import Path

import gambol
from gambol.cli.main import main

from support.archives import (
    assert_reads_as_expected,
    assert_takes_another_trial,
    extract,
    files_of_study,
    write_expected_recording,
)
from support.runs import QUICK

ARCHIVE = Path(__file__).resolve().with_name("format_1_study.zip")
# The task has no preset, and PPO's settings for such a task have changed since.
STUDY = ["--env=support.envs:Mimic", "--steps=60", "--set=network.hidden=[4]", "--set=summary_every=30", "--jobs=1"]
STUDY += ["--space=space.yaml", "--seeds=1", "--episodes=2", "--finalists=1", "--final-seeds=1"]
SPACE = "learner.learning_rate: {low: 1e-4, high: 1e-2, log: true}"


def test_a_study_takes_another_trial_with_the_defaults_that_it_had(cli):
    assert_takes_another_trial(extract(ARCHIVE, "study"), cli, *STUDY)


def test_a_recording_reads_as_it_did_and_teaches():
    extract(ARCHIVE, "study")
    assert_reads_as_expected("shown.demo")
    settings = QUICK | {"cloning.demo_path": "shown.demo", "summary_every": 100}
    run = gambol.train(env="arena/PushBlock", num_envs=2, steps=100, settings=settings)
    assert "Pretraining Loss" in (run.path / "metrics.jsonl").read_text()


def release():
    sys.argv = ["gambol"]  # Each run records it.
    Path("space.yaml").write_text(SPACE)
    assert not main(["tune", *STUDY, "--run-id=study", "--trials=2"])
    assert not main(["record", "arena/PushBlock", "--episodes=2", "--out=shown.demo"])
    with zipfile.ZipFile(ARCHIVE, "x", zipfile.ZIP_DEFLATED, compresslevel=9) as archive:
        for file in ("space.yaml", "shown.demo", write_expected_recording("shown.demo")):
            archive.write(file)
        for file in files_of_study(Path("results/study")):
            archive.write(file)


if __name__ == "__main__":
    release()
