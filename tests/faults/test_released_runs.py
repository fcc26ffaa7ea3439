"""Runs that a release wrote must open and resume for ever, so the archives beside this are never written again.

For a new learner, add it to `RUNS`, and run `python -m faults.test_released_runs` in `tests`.
"""

import contextlib
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

import gambol
from gambol.storage.run_folder import find_checkpoint

from support.archives import assert_acts_as_expected, files_to_resume, write_expected
from support.campaign import RUNS, prepare
from support.runs import finish, start

RELEASED = Path(__file__).resolve().with_name("released")


@pytest.mark.parametrize("name", RUNS)
def test_it_opens_acts_as_it_did_and_resumes(name, cli):
    with zipfile.ZipFile(RELEASED / f"{name}.zip") as archive:
        archive.extractall()
    assert_acts_as_expected(gambol.load("results/run"), "expected.npz", atol=1e-4)
    (before,) = find_checkpoint(Path("results/run")).manifest["behaviors"].values()
    assert "Changed since" not in cli("train", "--resume", "--run-id", "run").out
    (after,) = find_checkpoint(Path("results/run")).manifest["behaviors"].values()
    assert after["steps"] >= RUNS[name]["steps"] and after["updates"] > before["updates"] > 0


def release(name):
    prepare()
    run = gambol.train({}, settings=RUNS[name], run_id="run", stop_at=RUNS[name]["steps"] * 17 // 24, quiet=True)
    write_expected(gambol.load(run), "expected.npz")
    others = [run.path / "metrics.jsonl", "expected.npz", *["shown.npz"] * (name == "bc")]
    with zipfile.ZipFile(RELEASED / f"{name}.zip", "x", zipfile.ZIP_DEFLATED) as archive:
        for file in (*files_to_resume(run.path), *others):
            archive.write(file)


if __name__ == "__main__":
    RELEASED.mkdir(exist_ok=True)
    for each in RUNS.keys() - {file.stem for file in RELEASED.iterdir()}:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            release(each)


def test_the_import_paths_in_the_released_docs_still_lead_somewhere():
    script = (
        "from gambol.worlds.arenas.kit.canvas import INK; from gambol.training.trial import Trial; "
        "from gambol.training.filming import play, write_film; from gambol.config.algorithms import family_of\n"
        "with Trial.of('arena/Ball', 'latest', None, [], 0, random=False).for_pictures().opened(1) as opened:\n"
        "    print(len(list(play(*opened, 0, 0.2))), family_of('td3').__name__)"
    )
    assert finish(start(program=("-c", script))).split() == ["2", "ActorCriticConfig"]


@pytest.mark.parametrize(("algo", "expected"), [("ppo", 1), ("sac", 0.761594)])
def test_a_policy_keeps_the_methods_that_it_was_released_with(algo, expected):
    policy = gambol.load(gambol.train({}, env="Pendulum-v1", algo=algo, stop_at=0))
    assert policy.squashed(np.ones((1, 1))).item() == pytest.approx(expected)
    record = {name: values.tolist() for name, values in policy.blank_record().items()}
    assert record == {"samples": [0], "mean": [0], "log_std": [0], "chosen": [], "logits": []}
